// Package stream keeps a command running beside its caller, who talks to it, reads its lines, or makes its
// output the input of another. The command may be remote or local.
//
// A stream holds little: while no one reads, its command waits, as on a pipe.
package stream

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
)

// bufferSize is how much of each output is held before the command has to wait.
const bufferSize = 256 << 10

// Options describe a stream.
type Options struct {
	// What names the command in messages.
	What string
	// MaxOutput limits what is held for a caller that needs more than a little, such as [Stream.Wait].
	MaxOutput int64
	// MaxLine, unless it is zero, limits a line that [Stream.NextLine] waits for. It is a whole number of MiB.
	MaxLine int
	// Interactive gives the command an input that [Stream.Write] fills.
	Interactive bool
	// HasInput says that the command is given an input by other means.
	HasInput bool
}

// Ends are a command's ends of a stream.
type Ends struct {
	// Stdin is nil unless the stream is interactive. It fails, and does not end, if the stream is closed first.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// OnStart is to be called once the command has passed all checks.
	OnStart func()
}

// A Stream is a running command. It is safe for concurrent use.
type Stream struct {
	options Options
	stop    context.CancelFunc
	input   *io.PipeWriter // nil unless it is interactive

	mu                     sync.Mutex
	changed                sync.Cond
	stdout, stderr         output
	lastWritten            *output
	bursts                 int // how many there have been
	wantMore               int // how many calls are waiting that need more than there is room for
	started, ended, closed bool
	feeds, hasInput        bool
	err                    error // the command's, once it has ended
}

// An output is what has come of one, and has not been read.
type output struct {
	bytes.Buffer
	name        string
	bursts      []burst // from the one that has brought its first byte
	taken       int     // how much has been read in all
	beforeInput int     // how much had come in all when the last input was written
	searched    int     // how much of it is known to hold no line end
	afterMatch  bool    // the last thing read was a match, whose line end may still follow
}

// A burst is writes to one output, with none to the other between them. Their numbers order the lines of the two.
type burst struct{ number, from int }

func (o *output) dropReadBursts() {
	for len(o.bursts) > 1 && o.bursts[1].from <= o.taken {
		o.bursts = o.bursts[1:]
	}
}

// Start calls run on a goroutine of its own, with a context that ends with lifetime or when the stream is closed.
func Start(lifetime context.Context, options Options, run func(context.Context, Ends) error) *Stream {
	ctx, stop := context.WithCancel(lifetime)
	s := &Stream{options: options, stop: stop, stdout: output{name: "stdout"}, stderr: output{name: "stderr"}}
	s.changed.L, s.hasInput = &s.mu, options.HasInput
	ends := Ends{
		Stdout: writer{stream: s, to: &s.stdout, ctx: ctx}, Stderr: writer{stream: s, to: &s.stderr, ctx: ctx},
		OnStart: func() { s.change(func() { s.started = true }) },
	}
	reader, input := io.Pipe()
	if options.Interactive {
		ends.Stdin, s.input = reader, input
	}
	go func() {
		defer stop()
		err := run(ctx, ends)
		s.change(func() { s.ended, s.err = true, err })
		reader.Close()
	}()
	return s
}

func (s *Stream) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	s.changed.Broadcast()
}

// await waits until done holds, which it calls with the lock that its own caller holds.
func (s *Stream) await(ctx context.Context, done func() bool) error {
	defer context.AfterFunc(ctx, func() { s.change(func() {}) })()
	for !done() {
		if ctx.Err() != nil {
			return fault.Interrupted(ctx, "waiting for %s, which is still running", s.options.What)
		}
		s.changed.Wait()
	}
	return nil
}

// awaitMore is await for what may need more of the output than there is room for.
func (s *Stream) awaitMore(ctx context.Context, done func() bool) error {
	s.wantMore++
	defer func() { s.wantMore-- }()
	s.changed.Broadcast()
	return s.await(ctx, done)
}

// A writer takes one of the command's outputs.
type writer struct {
	stream *Stream
	to     *output
	ctx    context.Context //nolint:containedctx // it is the command's, and a Write has no other way to it
}

func (w writer) Write(p []byte) (int, error) {
	s := w.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	unwanted := func() bool { return s.feeds && w.to == &s.stderr }
	if err := s.await(w.ctx, func() bool { return w.to.Len() < bufferSize || s.wantMore > 0 || unwanted() }); err != nil {
		return 0, err
	}
	switch {
	case unwanted(): // its end is enough to explain a failure
		w.to.Next(max(0, w.to.Len()-bufferSize))
	case s.wantMore > 0 && int64(s.stdout.Len()+s.stderr.Len()+len(p)) > s.options.MaxOutput:
		return 0, fault.New(fault.Limit,
			"the output that has not been read passed the limit of %d bytes", s.options.MaxOutput)
	case s.options.MaxLine > 0 && w.to.searched > s.options.MaxLine:
		return 0, fault.New(fault.Limit, "a line is longer than %d MiB", s.options.MaxLine>>20)
	}
	if w.to != s.lastWritten && !s.feeds {
		s.lastWritten, s.bursts = w.to, s.bursts+1
		w.to.bursts = append(w.to.bursts, burst{number: s.bursts, from: w.to.taken + w.to.Len()})
		w.to.dropReadBursts()
	}
	s.changed.Broadcast()
	return w.to.Write(p)
}

// AwaitStart returns the error of a command that has failed before its start.
func (s *Stream) AwaitStart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.await(ctx, func() bool { return s.started || s.ended }); err != nil || s.started {
		return err
	}
	return s.err
}

// Wait ends the input, and returns the output that has not been read and the command's error.
// ended is false if the error is the call's own.
func (s *Stream) Wait(ctx context.Context) (stdout, stderr string, ended bool, _ error) {
	s.CloseStdin()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds { // the output is another's, so it must not pile up here
		err := s.await(ctx, func() bool { return s.ended })
		return "", s.stderr.String(), s.ended, cmp.Or(err, s.outcome())
	}
	err := s.awaitMore(ctx, func() bool { return s.ended })
	s.stdout.passMatchedLine()
	s.stderr.passMatchedLine()
	return s.stdout.String(), s.stderr.String(), s.ended, cmp.Or(err, s.outcome())
}

// HasEnded reports whether the command has.
func (s *Stream) HasEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

// HasUnansweredInput reports whether the command has been given input, and nothing that came after it has been read.
func (s *Stream) HasUnansweredInput() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasInput && s.stdout.taken <= s.stdout.beforeInput && s.stderr.taken <= s.stderr.beforeInput
}

// WasClosedEarly reports whether [Stream.Close] has cut the command short.
func (s *Stream) WasClosedEarly() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wasClosedEarly()
}

// An exit code that had come just before the stream was closed still counts.
func (s *Stream) wasClosedEarly() bool { return s.closed && s.err != nil && !IsOwnExit(s.err) }

// Close hangs up, and waits until the stream has let go of everything. It may be called again.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = s.closed || !s.ended
	s.stop()
	for !s.ended {
		s.changed.Wait()
	}
}

// outcome returns the error of a command that has ended.
func (s *Stream) outcome() error {
	if s.wasClosedEarly() {
		return fault.New(fault.Failed, "the stream of %s was closed before its end", s.options.What)
	}
	return s.err
}

// failure returns the error of a command that has ended, for a caller that needed it to go on.
func (s *Stream) failure(before string) error {
	return cmp.Or(s.outcome(), error(fault.New(fault.Failed, "%s ended with code 0 before %s", s.options.What, before)))
}
