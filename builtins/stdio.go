package builtins

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/runtime"
)

// An output is what a call wants done with a command's streams and its code.
type output struct {
	options            core.WaitOptions
	file               pathArg
	check, keepPartial bool
	echo               echoArg
	toScreen           bool // its stdout is the script's
	logger             *slog.Logger
	progress           func(what string, size int64) io.WriteCloser // nil if none is to be shown
}

func (h host) outputOf(call *runtime.Call) (output, error) {
	o := output{options: core.WaitOptions{MaxOutput: core.DefaultMaxOutput}, logger: call.Logger()}
	err := call.Unpack("check", &o.check, "echo", &o.echo, "stdout_file", &o.file,
		"max_output", &o.options.MaxOutput, "keep_partial", &o.keepPartial)
	switch {
	case err != nil:
		return o, err
	case o.options.MaxOutput < 1:
		return o, fmt.Errorf("max_output: got %d, want 1 or more", o.options.MaxOutput)
	case o.keepPartial && (o.file == "" || o.file == "-"):
		return o, fmt.Errorf("keep_partial: it needs a file as stdout_file")
	case o.file == "-":
		o.file, o.options.Stdout, o.toScreen = "", call.Stdout(), true
		if o.echo.shown {
			o.options.EchoStderr = call.Stderr()
		}
	case o.file != "" && !h.forRun(call).LocalFiles:
		return o, fault.New(fault.Denied, "stdout_file: this script may not write local files")
	case o.echo.shown:
		o.options.EchoStdout, o.options.EchoStderr = call.Stdout(), call.Stderr()
	}
	if !o.echo.shown && !o.toScreen { // or the two would garble each other
		o.progress = h.Progress
	}
	return o, nil
}

// An outputFunc runs a command whose output is to go where it is told.
type outputFunc func(context.Context, core.WaitOptions) error

// showing calls work with the options, under which what is shown has the prefix that was asked for, and stderr
// shows no secret.
func (o output) showing(ctx context.Context, name string, to core.WaitOptions, work outputFunc) error {
	shown := []*io.Writer{&to.EchoStdout, &to.EchoStderr}
	if o.toScreen {
		shown = append(shown, &to.Stdout)
	}
	return o.echo.around(ctx, name, shown, func(ctx context.Context) error {
		if to.EchoStderr == nil {
			return work(ctx, to)
		}
		redacting := &secret.Writer{To: to.EchoStderr, Secrets: run.From(ctx).Secrets}
		to.EchoStderr = redacting
		err := work(ctx, to)
		return cmp.Or(err, redacting.Flush())
	})
}

func (o output) collect(ctx context.Context, work outputFunc) error {
	if o.file == "" {
		return work(ctx, o.options)
	}
	path := string(o.file)
	saving := files.Effect(effect.WriteFile, path)
	saving.WithoutFile = func(ctx context.Context) error { return work(ctx, o.options) }
	return effect.Do(ctx, saving, func(ctx context.Context) error {
		kept, err := files.WriteOutput(ctx, path, o.keepPartial, func(file io.Writer) error {
			o.options.Stdout = file
			if o.progress != nil {
				counter := o.progress("the output for "+path, 0)
				defer counter.Close()
				o.options.Stdout = io.MultiWriter(file, counter)
			}
			return work(ctx, o.options)
		})
		if kept {
			o.logger.WarnContext(ctx, "what had come before the failure is in "+path+files.PartialSuffix)
		}
		return err
	})
}

// A stdinArg is text, bytes, a secret, a local file or a stream.
type stdinArg struct {
	text   io.Reader
	file   *files.Source
	stream *streamValue
}

func (s *stdinArg) Unpack(v starlark.Value) error {
	if isPassedOn(v) {
		return nil
	}
	switch v := revealed(v).(type) {
	case localFile:
		s.file = v.source
	case *streamValue:
		s.stream = v
		return v.useAsInput()
	case starlark.String:
		s.text = strings.NewReader(string(v))
	case starlark.Bytes:
		s.text = strings.NewReader(string(v))
	default:
		return fault.New(fault.Mistake, "got %s, want string, bytes, secret, a file from fs.open, or a stream", v.Type()).
			WithHint("%s", map[string]string{
				"list": `join its lines, as in "\n".join(lines)`, "dict": "encode it, with json.encode or yaml.encode",
				"result": "pass its .stdout, or use pod.stream", "bool": "only pod.stream and local.stream take True",
			}[v.Type()])
	}
	return nil
}

