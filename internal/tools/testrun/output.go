package testrun

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
)

// maxOutput is how much of an output is kept.
const maxOutput = 16 << 20

// An output keeps the start of what is written. It is safe for concurrent use.
type output struct {
	mu      sync.Mutex
	text    strings.Builder
	dropped int
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept, _ := o.text.Write(p[:min(len(p), maxOutput-o.text.Len())])
	o.dropped += len(p) - kept
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped > 0 {
		return fmt.Sprintf("%s\n... (%d bytes more were not kept)\n", o.text.String(), o.dropped)
	}
	return o.text.String()
}

func (s *stage) logger(w io.Writer) *slog.Logger {
	return slog.New(withoutNotices{s.options.NewLogger(w).Handler()})
}

// withoutNotices drops the runtime's notices of long waits, since no one waits for a test's.
type withoutNotices struct{ slog.Handler }

func (h withoutNotices) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "still waiting after ") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

// runbookLogger returns the log of a runbook, or of its client. What kstar itself says of a fault goes only to the
// test's output, as a test that wants a quiet stderr has not been written for that.
func (s *stage) runbookLogger(run *runbookRun, stderr io.Writer, isKstars func(message string) bool) *slog.Logger {
	return slog.New(faultFilter{s.logger(stderr).Handler(), s.logger(s.output).Handler(), func(message string) bool {
		if !isKstars(message) {
			return false
		}
		run.update(func() { run.logged[message] = true })
		without := s.trial.without(run)
		return without != nil && !without.logged[message]
	}})
}

type faultFilter struct {
	slog.Handler
	aside     slog.Handler
	isOfFault func(message string) bool
}

func (h faultFilter) Handle(ctx context.Context, record slog.Record) error {
	if h.isOfFault(record.Message) {
		return h.aside.Handle(ctx, record)
	}
	return h.Handler.Handle(ctx, record)
}
