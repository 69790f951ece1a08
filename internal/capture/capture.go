// Package capture receives the output of a command, remote or local: in memory up to a limit, or into writers.
package capture

import (
	"cmp"
	"io"

	"github.com/kstar-run/kstar/internal/fault"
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
	stdout = &Stream{budget: shared, to: o.Stdout, echo: o.EchoStdout}
	stderr = &Stream{budget: shared, to: o.Stderr, echo: o.EchoStderr}
	return stdout, stderr
}

// A budget is the memory that the streams of one command share.
type budget struct{ limit, used int64 }

// A Stream receives one output of a command.
type Stream struct {
	// Held is what has been kept in memory.
	Held Buffer

	budget   *budget
	to, echo io.Writer
}

// Write fails with [fault.Limit] when the memory is used up, and with [fault.Lost] when a writer fails.
func (s *Stream) Write(p []byte) (int, error) {
	for _, w := range []io.Writer{s.to, s.echo} {
		if w == nil {
			continue
		}
		if _, err := w.Write(p); err != nil {
			return 0, fault.New(fault.Lost, "the output could not be written: %w", err)
		}
	}
	if s.to != nil {
		return len(p), nil
	}
	fits := min(int64(len(p)), s.budget.limit-s.budget.used)
	s.budget.used += fits
	_, _ = s.Held.Write(p[:fits]) // it never fails
	if fits < int64(len(p)) {
		return int(fits), fault.New(fault.Limit, "the output passed the limit of %d bytes", s.budget.limit)
	}
	return len(p), nil
}
