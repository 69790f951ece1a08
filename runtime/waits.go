package runtime

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	firstNotice = 10 * time.Second
	// noticeGap keeps many threads that wait at once from each having a line.
	noticeGap = 5 * time.Second
)

// waits tells the log what a run is waiting for, each time that a wait has doubled in length.
type waits struct {
	logger *slog.Logger

	mu         sync.Mutex
	count      int
	lastNotice time.Time
}

// begin starts a wait, and returns the function that ends it.
func (w *waits) begin(what string) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count++
	waited, ended := firstNotice, false
	var timer *time.Timer
	timer = time.AfterFunc(waited, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !ended {
			w.notice(what, waited)
			timer.Reset(waited)
			waited *= 2
		}
	})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.count--
		ended = true
		timer.Stop()
	}
}

func (w *waits) notice(what string, waited time.Duration) {
	if time.Since(w.lastNotice) < noticeGap {
		return
	}
	w.lastNotice = time.Now()
	if w.count > 1 {
		what += fmt.Sprintf(", and %d more", w.count-1)
	}
	w.logger.Info(fmt.Sprintf("still waiting after %s for %s", waited, what))
}
