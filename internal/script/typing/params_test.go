package typing

import (
	"slices"
	"testing"
)

func TestAParameterListIsSplitOutsideItsStringsAndBrackets(t *testing.T) {
	for list, want := range map[string]Params{
		"":                      nil,
		"a, *, ** rest,":        {{Name: "a"}, {Stars: "*"}, {Stars: "**", Name: "rest"}},
		"a: dict[K, V] = {1:2}": {{Name: "a", Type: "dict[K, V]", Default: "{1:2}"}},
		"a=1 == 2, b":           {{Name: "a", Default: "1 == 2"}, {Name: "b"}},
		`a: "=" | "(" = ",", b`: {{Name: "a", Type: `"=" | "("`, Default: `","`}, {Name: "b"}},
		`a='\',"', b="\\", c`:   {{Name: "a", Default: `'\',"'`}, {Name: "b", Default: `"\\"`}, {Name: "c"}},
		`a="open, b`:            {{Name: "a", Default: `"open`}, {Name: "b"}},
	} {
		if got := ParseParams(list); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}
