package builtins

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// maxLine is the longest line that follow holds.
const maxLine = 64 << 20

type outputLine struct{ stream, text string }

func outputLineValue(line outputLine) starlark.Value {
	return &data.Record{TypeName: "line", Fields: []data.Field{
		{Name: "stream", Type: `"stdout" | "stderr"`, Value: starlark.String(line.stream)},
		{Name: "text", Value: starlark.String(line.text)},
	}}
}

func (p *process) follow(call *runtime.Call) (starlark.Value, error) {
	var timeout timeoutArg
	if err := call.Unpack("timeout", &timeout); err != nil {
		return nil, err
	}
	lines, failure := make(chan outputLine, 256), new(error)
	next := receiver(lines, func() error { return *failure }, outputLineValue)
	f := &lineStream{call: call, what: p.Process.String(), next: next}
	return f, runtime.Block(call, "", func(ctx context.Context) error {
		lifetime, end := lifetimeOf(ctx)
		release := func() {
			end()
			for range lines { // until its goroutine has ended
			}
		}
		forget := hold(ctx, "the output of "+f.what, func(context.Context) error { release(); return nil })
		go func() {
			defer close(lines)
			defer end()
			defer forget()
			*failure = sendLines(lifetime, p.Process, time.Duration(timeout), lines)
		}()
		releaseWhenDropped(lifetime, f, release)
		return nil
	})
}

// sendLines returns no error for a code other than 0. What had arrived is sent before any other.
func sendLines(lifetime context.Context, p *core.Process, timeout time.Duration, lines chan<- outputLine) error {
	ctx := lifetime
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(lifetime, timeout)
		defer cancel()
	}
	splitter := func(stream string) *lineSplitter {
		return &lineSplitter{send: func(text string) error {
			select {
			case lines <- outputLine{stream, text}:
				return nil
			case <-lifetime.Done():
				return lifetime.Err()
			}
		}}
	}
	stdout, stderr := splitter("stdout"), splitter("stderr")
	_, err := p.Wait(ctx, core.WaitOptions{Stdout: stdout, Stderr: stderr})
	if _, exited := errors.AsType[*core.ExitError](err); err != nil && !exited {
		return err
	}
	return errors.Join(stdout.flush(), stderr.flush())
}

type lineSplitter struct {
	send    func(text string) error
	partial []byte
}

func (s *lineSplitter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		s.partial = append(s.partial, piece...)
		if len(s.partial) > maxLine {
			return 0, fault.New(fault.Limit, "a line is longer than 64 MiB")
		}
		if line, whole := bytes.CutSuffix(s.partial, []byte("\n")); whole {
			if err := s.send(strings.TrimSuffix(string(line), "\r")); err != nil {
				return 0, err
			}
			s.partial = s.partial[:0]
		}
	}
	return len(p), nil
}

func (s *lineSplitter) flush() error {
	if len(s.partial) == 0 {
		return nil
	}
	return s.send(string(s.partial))
}
