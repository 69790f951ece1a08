package builtins

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
)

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

func TestOnWindowsAStringWithNoShellIsNotAnExitCode(t *testing.T) {
	missing := &exec.Error{Name: "sh", Err: exec.ErrNotFound}
	asString := &localCommand{name: "sh"}
	asString.options.Script = "echo a"
	code, err := asString.notStarted(missing, true)
	if code != -1 || !fault.Is(err, fault.Invalid) || !strings.Contains(fault.HintOf(err), "list") {
		t.Errorf("got %d and %v, with the hint %q", code, err, fault.HintOf(err))
	}
	if code, err := asString.notStarted(missing, false); code != 127 {
		t.Errorf("on another system: got %d and %v", code, err)
	}
	if code, err := (&localCommand{name: "sh"}).notStarted(missing, true); code != 127 {
		t.Errorf("as a list: got %d and %v", code, err)
	}
}
