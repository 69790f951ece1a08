// Package capture receives the output of a command, remote or local: in memory up to a limit, or into writers.
package capture

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// DefaultLimit is how many bytes of output are held in memory at most, unless a caller says otherwise.
const DefaultLimit = 256 << 20

// Options say where a command's output goes. The zero value holds all of it in memory.
type Options struct {
	Stdout, Stderr         io.Writer // if set, they get that stream in place of the memory
	EchoStdout, EchoStderr io.Writer // if set, they get a copy
	MaxOutput              int64     // bytes in memory, for both streams together; zero means DefaultLimit
}

// Streams returns the writers for a command's two outputs. Only one of them may be written at a time.
func (o Options) Streams() (stdout, stderr *Stream) {
	shared := &budget{limit: cmp.Or(o.MaxOutput, DefaultLimit)}
	if o.EchoStdout != nil && o.Stdout == nil {
		shared.cause = errEchoed
	}
	stdout = &Stream{budget: shared, to: o.Stdout, echo: o.EchoStdout}
	stderr = &Stream{budget: shared, to: o.Stderr, echo: o.EchoStderr, keepsEnd: true}
	return stdout, stderr
}

// A budget is the memory that the streams of one command share.
type budget struct {
	limit, used int64
	cause       error // of the error for passing it, or nil
}

var errEchoed = errors.New("the output is echoed, and held too")

// A Stream receives one output of a command.
type Stream struct {
	// Held is what has been kept in memory.
	Held Buffer
	// Tap, if not nil, gets a copy of all that is written, and must not fail.
	Tap io.Writer

	budget   *budget
	to, echo io.Writer
	keepsEnd bool
	end      []byte // of what has gone to a writer
}

// EndSize is how much of an output [Stream.End] gives at most.
const EndSize = 256 << 10

// End returns the end of what has been held, or for stderr also of what has gone to a writer.
func (s *Stream) End() string {
	if s.to != nil {
		return string(s.end[max(0, len(s.end)-EndSize):])
	}
	return s.Held.String()[max(0, s.Held.Len()-EndSize):]
}

// Write fails with [fault.Limit] when the memory is used up, and with [fault.Lost] when a writer fails.
func (s *Stream) Write(p []byte) (int, error) {
	for _, w := range []io.Writer{s.Tap, s.to, s.echo} {
		if w == nil {
			continue
		}
		if _, err := w.Write(p); fault.Is(err, fault.Limit) {
			return 0, err
		} else if err != nil {
			return 0, fault.New(fault.Lost, "the output could not be written: %w", err)
		}
	}
	if s.to != nil {
		if s.keepsEnd {
			s.end = append(s.end, p...)
		}
		if len(s.end) > 2*EndSize {
			s.end = append(s.end[:0], s.end[len(s.end)-EndSize:]...)
		}
		return len(p), nil
	}
	fits := min(int64(len(p)), s.budget.limit-s.budget.used)
	s.budget.used += fits
	_, _ = s.Held.Write(p[:fits]) // it never fails
	if fits < int64(len(p)) {
		return int(fits), fault.Reword(s.budget.cause, fault.Limit, "the output passed the limit of %d bytes", s.budget.limit)
	}
	return len(p), nil
}

// BeyondLimit returns the remedy for the error of a command whose output has passed its limit.
func BeyondLimit(ctx context.Context, err error) string {
	if errors.Is(err, errEchoed) {
		return caller.Words{
			Go:     "EchoStdout shows the output and holds it too: to only show it, set Stdout",
			Script: `echo=True shows the output and holds it too: to only show it, with no limit, pass stdout_file="-"`,
		}.For(ctx)
	}
	return caller.Words{
		Go:     "stream it to Stdout and Stderr, or raise MaxOutput",
		Script: "stream it with stdout_file, or raise max_output",
	}.For(ctx)
}