// feed calls work with the input, which is nil if there is none. It can wait, for the writer of a named pipe.
// count, unless it is nil, shows how much of a file or a stream has been sent.
func (s *stdinArg) feed(
	ctx context.Context, count func(what string, size int64) io.WriteCloser, work func(context.Context, io.Reader) error,
) error {
	counted := func(what string, size int64, input io.Reader) (_ io.Reader, done func()) {
		if count == nil {
			return input, func() {}
		}
		counter := count(what, size)
		return io.TeeReader(input, counter), func() { counter.Close() }
	}
	switch {
	case s.stream != nil:
		return s.stream.Feed(ctx, s.stream.check, func(stdin io.Reader) error {
			stdin, done := counted("the output of "+s.stream.what, 0, stdin)
			defer done()
			return work(ctx, liveInput{stdin})
		})
	case s.file == nil:
		return work(ctx, s.text)
	}
	reading := effect.OnFile(effect.ReadFile, s.file.Path)
	reading.WithoutFile = func(ctx context.Context) error { return work(ctx, nil) }
	return effect.Do(ctx, reading, func(ctx context.Context) error {
		file, err := s.file.Open(ctx)
		if err != nil {
			return err
		}
		defer file.Close()
		stdin, done := counted("the input from "+s.file.Path, max(file.Size, 0), file)
		defer done()
		return work(ctx, stdin)
	})
}

// A commandIO is what a command, remote or local, is connected to.
type commandIO struct {
	core.WaitOptions
	stdin   io.Reader
	onStart func() // nil unless it is a stream's
}

func (to commandIO) started() {
	if to.onStart != nil {
		to.onStart()
	}
}

// A launcher is a command that is ready to run. pod.exec and local.exec wait for it, and their streams do not.
type launcher struct {
	timedCall
	what   string
	prefix string       // of its lines, with echo="prefix"
	client *core.Client // nil for a local program
	launch func(context.Context, commandIO) (*core.Result, error)
	output output
}

// A commandUnpacker is [host.remoteCommand] or [host.localCommand].
type commandUnpacker func(*runtime.Call) (launcher, error)

// prepare unpacks a call's command, then its output, and last its input, as that uses a stream up.
func (h host) prepare(call *runtime.Call, unpack commandUnpacker, stdin starlark.Unpacker) (launcher, error) {
	command, err := unpack(call)
	if err != nil {
		return command, err
	}
	command.output, err = h.outputOf(call)
	if err != nil {
		return command, err
	}
	return command, call.Unpack("stdin", stdin)
}

// run runs the command between an input and its output. A file appears only if the input has succeeded too.
func (l launcher) run(ctx context.Context, in *stdinArg, onStart func()) (result *core.Result, err error) {
	countInput := l.output.progress
	if l.client == nil { // a local program gets a file itself, and not a copy of its bytes
		countInput = nil
	}
	err = l.output.collect(ctx, func(ctx context.Context, to core.WaitOptions) error {
		return in.feed(ctx, countInput, func(ctx context.Context, stdin io.Reader) error {
			return l.output.showing(ctx, l.prefix, to, func(ctx context.Context, to core.WaitOptions) (err error) {
				result, err = l.launch(ctx, commandIO{WaitOptions: to, stdin: stdin, onStart: onStart})
				return err
			})
		})
	})
	return result, err
}

// waitFor returns the builtin that runs a command to its end.
func (h host) waitFor(unpack commandUnpacker) builtinFn {
	return func(call *runtime.Call) (starlark.Value, error) {
		var stdin stdinArg
		command, err := h.prepare(call, unpack, &stdin)
		if err != nil {
			return nil, err
		}
		result, err := await(command.timedCall, command.what, func(ctx context.Context) (*core.Result, error) {
			return command.run(ctx, &stdin, nil)
		})
		if failure := stdin.sourceFailure(err); failure != nil {
			return nil, failure
		}
		return commandOutcome(result, contextName(call, command.client), err, command.output.check)
	}
}
