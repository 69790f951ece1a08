package builtins

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.start.md
var startDoc string

func (h host) podStart() runtime.Builtin {
	return runtime.Builtin{
		Name: "start", Effect: runtime.Changes, Returns: "process",
		Params: "target: target, command: command, *, id: string, " +
			"container: string = None, stdin: input = None, env: dict[string, string | int | secret] = None, " +
			"workdir: string = None, " +
			"read_only=False, " + clusterParams,
		Doc: startDoc, Fn: h.start,
	}
}

func (h host) start(call *runtime.Call) (starlark.Value, error) {
	var (
		options core.StartOptions
		command commandArg
		stdin   stdinArg
	)
	if err := call.Unpack("command", &command, "id", &options.ID, "stdin", &stdin,
		"env", envArg{&options.Env, true}, "workdir", &options.Workdir,
		"read_only", &options.ReadOnly); err != nil {
		return nil, err
	}
	options.Command, options.Script = command.argv, command.script
	target, cluster, err := h.targetContainer(call, &options.Container)
	if err != nil {
		return nil, err
	}
	p := &process{host: h}
	err = cluster.block("the start of a command in "+target.Name, func(ctx context.Context) error {
		return stdin.feed(ctx, h.Progress, func(ctx context.Context, input io.Reader) (err error) {
			options.Stdin = input
			p.Process, err = cluster.client.Start(ctx, target, options)
			return err
		})
	})
	return p, cmp.Or(stdin.sourceFailure(err), err)
}

func (h host) podJoin() runtime.Builtin {
	return runtime.Builtin{
		Name: "join", Effect: runtime.Reads, Returns: "process",
		Params: "target: target, id: string, *, container: string = None, " + clusterParams,
		Doc: "Returns the [Process](#podstart) of an id, whichever kstar started it. It never starts anything: an " +
			"unknown id is `not_found`.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.JoinOptions
			if err := call.Unpack("id", &options.ID); err != nil {
				return nil, err
			}
			target, cluster, err := h.targetContainer(call, &options.Container)
			if err != nil {
				return nil, err
			}
			p := &process{host: h}
			return p, cluster.block("a run in "+target.Name, func(ctx context.Context) (err error) {
				p.Process, err = cluster.client.Join(ctx, target, options)
				return err
			})
		},
	}
}

// A process is what pod.start returns.
type process struct {
	opaque
	*core.Process
	host host
}

func (p *process) String() string { return "<process " + p.ID() + ">" }
func (p *process) Type() string   { return "process" }

func (p *process) AttrNames() []string                      { return attrNamesOf(p) }
func (p *process) Attr(name string) (starlark.Value, error) { return attrOf(p, name) }

func (p *process) members() ([]data.Field, []runtime.Builtin) {
	const params = "timeout: duration = None"
	return []data.Field{textField("id", func() string { return p.ID() })}, []runtime.Builtin{
		{Name: "poll", Effect: runtime.Reads, Params: params, Returns: "int | None", Fn: p.poll},
		{
			Name: "wait", Effect: runtime.Changes, Returns: "result", Fn: p.wait,
			Params: params + ", check=True, echo: echo = False, *, stdout_file: string = None, max_output: int = None, " +
				"keep_partial=False",
		},
		{Name: "follow", Effect: runtime.Reads, Params: params, Returns: "iterable[output_line]", Fn: p.follow},
		{Name: "kill", Effect: runtime.Changes, Params: params, Returns: "None", Fn: p.kill},
		{Name: "discard", Effect: runtime.Changes, Params: params, Returns: "None", Fn: p.discard},
	}
}

func (p *process) kill(call *runtime.Call) (starlark.Value, error) {
	return nil, p.block(call, "the end of", p.Kill)
}

func (p *process) discard(call *runtime.Call) (starlark.Value, error) {
	return nil, p.block(call, "the spool of", p.Discard)
}

func (p *process) block(call *runtime.Call, what string, fn func(context.Context) error) error {
	c := cluster{call: call}
	if err := call.Unpack("timeout", (*timeoutArg)(&c.timeout)); err != nil {
		return err
	}
	return c.block(fmt.Sprint(what, " ", p.Process), fn)
}

func (p *process) poll(call *runtime.Call) (starlark.Value, error) {
	var code int
	err := p.block(call, "the state of", func(ctx context.Context) (err error) {
		code, err = p.Poll(ctx)
		return err
	})
	return codeValue(code), err
}

func (p *process) wait(call *runtime.Call) (starlark.Value, error) {
	output, err := p.host.outputOf(call)
	if err != nil {
		return nil, err
	}
	var result *core.Result
	err = p.block(call, "the end of", func(ctx context.Context) error {
		return output.collect(ctx, func(ctx context.Context, to core.WaitOptions) error {
			return output.showing(ctx, p.Pod(), to, func(ctx context.Context, to core.WaitOptions) (err error) {
				result, err = p.Wait(ctx, to)
				return err
			})
		})
	})
	return commandOutcome(result, err, output.check)
}
