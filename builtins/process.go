package builtins

import (
	"cmp"
	"context"
	"io"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/local/stream"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podStart(call *runtime.Call) (starlark.Value, error) {
	command, err := unpackCommand(call)
	if err != nil {
		return nil, err
	}
	options := core.StartOptions{
		Command: command.Command, Script: command.Script, Env: command.Env, Workdir: command.Workdir,
		ReadOnly: command.ReadOnly,
	}
	var stdin stdinArg
	target, c, err := h.targetContainer(call, &options.Container, "id", &options.ID, "stdin", &stdin)
	if err != nil {
		return nil, err
	}
	p := &process{host: h, client: c.client}
	err = c.block("the start of a command in "+target.Name, func(ctx context.Context) error {
		return stdin.feed(ctx, h.Progress, func(ctx context.Context, input io.Reader) (err error) {
			options.Stdin = input
			p.Process, err = c.client.Start(ctx, target, options)
			return err
		})
	})
	return p, cmp.Or(stdin.sourceFailure(err), err)
}

func (h host) podJoin(call *runtime.Call) (starlark.Value, error) {
	var options core.JoinOptions
	target, c, err := h.targetContainer(call, &options.Container, "id", &options.ID)
	if err != nil {
		return nil, err
	}
	p := &process{host: h, client: c.client}
	return p, c.block("a run in "+target.Name, func(ctx context.Context) (err error) {
		p.Process, err = c.client.Join(ctx, target, options)
		return err
	})
}

// A process is what pod.start returns.
type process struct {
	opaque
	*core.Process
	host   host
	client *core.Client
}

func (p *process) String() string { return "<process " + p.ID() + ">" }
func (p *process) Type() string   { return "process" }

func (p *process) cluster() *core.Client { return p.client }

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
	return nil, blockWithTimeout(call, "the end of "+p.Process.String(), p.Kill)
}

func (p *process) discard(call *runtime.Call) (starlark.Value, error) {
	return nil, blockWithTimeout(call, "the spool of "+p.Process.String(), p.Discard)
}

func (p *process) poll(call *runtime.Call) (starlark.Value, error) {
	var code int
	err := blockWithTimeout(call, "the state of "+p.Process.String(), func(ctx context.Context) (err error) {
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
	err = blockWithTimeout(call, "the end of "+p.Process.String(), func(ctx context.Context) error {
		return output.collect(ctx, func(ctx context.Context, to core.WaitOptions) error {
			return output.showing(ctx, p.Pod(), to, func(ctx context.Context, to core.WaitOptions) (err error) {
				result, err = p.Wait(ctx, to)
				return err
			})
		})
	})
	return commandOutcome(result, contextName(call, p.client), err, output.check)
}

func (p *process) follow(call *runtime.Call) (starlark.Value, error) {
	timed, err := withTimeout(call)
	if err != nil {
		return nil, err
	}
	wait := func(ctx context.Context, ends stream.Ends) error {
		ctx, cancel := timed.limited(ctx)
		defer cancel()
		_, err := p.Wait(ctx, core.WaitOptions{Stdout: ends.Stdout, Stderr: ends.Stderr})
		if stream.IsOwnExit(err) {
			return nil
		}
		return err
	}
	options := stream.Options{What: p.Process.String(), MaxOutput: core.DefaultMaxOutput, MaxLine: 64 << 20}
	output, err := keepOpen(timed, "the output of "+options.What, func(lifetime context.Context) (*stream.Stream, error) {
		return stream.Start(lifetime, options, wait), nil
	})
	if err != nil {
		return nil, err
	}
	output.releaseWhenDropped()
	next := func() (starlark.Value, error) {
		line, err := nextLine(call, options.What, output.source)
		if line == nil && output.source.HasEnded() {
			output.release()
		}
		return line, err
	}
	return &lines{iterator: iterator{call: call, next: next}, what: options.What}, nil
}
