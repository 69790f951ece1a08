package data

import (
	"encoding/json"
	"math/big"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/fault"
)

func values(depth int) *rapid.Generator[starlark.Value] {
	tricky := rapid.SampledFrom([]string{
		"", "yes", "No", "on", "null", "~", "1", "1.0", "0x1f", "0o7", "1e3", "12:30", "2026-01-01", "<<", "- a",
		"a: b", "#", " a", "a ",
		"a\n", "\n", "a\n\n b", "\t", "\x7f", "\x00", "a\r\nb", "\ufeff", "\u2028",
	})
	text := rapid.Map(rapid.OneOf(tricky, rapid.String()), func(s string) starlark.Value { return starlark.String(s) })
	choices := []*rapid.Generator[starlark.Value]{
		text,
		rapid.SampledFrom([]starlark.Value{
			starlark.None, starlark.True, starlark.False, starlark.MakeBigInt(new(big.Int).Lsh(big.NewInt(1), 80)),
		}),
		rapid.Map(rapid.Int64(), func(n int64) starlark.Value { return starlark.MakeInt64(n) }),
		rapid.Map(rapid.Float64(), func(f float64) starlark.Value { return starlark.Float(f) }),
	}
	if depth > 0 {
		items := rapid.SliceOfN(values(depth-1), 0, 4)
		choices = append(choices,
			rapid.Map(items, func(items []starlark.Value) starlark.Value { return starlark.NewList(items) }),
			rapid.Custom(func(t *rapid.T) starlark.Value {
				dict := new(starlark.Dict)
				for _, item := range items.Draw(t, "items") {
					dict.SetKey(text.Draw(t, "key"), item)
				}
				return dict
			}))
	}
	return rapid.OneOf(choices...)
}

// Comparing the printed forms also compares the order of keys, and ints with floats.
func TestValuesSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := values(3).Draw(t, "value")
		encoded, err := EncodeJSON(value, rapid.SampledFrom([]string{"", " "}).Draw(t, "indent"))
		if err != nil || !json.Valid(encoded) {
			t.Fatalf("got %s and %v", encoded, err)
		}
		if decoded, err := DecodeJSON(string(encoded)); err != nil || decoded.String() != value.String() {
			t.Fatalf("%s came back as %v and %v", encoded, decoded, err)
		}
	})
}

func TestValuesSurviveYAML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := values(3).Draw(t, "value")
		encoded, err := EncodeYAML(value)
		if err != nil {
			t.Fatal(err)
		}
		if decoded, err := DecodeYAML(string(encoded)); err != nil || len(decoded) != 1 ||
			decoded[0].String() != value.String() {
			t.Fatalf("%s came back as %v and %v", encoded, decoded, err)
		}
		if text, ok := value.(starlark.String); ok {
			var read any
			if err := sigsyaml.Unmarshal(encoded, &read); err != nil || read != string(text) {
				t.Fatalf("Kubernetes reads %s as %#v and %v", encoded, read, err)
			}
		}
	})
}

func FuzzDecodersOnlyFailInWaysThatCanBeCaught(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, 2.5, null]}`, `{"a" 1}`, `[1,]`, `]`, "a: &x [*x]", "<<: 1", "? [a]\n: b", "!!int x", "\xff\xfe1\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, jsonErr := DecodeJSON(text)
		_, yamlErr := DecodeYAML(text)
		for _, err := range []error{jsonErr, yamlErr} {
			if err != nil && fault.KindOf(err) == fault.Mistake {
				t.Fatal(err)
			}
		}
		if decoded, _ := DecodeText(text); jsonErr == nil && !json.Valid([]byte(decoded)) {
			t.Fatal("what is not JSON was accepted")
		}
	})
}
