package builtins

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/local/stream"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// streamOf returns the builtin that starts a command, and does not wait for it.
func (h host) streamOf(unpack commandUnpacker) builtinFn {
	return func(call *runtime.Call) (starlark.Value, error) {
		var stdin streamInputArg
		command, err := h.prepare(call, unpack, &stdin)
		if err != nil {
			return nil, err
		}
		output := command.output
		s := &streamValue{call: call, what: command.what, client: command.client, stdin: stdin, check: output.check}
		s.redirected = output.file != "" || output.options.Stdout != nil
		s.savesAtEnd = output.file != "" && !output.keepPartial && !files.GetsOutputAsItComes(string(output.file))
		err = runtime.Block(call, command.what, func(ctx context.Context) error {
			s.start(ctx, command)
			err := s.AwaitStart(ctx)
			if err != nil {
				s.Close()
				s.forget()
			}
			return err
		})
		if err != nil {
			return nil, cmp.Or(s.stdin.sourceFailure(err), err)
		}
		return s, nil
	}
}

// A streamValue is what pod.stream and local.stream return.
type streamValue struct {
	opaque
	*stream.Stream
	call       *runtime.Call
	what       string
	client     *core.Client // nil for a local program
	stdin      streamInputArg
	check      bool
	redirected bool // its stdout goes to a file
	savesAtEnd bool // that file appears only if the command succeeds
	result     atomic.Pointer[core.Result]
	writing    effect.Effect // of a write to its stdin. It is set before the command starts.

	isInput      bool        // of another command
	acknowledged atomic.Bool // the script has learnt its outcome, or has said that it does not care
	forget       func()      // takes it from what the run has to end
}

// A streamInputArg is a stdinArg that may be True, for input that the script writes as it goes.
type streamInputArg struct {
	stdinArg
	interactive bool
}

func (c *streamInputArg) Unpack(v starlark.Value) error {
	if interactive, isBool := v.(starlark.Bool); isBool {
		c.interactive = bool(interactive)
		return nil
	}
	return c.stdinArg.Unpack(v)
}

// start runs the command. The run keeps the stream only while it is running, or has a failure to report.
func (s *streamValue) start(ctx context.Context, command launcher) {
	s.forget = hold(ctx, s.what, s.endWithRun)
	to := &command.output.options
	options := stream.Options{
		What: s.what, MaxOutput: to.MaxOutput, Interactive: s.stdin.interactive, HasInput: s.stdin.stdinArg != stdinArg{},
	}
	ctx = effect.WithObserver(context.WithoutCancel(ctx), s.observe)
	s.Stream = stream.Start(ctx, options, func(ctx context.Context, ends stream.Ends) error {
		ctx, cancel := command.limited(ctx)
		defer cancel()
		in := s.stdin.stdinArg
		if s.stdin.interactive {
			in.text = liveInput{ends.Stdin}
		}
		to.Stdout, to.Stderr = cmp.Or(to.Stdout, ends.Stdout), ends.Stderr
		result, err := command.run(ctx, &in, ends.OnStart)
		s.result.Store(result)
		if s.acknowledged.Load() || !s.isFailure(err) {
			s.forget()
		}
		return err
	})
}

// observe takes the description of a write from that of the command, as it changes whatever the command may.
func (s *streamValue) observe(ctx context.Context, e *effect.Effect, do func(context.Context) error) error {
	if e.Reach != effect.File {
		s.writing = *e
		s.writing.Name, s.writing.Unlogged, s.writing.Identify, s.writing.Detail = "stream.write", true, nil, nil
	}
	return do(ctx)
}

// A liveInput is made while it is read, by a script or by another command, and so can break off.
type liveInput struct{ io.Reader }

func (s *streamValue) useAsInput() error {
	switch {
	case s.isInput:
		return fault.New(fault.Invalid, "%s has been the input of a command before", s).
			WithHint("a stream serves once: start it inside the function that retry or parallel calls")
	case s.redirected:
		return fault.New(fault.Invalid, "the output of %s goes to its stdout_file", s)
	}
	s.isInput = true
	s.acknowledge()
	return nil
}

// sourceFailure returns err with the Result of the stream that has caused it, or nil if none has.
func (s *stdinArg) sourceFailure(err error) error {
	if _, failed := errors.AsType[stream.SourceError](err); !failed || s.stream == nil {
		return nil
	}
	_, stderr, _, own := s.stream.Wait(context.Background()) // it has ended
	if first, inChain := errors.AsType[commandError](s.stream.stdin.sourceFailure(own)); inChain {
		return commandError{error: err, result: first.result}
	}
	return commandError{error: err, result: resultValue(s.stream.resultWith("", stderr), s.stream.contextName())}
}

// resultWith returns the command's Result, with the output that the script has not read.
func (s *streamValue) resultWith(stdout, stderr string) *core.Result {
	result := *cmp.Or(s.result.Load(), &core.Result{ExitCode: -1})
	result.Stdout, result.Stderr = stdout, stderr
	return &result
}

// isFailure reports whether the command's error counts under the stream's check.
func (s *streamValue) isFailure(err error) bool {
	return err != nil && (s.check || !stream.IsOwnExit(err))
}

// acknowledge notes that the script needs no report of the stream at the end of the run.
func (s *streamValue) acknowledge() {
	s.acknowledged.Store(true)
	if s.HasEnded() {
		s.forget()
	}
}

