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

// noticeLogger returns the log for what kstar itself says during a runbook. What it says only because of a fault goes
// to the test's output alone, as a test that wants a quiet stderr has not been written for that.
func (s *stage) noticeLogger(run *runbookRun, stderr, ofTest io.Writer) *slog.Logger {
	return slog.New(noticeHandler{
		Handler: s.options.NewLogger(stderr).Handler(), ofTest: s.options.NewLogger(ofTest).Handler(), stage: s, run: run,
	})
}

type noticeHandler struct {
	slog.Handler
	ofTest slog.Handler
	stage  *stage
	run    *runbookRun
}

func (h noticeHandler) Handle(ctx context.Context, record slog.Record) error {
	h.run.update(func() { h.run.logged[record.Message] = true })
	if baseline := h.stage.trial.baselineOf(h.run); baseline != nil && !baseline.logged[record.Message] {
		return h.ofTest.Handle(ctx, record)
	}
	return h.Handler.Handle(ctx, record)
}
