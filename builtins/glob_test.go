package builtins

import "testing"

func TestAMatchHasTheSeparatorsOfItsPattern(t *testing.T) {
	for _, test := range []struct{ pattern, match, want string }{
		{"out/*/*.log", `out\a\b.log`, "out/a/b.log"},
		{`out\*`, `out\a`, `out\a`},
		{`C:\Temp\x/default/*`, `C:\Temp\x\default\a`, `C:\Temp\x/default/a`},
		{`.\out/*`, `out\a`, "out/a"},
		{"//server/share/*", `\\server\share\a`, "//server/share/a"},
		{"out/*", "out/a", "out/a"},
	} {
		if got := withSeparatorsOf(test.pattern, test.match); got != test.want {
			t.Errorf("%s: got %s, want %s", test.pattern, got, test.want)
		}
	}
}
