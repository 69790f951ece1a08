package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/sim/fixture"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) setupBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		s.schedulable("pod", "name: string, labels: dict = None, *, ready=True, shell=True, "+
			"command: string | list | tuple = None, namespace: string = None",
			"Adds a running pod with one container, `main`. That does nothing, unless it has a `command`: a "+
				"list, or a string for `sh`.", s.addPod),
		s.schedulable("add", "manifests: any, *, namespace: string = None",
			"Adds what a [fixture](testing-runbooks.md#fixtures) may hold, given as a dict, a list of dicts, "+
				"or YAML text.", s.addManifests),
		withReady(s.schedulable("fixture", "path: string, *, namespace: string = None",
			"Adds the fixture in a file or a folder. With `ready=True` its containers run nothing and need nothing: "+
				"one that is meant to end succeeds at once, and any other is ready. That holds for the later pods of its "+
				"workloads too. After a [recording](testing-runbooks.md#recording-a-real-run), runbooks run in its namespace.",
			s.addFixture)),
		immediate("demo", "*, namespace: string = None", "Adds the cluster that `--sim` gives.",
			func(call *runtime.Call) (func() error, error) {
				cluster, namespace := s.clusters.toSetUp(call), namespaceOf(call)
				return func() error { return cluster.LoadDemo(namespace) }, call.Unpack("namespace", &namespace)
			}),
		immediate("set_env", "name: string, value: string", "Sets a variable for `env.get`. A test starts with none.",
			s.setEnv),
		immediate("allow", "module: string", "Lets the test and its runbooks use the real `\"fs\"` (with `stdout_file`, "+
			"`pod.download` and `pod.upload`), `\"http\"` or `\"local\"`. "+
			"The test's clock stands still while they wait, so their timeouts never pass.", s.allow),
		{
			Name: "folder", Returns: "string", Fn: s.makeFolder,
			Doc: "Returns a new, empty folder of this machine, which is removed after the test. It also allows `\"fs\"`.",
		},
		immediate("answer", "yes: bool", "Gives the answer to one `confirm`, after those given before. With none left "+
			"it is `denied`, as without a terminal.", s.addAnswer),
	}
}

func (s *stage) addPod(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var ready, shell bool
	var command starlark.Value
	target, labels := sim.Target{Namespace: namespaceOf(call)}, new(starlark.Dict)
	if err := call.Unpack("name", &target.Name, "labels", &labels, "ready", &ready, "shell", &shell,
		"command", &command, "namespace", &target.Namespace); err != nil {
		return nil, err
	}
	container := map[string]any{"name": "main", "image": map[bool]string{true: "busybox", false: "distroless"}[shell]}
	if script, ok := command.(starlark.String); ok {
		container["command"] = []any{"sh", "-c", script}
	} else if command != nil {
		container["command"] = command
	}
	manifest, err := data.FromGo(map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": target.Name, "labels": labels},
		"spec": map[string]any{"containers": []any{container}},
	})
	if err != nil {
		return nil, err
	}
	pod, err := fixture.FromValue(manifest)
	return func() error {
		if err := pod.Load(cluster, target.Namespace); err != nil || ready {
			return err
		}
		return cluster.SetReady(target, false)
	}, err
}

func (s *stage) addManifests(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var manifests starlark.Value
	namespace := namespaceOf(call)
	if err := call.Unpack("manifests", &manifests, "namespace", &namespace); err != nil {
		return nil, err
	}
	var f *fixture.Fixture
	var err error
	if text, ok := manifests.(starlark.String); ok {
		f, err = fixture.Parse("the text", string(text))
	} else {
		f, err = fixture.FromValue(manifests)
	}
	return func() error { return f.Load(cluster, namespace) }, err
}

func (s *stage) addFixture(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	path, namespace := "", namespaceOf(call)
	if err := call.Unpack("path", &path, "namespace", &namespace); err != nil {
		return nil, err
	}
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	f, err := fixture.Read(s.path(path))
	if err != nil {
		return nil, err
	}
	s.locked(func() { s.recordedNamespace = cmp.Or(f.RecordedNamespace(), s.recordedNamespace) })
	return func() error { return f.Load(cluster, namespace) }, call.Unpack("ready", &f.Ready)
}

// withReady adds the parameter after those that every schedulable builtin ends with.
func withReady(builtin runtime.Builtin) runtime.Builtin {
	builtin.Params += ", ready=False"
	return builtin
}

func (s *stage) setEnv(call *runtime.Call) (func() error, error) {
	var name, value string
	return func() error {
		s.locked(func() { s.env[name] = value })
		return nil
	}, call.Unpack("name", &name, "value", &value)
}

func (s *stage) allow(call *runtime.Call) (func() error, error) {
	var module string
	return func() error {
		allowed := map[string]*atomic.Bool{"fs": &s.mayUseFiles, "local": &s.realLocal, "http": &s.network.allowed}[module]
		if allowed == nil {
			return fmt.Errorf("got %q, want fs, http or local", module)
		}
		allowed.Store(true)
		return nil
	}, call.Unpack("module", &module)
}

func (s *stage) makeFolder(call *runtime.Call) (starlark.Value, error) {
	folder, err := os.MkdirTemp("", "kstar-test")
	if err != nil {
		return nil, err
	}
	call.Cleanup(func() { _ = os.RemoveAll(folder) }) // the system clears up what is left
	s.mayUseFiles.Store(true)
	return starlark.String(folder), nil
}

func (s *stage) addAnswer(call *runtime.Call) (func() error, error) {
	var yes bool
	return func() error {
		s.locked(func() { s.answers = append(s.answers, yes) })
		return nil
	}, call.Unpack("yes", &yes)
}

func (s *stage) confirm(_ context.Context, prompt string) (yes bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.answers) == 0 {
		return false, fault.New(fault.Denied, "the test has given no answer to %q", prompt).
			WithHint("call sim.answer(True) first")
	}
	yes, s.answers = s.answers[0], s.answers[1:]
	return yes, nil
}
