package testrun

import (
	"cmp"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) commandBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		s.schedulable("program",
			programParams+", pod: string = None, selector: string | dict = None, namespace: string = None",
			"Defines a program, by a word or a path. It is a shell `script`, which gets the arguments, or "+
				"else it writes `stdout` and `stderr`, takes `duration` and exits with `exit_code`. It is in "+
				"every pod of every namespace, shell-less ones too, unless `pod`, `selector` or `namespace` "+
				"narrow that. Of two that fit a pod, the later counts.\n\n"+
				"`script` may also be a function. That gets the command as `sim.commands` would give it, once its stdin "+
				"has ended, and returns its stdout, its exit code, `None`, or a dict with any of `stdout`, `stderr`, "+
				"`exit_code` and `duration`. An error in it fails the test.", s.defineProgram),
		s.schedulable("local", programParams,
			"Defines a program for `local.exec` and `local.stream`, as `sim.program` does for pods. Those then run in the "+
				"simulated shell, each with files of its own, and show in `sim.commands` with the `.pod` `None`. After "+
				"`sim.allow(\"local\")`, a command that does not begin with such a program is real.", s.defineLocal),
		s.schedulable("log",
			"pod: string, text: string | bytes, *, container: string = None, previous=False, namespace: string = None",
			"Adds lines to the log of a container, or of its `previous` run, whatever its state.", s.writeLog),
		s.schedulable("http", `port: int, path: string = None, *, status=200, body: string | bytes = "", `+
			`pod: string = None, selector: string | dict = None, namespace: string = None`,
			"Has running pods answer the HTTP requests that `pod.forward` brings to a port, for one `path` or "+
				"for all. Any other path gets 404, and on any other port nothing listens. Where it is, and which "+
				"of two counts, is as for `sim.program`.", s.defineServer),
		s.schedulable("file",
			"pod: string, path: string, content: string | bytes, *, container: string = None, namespace: string = None",
			"Writes a file into a running container, even one that is read-only or has no shell.", s.putFile),
		{
			Name: "commands", Returns: "list[sim_command]", Params: "pod: string = None", Fn: s.commands,
			Doc: "Returns the commands that were run, by exec or as debug containers, in the order in which they " +
				"started. Each has `.pod`, `.container`, `.namespace`, `.argv`, `.text` (the script, or the words " +
				"with spaces between), `.env`, `.stdin` (up to 1 MiB), `.debug` and `.exit_code`. That is `None` " +
				"while it runs, and is the true code even if kstar never learnt it.",
		},
	}
}

func (s *stage) writeLog(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var container string
	var text data.Text
	var previous bool
	target, err := targetOf(call, "pod")
	return func() error {
		if text != "" && !strings.HasSuffix(string(text), "\n") {
			text += "\n"
		}
		return cluster.WriteLog(target, container, previous, string(text))
	}, cmp.Or(err, call.Unpack("text", &text, "container", &container, "previous", &previous))
}

func (s *stage) defineServer(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var v sim.Server
	return func() error { return cluster.Serve(v) }, call.Unpack("port", &v.Port, "path", &v.Path,
		"status", &v.Status, "body", (*data.Text)(&v.Body),
		"pod", (*podName)(&v.Pod), "selector", (*selector)(&v.Selector), "namespace", &v.Namespace)
}

// A selector is text, or a dict of labels.
type selector string

func (s *selector) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return starlark.UnpackArg(v, (*string)(s))
	}
	set := labels.Set{}
	for name, value := range dict.Entries() {
		set[data.Str(name)] = data.Str(value)
	}
	validated, err := labels.ValidatedSelectorFromSet(set)
	if err == nil {
		*s = selector(validated.String())
	}
	return err
}

func (s *stage) putFile(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var container, path string
	var content data.Text
	target, err := targetOf(call, "pod")
	return func() error { return cluster.PutFile(target, container, path, string(content)) },
		cmp.Or(err, call.Unpack("path", &path, "content", &content, "container", &container))
}

func (s *stage) commands(call *runtime.Call) (starlark.Value, error) {
	var pod string
	if err := call.Unpack("pod", (*podName)(&pod)); err != nil {
		return nil, err
	}
	cluster, key, err := s.clusters.find(run.From(call.Context()).Within.Context)
	if err != nil {
		return nil, testMistake(err)
	}
	if err := cluster.CheckSeen(pod); err != nil {
		return nil, err
	}
	var records []starlark.Value
	for i, command := range cluster.Commands() {
		if pod != "" && command.Pod != pod || s.trial.hides(numberedCommand{cluster: key, index: i}) {
			continue
		}
		records = append(records, commandValue(command))
	}
	return starlark.NewList(records), nil
}

func commandValue(command sim.Command) starlark.Value {
	argv, _ := data.FromGo(command.Argv) // strings always convert
	env, _ := data.FromGo(command.Env)
	var code starlark.Value = starlark.None
	if command.ExitCode >= 0 {
		code = starlark.MakeInt(command.ExitCode)
	}
	return &data.Record{TypeName: "command", Fields: []data.Field{
		{Name: "pod", Type: "string | None", Value: data.Optional(command.Pod)},
		{Name: "container", Type: "string | None", Value: data.Optional(command.Container), Quiet: true},
		{Name: "namespace", Type: "string | None", Value: data.Optional(command.Namespace), Quiet: true},
		{Name: "argv", Type: "list[string]", Value: argv, Quiet: true},
		{Name: "text", Value: starlark.String(command.Text())},
		{Name: "env", Value: env, Quiet: true},
		{Name: "stdin", Value: starlark.String(command.Stdin), Quiet: true},
		{Name: "debug", Value: starlark.Bool(command.Debug), Quiet: true},
		{Name: "exit_code", Type: "int | None", Value: code},
	}}
}
