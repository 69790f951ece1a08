package stream

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
)

// A source may still send so much after its receiver has ended, and for so long, as tar does after its last file.
const (
	maxUnread = 2 << 20
	maxLate   = 5 * time.Second
)

var errUnread = errors.New("the source goes on after its receiver")

// A SourceError is the failure of a stream, as the call that it feeds returns it. It has the kind of its cause.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// IsOwnExit reports whether err is a command's exit code, and not that of a stream which fed it.
func IsOwnExit(err error) bool {
	_, ofSource := errors.AsType[SourceError](err)
	return fault.Is(err, fault.Exit) && !ofSource
}

// Feed calls receive with the stream's stdout, which ends in good order only if the command has succeeded. The
// pipe fails if either side does, and the source's failure comes first. Unless check is set, the source's exit
// code does not count, nor that it was cut short. Afterwards the stream has ended.
func (s *Stream) Feed(ctx context.Context, check bool, receive func(stdin io.Reader) error) error {
	s.mu.Lock()
	err := s.checkReadable()
	s.feeds = true
	s.changed.Broadcast()
	in := &feed{stream: s, check: check, ctx: ctx}
	early := in.failure()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer s.Close()
	if early != nil {
		return SourceError{fault.Wrap(early, "the command was not run, as its input had failed: %w", early)}
	}

	err = receive(in)
	if err == nil && check { // the receiver may have ended before the source, which can still fail
		err = drain(in)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch failure := in.failure(); {
	case failure != nil && ctx.Err() == nil:
		wrapped := fault.Wrap(failure, "the command's input failed: %w", failure)
		if wrapped.Kind() == fault.Unavailable { // the receiver may have run
			wrapped = wrapped.WithKind(fault.Lost)
		}
		return SourceError{wrapped}
	case errors.Is(err, errUnread):
		return fault.New(fault.Failed, "the command ended long before its input from %s did", s.options.What).
			WithHint("if it need not read all, start the stream with check=False")
	}
	return err
}

// drain reads a source to its end. As on a pipe, one that is silent is waited for.
func drain(source io.Reader) error {
	began, piece := time.Now(), make([]byte, 32<<10)
	for unread := 0; ; {
		n, err := source.Read(piece)
		unread += n
		switch {
		case err == io.EOF: // a failure that wraps it is no end
			return nil
		case err != nil:
			return err
		case unread > maxUnread || time.Since(began) > maxLate:
			return errUnread
		}
	}
}

type feed struct {
	stream *Stream
	check  bool
	ctx    context.Context //nolint:containedctx // it is the receiving call's, and a Read has no other way to it
}

// failure returns the source's, if it has had one. The caller holds the lock.
func (f *feed) failure() error {
	if err := f.stream.outcome(); f.check || !IsOwnExit(err) {
		return err
	}
	return nil
}

func (f *feed) Read(p []byte) (int, error) {
	s := f.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stdout.Len() == 0 {
		if err := s.await(f.ctx, func() bool { return s.stdout.Len() > 0 || s.ended }); err != nil {
			return 0, err
		}
	}
	if err := f.failure(); err != nil {
		return 0, err
	}
	s.changed.Broadcast()
	s.stdout.passMatchedLine()
	if s.stdout.Len() == 0 && !s.ended {
		return 0, nil
	}
	return s.stdout.Read(p)
}
