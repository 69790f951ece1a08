package awaited

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// A Field is a JSONPath, and the value that it is to have. It is not safe for concurrent use.
type Field struct {
	path   string // without its braces, and with a dot at its start
	value  string // empty if any will do
	parsed *jsonpath.JSONPath
}

const fieldForm = "write it as in jsonpath='{.status.phase}'=Running, or with no value to wait for any"

// parseField takes PATH or PATH=VALUE. As for kubectl, the path may lack its braces and its first dot, and the value
// may be in quotes.
func parseField(text string) (*Field, error) {
	path, value, hasValue := cutOutsideBrackets(text)
	if strings.HasPrefix(path, "{") && strings.HasSuffix(path, "}") {
		path = path[1 : len(path)-1]
	}
	path = strings.TrimPrefix(strings.TrimPrefix(path, "$"), ".")
	f := &Field{path: "." + path, value: strings.TrimSpace(strings.Trim(value, `'"`))}
	f.parsed = jsonpath.New("").AllowMissingKeys(true)
	err := f.parsed.Parse("{" + f.path + "}")
	switch {
	case path == "" || strings.ContainsAny(path, "{}"):
		return nil, fault.New(fault.Invalid, "%q does not start with one JSONPath", text).WithHint(fieldForm)
	case err != nil:
		return nil, fault.New(fault.Invalid, "the JSONPath {%s} does not parse: %w", f.path, err).WithHint(fieldForm)
	case hasValue && (f.value == "" || f.value[0] == '='): // as with an unset variable
		return nil, fault.New(fault.Invalid, "in %q, one = must be followed by a value", text).WithHint(fieldForm)
	}
	return f, nil
}

// cutOutsideBrackets cuts at the first = that is no part of a filter, such as [?(@.type=="Ready")].
func cutOutsideBrackets(text string) (before, after string, found bool) {
	depth := 0
	for i, r := range text {
		switch {
		case r == '[':
			depth++
		case r == ']':
			depth--
		case r == '=' && depth == 0:
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func (f *Field) String() string { return strings.TrimSuffix("{"+f.path+"}="+f.value, "=") }

// IsOfStatus reports whether the path leads into an object's status.
func (f *Field) IsOfStatus() bool { return strings.HasPrefix(f.path+".", ".status.") }

// IsSuccessOfPod reports whether f, which may be nil, is what a pod has once it has succeeded.
func (f *Field) IsSuccessOfPod() bool {
	return f != nil && f.path == ".status.phase" && f.value == "Succeeded"
}

// Test reports whether an object has the value, and says what it has. It is an error if the path leads to several
// values, or to one that cannot be compared with a text.
func (f *Field) Test(object []byte) (holds bool, found string, _ error) {
	var content map[string]any
	if err := json.Unmarshal(object, &content); err != nil { // which keeps whole numbers whole
		return false, "", err
	}
	show := func(text string) string { return termtext.Excerpt(text, 200) }
	if content["kind"] == "Secret" {
		show = func(string) string { return "(hidden)" }
	}
	results, err := f.parsed.FindResults(content)
	values := slices.DeleteFunc(slices.Concat(results...), func(v reflect.Value) bool { return v.Interface() == nil })
	switch {
	case err != nil && !strings.Contains(err.Error(), "array index out of bounds"): // a list may yet grow
		return false, "", fault.New(fault.Invalid, "the JSONPath {%s} does not fit it: %s", f.path, show(err.Error()))
	case len(values) == 0:
		return false, fmt.Sprintf("it has no {%s}", f.path), nil
	case len(values) > 1:
		return false, "", fault.New(fault.Invalid, "the JSONPath {%s} matches %d values", f.path, len(values)).
			WithHint(`pick one, as with [0] or [?(@.name=="main")]`)
	case f.value == "":
		return true, fmt.Sprintf("it has {%s}", f.path), nil
	}
	switch value := values[0].Interface().(type) {
	case map[string]any, []any:
		return false, "", fault.New(fault.Invalid, "the JSONPath {%s} leads to an object or a list", f.path).
			WithHint("name one of its parts, or give no value to wait for any")
	default:
		text := strings.TrimSpace(fmt.Sprint(value))
		return text == f.value, fmt.Sprintf("it has {%s}=%s", f.path, show(text)), nil
	}
}
