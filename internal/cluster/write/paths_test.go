package write

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
	"sigs.k8s.io/yaml"
)

// pathOf reads a path such as "spec/ports/port=80,protocol=TCP/name". The item of a list of values is "=value".
func pathOf(text string) (path fieldpath.Path) {
	for step := range strings.SplitSeq(text, "/") {
		switch {
		case strings.HasPrefix(step, "="):
			path = append(path, fieldpath.ValueElement(value.NewValueInterface(step[1:])))
		case strings.Contains(step, "="):
			var keys []value.Field
			for key := range strings.SplitSeq(step, ",") {
				name, text, _ := strings.Cut(key, "=")
				keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(decoded(text))})
			}
			path = append(path, fieldpath.KeyElement(keys...))
		case step == "LAST_APPLIED":
			path = append(path, lastAppliedPath...)
		default:
			path = append(path, fieldpath.FieldNameElement(step))
		}
	}
	return path
}

// setOf reads paths that are separated by white space.
func setOf(paths string) *fieldpath.Set {
	set := fieldpath.NewSet()
	for path := range strings.FieldsSeq(paths) {
		set.Insert(pathOf(path))
	}
	return set
}

func wantSet(t *testing.T, what string, got *fieldpath.Set, want string) {
	t.Helper()
	if !got.Equals(setOf(want)) {
		t.Errorf("%s: got %q, want %q", what, strings.Fields(got.String()), strings.Fields(setOf(want).String()))
	}
}

func decoded(text string) (v any) {
	if err := yaml.Unmarshal([]byte(text), &v); err != nil {
		panic(err)
	}
	return v
}

func asJSON(v any) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}

const withLists = `{ports: [{port: 53, protocol: UDP, name: u}, {port: 53, name: t}], finalizers: [a, b], size: 1}`

func TestValueAt(t *testing.T) {
	for path, want := range map[string]string{
		"size":                             `1`,
		"absent":                           `null`,
		"size/inner":                       `null`,
		"size/name=u":                      `null`,
		"ports/name":                       `null`,
		"ports/port=53,protocol=UDP/name":  `"u"`,
		"ports/port=53,protocol=TCP/name":  `"t"`,
		"ports/port=53,protocol=SCTP/name": `null`,
		"ports/port=80,protocol=TCP":       `null`,
		"ports/name=t,zone=default/port":   `53`,
		"finalizers/=b":                    `"b"`,
		"finalizers/=c":                    `null`,
		"finalizers/name=a":                `null`,
	} {
		if got := asJSON(valueAt(decoded(withLists), pathOf(path))); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestRemoveAt(t *testing.T) {
	for path, change := range map[string][2]string{
		"size":                            {", size: 1", ""},
		"ports/port=53,protocol=TCP":      {", {port: 53, name: t}", ""},
		"ports/port=53,protocol=UDP/name": {", name: u", ""},
		"finalizers/=a":                   {"[a, b]", "[b]"},
		"absent/inner":                    {},
		"size/inner":                      {},
		"name=u":                          {},
		"ports/port=80/name":              {},
	} {
		want := asJSON(decoded(strings.Replace(withLists, change[0], change[1], 1)))
		if got := asJSON(removeAt(decoded(withLists), pathOf(path))); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestMerged(t *testing.T) {
	for name, test := range map[string]struct{ live, given, known, want string }{
		"the fields of a map":     {`{m: {a: 1, b: 1}}`, `{m: {b: 2, c: 2}}`, "m m/a m/b", `{m: {a: 1, b: 2, c: 2}}`},
		"a map that no one owns":  {`{m: {a: 1}}`, `{m: {b: 2}}`, "", `{m: {a: 1, b: 2}}`},
		"an atomic map":           {`{m: {a: 1}}`, `{m: {b: 2}}`, "m", `{m: {b: 2}}`},
		"an atomic list":          {`{l: [a, b]}`, `{l: [c]}`, "l", `{l: [c]}`},
		"a list that no one owns": {`{l: [a, b]}`, `{l: [c]}`, "", `{l: [c]}`},
		"a list of values":        {`{l: [a, b]}`, `{l: [b, c]}`, "l/=a l/=b", `{l: [a, b, c]}`},
		"another type":            {`{m: 1}`, `{m: {a: 1}}`, "", `{m: {a: 1}}`},
		"the fields of an item": {
			`{l: [{id: a, p: 1, q: 1}]}`, `{l: [{id: a, q: 2}]}`, "l/id=a/p l/id=a/q", `{l: [{id: a, p: 1, q: 2}]}`,
		},
		"an item stays behind the one that it follows": {
			`{l: [{id: a}, {id: sidecar}, {id: b}]}`, `{l: [{id: b}, {id: a}, {id: c}]}`, "l/id=a/id l/id=sidecar/id l/id=b/id",
			`{l: [{id: b}, {id: a}, {id: sidecar}, {id: c}]}`,
		},
	} {
		got := asJSON(merged(decoded(test.live), decoded(test.given), setOf(test.known)))
		if want := asJSON(decoded(test.want)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// The texts of the paths serve as the model: one lies below another if it begins with that and a slash.
func TestWhatLiesBelowAPath(t *testing.T) {
	paths := strings.Fields("a a/b a/b/c a/bb l/id=a l/id=a/b l/id=b")
	for members := range 1 << len(paths) {
		var texts []string
		for i, path := range paths {
			if members>>i&1 == 1 {
				texts = append(texts, path)
			}
		}
		set := setOf(strings.Join(texts, " "))
		for _, path := range paths {
			lower := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.HasPrefix(text+"/", path+"/") })
			hasRoot := slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(path+"/", text+"/") })
			wantSet(t, "below "+path, below(set, pathOf(path)), strings.Join(lower, " "))
			if reaches(set, pathOf(path)) != (len(lower) > 0) || isWithin(pathOf(path), set) != hasRoot {
				t.Fatalf("%s and %q: reaches gives %t, and isWithin %t", path, texts, reaches(set, pathOf(path)), isWithin(pathOf(path), set))
			}
		}
	}
}

func TestIsKey(t *testing.T) {
	for path, want := range map[string]bool{
		"name": false, "m/name": false, "l/name=a": false, "l/name=a/name": true, "l/name=a/image": false,
		"l/port=1,protocol=TCP/protocol": true, "l/name=a/m/name": false,
	} {
		if got := isKey(pathOf(path)); got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
}
