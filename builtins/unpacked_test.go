//go:build unix

package builtins_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

// A spy is an argument that fits no parameter, and notes whether a builtin has looked at it. To unpack it is to ask
// for its type, if only for the error.
type spy struct{ seen bool }

func (s *spy) String() string        { s.seen = true; return "spy" }
func (s *spy) Type() string          { s.seen = true; return "spy" }
func (s *spy) Truth() starlark.Bool  { s.seen = true; return true }
func (s *spy) Hash() (uint32, error) { s.seen = true; return 0, errors.New("unhashable type: spy") }
func (s *spy) Freeze()               {}

// ignoredParams returns the script's function ignored(params, fn, *args, **kwargs). That makes the call once for each
// named parameter, with a spy as its argument, and returns the names of those for which the spy went unseen.
func ignoredParams(t *testing.T) runtime.Module {
	ignored := func(thread *starlark.Thread, _ *starlark.Builtin, given starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		params, _ := starlark.AsString(given[0])
		var names []string
		for i, param := range typing.ParseParams(params) {
			if param.Stars != "" {
				continue
			}
			argument, name := &spy{}, starlark.String(param.Name)
			args := slices.Clone(given[2:])
			others := slices.DeleteFunc(slices.Clone(kwargs), func(kwarg starlark.Tuple) bool { return kwarg[0] == name })
			if i < len(args) {
				args[i] = argument
			} else {
				others = append(others, starlark.Tuple{name, argument})
			}
			if result, err := starlark.Call(thread, given[1], args, others); !argument.seen && result != argument {
				names = append(names, param.Name)
				t.Logf("%s does not look at %s, and its error is %v", given[1], param.Name, err)
			}
		}
		return starlark.String(strings.Join(names, " ")), nil
	}
	return runtime.Module{Values: starlark.StringDict{"ignored": starlark.NewBuiltin("ignored", ignored)}}
}

// furtherCalls are for the builtins whose call in canaryCalls does not get as far as unpacking every parameter.
var furtherCalls = map[string]string{
	"env.get": `"NOT_SET"`, "k8s.dig": `{}, "a"`, "k8s.events": `"pod"`, "k8s.delete": `"secret", selector = "a=b"`,
	"pod.wait": `selector = "a=b"`, "pod.logs": `selector = "a=b"`, "pod.follow": `selector = "a=b"`,
	"http.post": `"http://service.test"`, "http.request": `"PUT", "http://service.test"`,
	"match.start": `0`, "match.end": `0`, "k8s.wait": `"secret", selector = "a=b", until = "deleted"`,
}

// unpackedUnseen are the parameters that take any value, and whose builtin unpacks it with no look at it.
var unpackedUnseen = map[string]string{"exit": "value", "k8s.template_replaced": "written"}

// ignoredBy returns what ignored does for a call of one of kstar's builtins. change may alter the modules first.
func ignoredBy(t *testing.T, fn callable, arguments string, change func([]runtime.Module)) (names []string) {
	prelude, err := os.ReadFile("testdata/canaries/prelude.star")
	testkit.Must(t, err)
	objects, err := os.ReadFile("testdata/canaries/cluster.yaml")
	testkit.Must(t, err)
	c := newCanaries(rand.New(rand.NewPCG(1, 1)), string(objects))
	synctest.Test(t, func(t *testing.T) {
		cluster := kstartest.New(kstartest.Options{})
		defer cluster.Close()
		testkit.Must(t, cluster.Add(c.manifests))
		time.Sleep(10 * time.Second) // on the test's clock, for the pod to start
		client, err := core.New(cluster.Config(), core.Options{DebugImage: "busybox"})
		testkit.Must(t, err)
		defer client.Close()

		modules := builtins.Modules(builtins.Options{
			Client: client, LocalFiles: true, LocalCommands: true, Terminal: true,
			HTTP: &http.Client{Transport: tattler{urls: &transcript{}}},
		})
		change(modules)
		rt := runtime.New(runtime.Options{
			Modules: append(modules, ignoredParams(t), runtime.Module{Values: starlark.StringDict{
				"SHAPE": starlark.String("key"), "FAILING": starlark.False, "FOLDER": starlark.String(t.TempDir()),
			}}),
			LookupEnv: func(name string) (string, bool) { return c.env[name], c.env[name] != "" },
		})
		program, err := rt.Compile(runtime.Text("spy.star",
			fmt.Sprintf("%s\ndef main():\n    return ignored(%q, %s, %s)", prelude, fn.Params, fn.expression, arguments)))
		testkit.Must(t, err)
		result, err := rt.Run(t.Context(), program, runtime.RunOptions{})
		testkit.Must(t, err)
		text, _ := starlark.AsString(result.Value)
		names = strings.Fields(text)
	})
	return names
}

