package runtime

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// outputs serializes the writes of a run, and refuses those of one that has been left behind.
type outputs struct {
	closed atomic.Bool
	// cleaningUp counts the deferred calls under way. A rollback matters more than what it prints,
	// so while there is one, a write that fails is dropped.
	cleaningUp atomic.Int32

	mu      sync.Mutex
	writes  pipe.Writes
	dropped error // of the first write that was dropped
}

func (o *outputs) guard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return writerFunc(func(p []byte) (int, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.closed.Load() {
			return 0, io.ErrClosedPipe
		}
		n, err := o.writes.Write(w, p)
		if err != nil && o.cleaningUp.Load() > 0 {
			o.dropped = cmp.Or(o.dropped, err)
			return len(p), nil
		}
		return n, err
	})
}

// redactStdout keeps the run's secrets out of its stdout.
func (r *execution) redactStdout() {
	var writing sync.Mutex
	redacting := &secret.Writer{To: r.stdout, Secrets: &r.secrets}
	r.stdout = writerFunc(func(p []byte) (int, error) {
		writing.Lock()
		defer writing.Unlock()
		return redacting.Write(p)
	})
	r.cleanups = append(r.cleanups, func() {
		writing.Lock()
		defer writing.Unlock()
		_ = redacting.Flush() // no one is left to tell of a failure
	})
}

// firstDropped returns why some output was dropped, or nil.
func (o *outputs) firstDropped() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.dropped
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