// endWithRun closes the stream, and reports what a script that has not asked would otherwise never learn.
func (s *streamValue) endWithRun(ctx context.Context) error {
	const remedy = "call the stream's .wait() to let it finish, or .close() to give it up"
	s.Close()
	isUnanswered := s.HasUnansweredInput()
	_, _, _, err := s.Wait(ctx)
	switch {
	case s.acknowledged.Load() || !s.isFailure(err):
	case s.WasClosedEarly() && isUnanswered:
		return fault.New(fault.Failed, "the run ended before %s did, which may not have dealt with its input", s.what).
			WithHint(remedy)
	case s.WasClosedEarly() && s.savesAtEnd:
		return fault.New(fault.Failed, "the run ended before %s did, so its stdout_file was not written", s.what).
			WithHint(remedy)
	case s.WasClosedEarly() || !s.check:
		s.call.Logger().WarnContext(ctx, "the script neither waited for a stream nor closed it: "+err.Error())
	default:
		return fault.Wrap(err, "a stream failed, and the script never asked about it: %w", err).
			WithHint("call its .wait() to handle that; if it does not matter, call .close(), or start it with check=False")
	}
	return nil
}

func (s *streamValue) String() string { return "<stream of " + s.what + ">" }
func (s *streamValue) Type() string   { return "stream" }

func (s *streamValue) cluster() *core.Client { return s.client }
func (s *streamValue) contextName() string   { return contextName(s.call, s.client) }

func (s *streamValue) AttrNames() []string                      { return attrNamesOf(s) }
func (s *streamValue) Attr(name string) (starlark.Value, error) { return attrOf(s, name) }

func (s *streamValue) members() ([]data.Field, []runtime.Builtin) {
	return nil, []runtime.Builtin{
		{
			Name: "write", Effect: runtime.Changes, Params: "data: string | bytes | secret, *, timeout: duration = None",
			Returns: "None", Fn: s.write,
		},
		{Name: "close_stdin", Effect: runtime.Changes, Returns: "None", Fn: func(*runtime.Call) (starlark.Value, error) {
			s.CloseStdin()
			return nil, nil
		}},
		{
			Name: "expect", Effect: runtime.Reads, Params: "pattern: string, timeout: duration = None",
			Returns: "string", Fn: s.expect,
		},
		{
			Name: "wait", Effect: runtime.Reads, Params: "check: bool = None, *, timeout: duration = None",
			Returns: "result", Fn: s.wait,
		},
		{Name: "close", Effect: runtime.Changes, Returns: "None", Fn: s.close},
	}
}

func (s *streamValue) block(call *runtime.Call, fn func(context.Context) error) error {
	err := blockWithTimeout(call, s.what, func(ctx context.Context) error { return observe(ctx, s.what, fn) })
	s.noteRaised(err)
	return err
}

// noteRaised takes an error that the script is about to get. After a call's own timeout the stream goes on.
func (s *streamValue) noteRaised(err error) {
	if err != nil && s.HasEnded() {
		s.acknowledge()
	}
}

func (s *streamValue) write(call *runtime.Call) (starlark.Value, error) {
	var text contentArg
	if err := call.Unpack("data", &text); err != nil {
		return nil, err
	}
	return nil, s.block(call, func(ctx context.Context) error {
		return effect.Do(ctx, &s.writing, func(ctx context.Context) error { return s.Write(ctx, string(text)) })
	})
}

func (s *streamValue) expect(call *runtime.Call) (starlark.Value, error) {
	var source, text string
	if err := call.Unpack("pattern", &source); err != nil {
		return nil, err
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return nil, fault.New(fault.Mistake, "pattern: %w", err).WithHint("re.escape(text) matches text as it is")
	}
	err = s.block(call, func(ctx context.Context) (err error) {
		text, err = s.Expect(ctx, pattern)
		return err
	})
	return starlark.String(text), err
}

func (s *streamValue) wait(call *runtime.Call) (starlark.Value, error) {
	check := s.check
	if err := call.Unpack("check", &check); err != nil {
		return nil, err
	}
	var stdout, stderr string
	var ended bool
	err := s.block(call, func(ctx context.Context) (err error) {
		stdout, stderr, ended, err = s.Wait(ctx)
		return err
	})
	if !ended {
		return nil, err
	}
	s.acknowledge()
	if failure := s.stdin.sourceFailure(err); failure != nil {
		return nil, failure
	}
	return commandOutcome(s.resultWith(stdout, stderr), s.contextName(), err, check)
}

func (s *streamValue) close(call *runtime.Call) (starlark.Value, error) {
	s.acknowledge()
	return nil, runtime.Block(call, "the end of "+s.what, func(context.Context) error { s.Close(); return nil })
}

func (s *streamValue) Iterate() starlark.Iterator { return &iterator{call: s.call, next: s.nextLine} }

// nextLine gives the lines, and at their end the command's failure.
func (s *streamValue) nextLine() (starlark.Value, error) {
	line, err := nextLine(s.call, s.what, s.Stream)
	if !s.isFailure(err) {
		return line, nil
	}
	s.noteRaised(err)
	if stream.IsOwnExit(err) {
		remedy := cmp.Or(fault.HintOf(err), "to go on whatever the exit code is, start the stream with check=False")
		err = fault.Wrap(err, "%w", err).WithHint("%s", remedy)
		return commandOutcome(s.resultWith("", ""), s.contextName(), err, true)
	}
	return nil, err
}
