package runtime_test

import (
	"testing"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

func TestAHostMayDeclareItsOwnSecret(t *testing.T) {
	own := func(*runtime.Call) (starlark.Value, error) { return starlark.String("own"), nil }
	for code, module := range map[string]runtime.Module{
		"secret()":      {Builtins: []runtime.Builtin{{Name: "secret", Fn: own}}},
		"secret.get()":  {Name: "secret", Builtins: []runtime.Builtin{{Name: "get", Fn: own}}},
		"random_secret": {Values: starlark.StringDict{"random_secret": starlark.String("own")}},
	} {
		rt := runtime.New(runtime.Options{Modules: []runtime.Module{module}})
		program, err := rt.Compile(runtime.Text("t.star", "def main(): return "+code))
		testkit.Must(t, err)
		result, err := rt.Run(t.Context(), program, runtime.RunOptions{})
		if err != nil || result.Value != starlark.String("own") {
			t.Errorf("%s: got %v and %v", code, result.Value, err)
		}
	}
}
