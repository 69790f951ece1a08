package builtins_test

import (
	"fmt"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

func TestARunEndsWithDeferredCallsThenFinallyThenCleanup(t *testing.T) {
	open := runtime.Builtin{Name: "open", Params: "name", Fn: func(call *runtime.Call) (starlark.Value, error) {
		var name string
		err := call.Unpack("name", &name)
		call.Cleanup(func() { fmt.Fprintln(call.Stdout(), "cleanup", name) })
		call.Finally(func(call *runtime.Call) error {
			_, err := fmt.Fprintln(call.Stdout(), "finally", name)
			return err
		})
		return nil, err
	}}
	rt := runtime.New(runtime.Options{Modules: []runtime.Module{{Builtins: []runtime.Builtin{open}}}})
	for ending, fails := range map[string]bool{"pass": false, `fail("no")`: true} {
		program, err := rt.Compile(runtime.Text("t.star", "defer(print, 'deferred')\nopen('a')\nopen('b')\n"+ending))
		testkit.Must(t, err)
		var stdout strings.Builder
		_, err = rt.Run(t.Context(), program, runtime.RunOptions{Stdout: &stdout})
		const want = "deferred\nfinally a\nfinally b\ncleanup b\ncleanup a\n"
		if stdout.String() != want || (err != nil) != fails {
			t.Errorf("after %s: got %q and %v, want %q", ending, stdout.String(), err, want)
		}
	}
}