// A script that passes a parameter which its builtin never unpacks would get no error, and no effect.
func TestEveryParameterIsUnpacked(t *testing.T) {
	for _, fn := range allCallables() {
		if !fn.declared || fn.load != "" || len(typing.ParseParams(fn.Params).Names()) == 0 {
			continue
		}
		t.Run(fn.Name, func(t *testing.T) {
			t.Parallel()
			unchanged := func([]runtime.Module) {}
			names := ignoredBy(t, fn, canaryCalls[fn.Name], unchanged)
			if arguments, hasFurther := furtherCalls[fn.Name]; hasFurther {
				again := ignoredBy(t, fn, arguments, unchanged)
				names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(again, name) })
			}
			if strings.Join(names, " ") != unpackedUnseen[fn.Name] {
				t.Errorf("%s never looks at %q: unpack each, or put a call that needs it in furtherCalls", fn.Name, names)
			}
		})
	}
}

func TestAParameterThatIsNeverUnpackedIsFound(t *testing.T) {
	const added = ", retries=0"
	all := allCallables()
	fn := all[slices.IndexFunc(all, func(fn callable) bool { return fn.Name == "pod.exec" })]
	fn.Params += added
	names := ignoredBy(t, fn, canaryCalls[fn.Name], func(modules []runtime.Module) {
		pod := modules[slices.IndexFunc(modules, func(m runtime.Module) bool { return m.Name == "pod" })]
		pod.Builtins[slices.IndexFunc(pod.Builtins, func(b runtime.Builtin) bool { return b.Name == "exec" })].Params += added
	})
	if !slices.Equal(names, []string{"retries"}) {
		t.Errorf("got %q", names)
	}
}

// requiredOfTests has an argument for each parameter of assert's and sim's builtins that needs one, by its name.
var requiredOfTests = map[string]string{
	"got": "1", "want": "1", "unwanted": "2", "whole": "[1]", "part": "1", "text": `"a"`, "pattern": `"a"`, "value": `"a"`,
	"kind": `"script"`, "fn": "lambda: True", "manifests": "[]", "module": `"fs"`, "yes": "True", "ready": "True",
	"pod": `"web-0"`, "target": `"pod/web-0"`, "patch": "{}", "name": `"a"`, "image": `"a"`, "path": `"a.yaml"`,
	"content": `"a"`, "port": "80", "runbook": `"a.star"`, "url": `"http://service.test"`,
}

func TestEveryParameterOfAssertAndSimIsUnpacked(t *testing.T) {
	var script strings.Builder
	for _, module := range testrun.Modules() {
		for _, entry := range reference.Entries(module) {
			var arguments []string
			for _, param := range typing.ParseParams(entry.Params) {
				if param.Stars == "" && param.Default == "" {
					arguments = append(arguments, requiredOfTests[param.Name])
				}
			}
			fmt.Fprintf(&script, "def test_%s():\n    sim.pod('web-0')\n    assert.eq(ignored(%q, %s, %s), '', 'never unpacked')\n",
				strings.ReplaceAll(entry.Name, ".", "_"), entry.Params, entry.Name, strings.Join(arguments, ", "))
		}
	}
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "spy_test.star"), []byte(script.String()), 0o600))
	const fixture = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "a.yaml"), []byte(fixture), 0o600))
	kstartest.RunTests(t, folder, kstartest.TestOptions{
		Modules: func(*core.Client) []runtime.Module { return []runtime.Module{ignoredParams(t)} },
	})
}
