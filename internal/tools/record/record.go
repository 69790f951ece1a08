// Package record writes what a real run has read and run as a fixture, with which the simulator answers as the
// cluster did. It holds all of that in memory, and masks secrets at the end, when it knows them all.
package record

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// maxHeld is how much output, and how many logs and objects, a recording holds. In base64 it must still be
// a fixture, which may have 32 MiB.
const maxHeld = 20 << 20

// A Recorder follows one run, on one cluster. It is safe for concurrent use.
type Recorder struct {
	logger *slog.Logger

	mu       sync.Mutex
	header   recording.Header
	secrets  *secret.Set
	held     int
	objects  objects
	logs     []*recordedLog
	commands []*recordedCommand
}

// New returns a Recorder that warns logger of what will not be replayed.
func New(logger *slog.Logger) *Recorder {
	return &Recorder{
		logger: logger, objects: objects{seen: map[objectKey]bool{}, versions: map[objectKey]string{}},
		header: recording.Header{Version: recording.Version, Time: time.Now().UTC().Truncate(time.Second), Salt: rand.Text()},
	}
}

// Observe returns the context for the run, whose effects are then recorded.
func (r *Recorder) Observe(ctx context.Context) context.Context {
	return effect.WithObserver(ctx, r.observe)
}

func (r *Recorder) observe(ctx context.Context, e *effect.Effect, do func(context.Context) error) error {
	switch call := command.CallOf(e); {
	case call != nil:
		return r.recordCommand(ctx, call, do)
	case e.Reach == effect.Outside && e.Host != "":
		r.noteNotReplayed("HTTP")
	case e.Reach == effect.Outside:
		r.noteNotReplayed("local programs")
	case e.OnLock:
		defer func() {
			if e.Joined {
				r.noteNotReplayed("the record of the earlier attempt")
			}
		}()
	}
	return do(ctx)
}

// noteNotReplayed notes that the run has used something that the simulator only imitates, such as "watches".
func (r *Recorder) noteNotReplayed(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notReplayed(what)
}

// notReplayed is noteNotReplayed for a caller that holds the lock.
func (r *Recorder) notReplayed(what string) {
	if !slices.Contains(r.header.NotReplayed, what) {
		r.header.NotReplayed = append(r.header.NotReplayed, what)
		r.logger.Warn("the recording will not replay " + what + ", so a simulated run may go otherwise")
	}
}

// hasRoomFor takes room, if there is so much. The caller holds the lock.
func (r *Recorder) hasRoomFor(size int) bool {
	if r.held+size > maxHeld {
		r.notReplayed("what came after its first 20 MiB")
		return false
	}
	r.held += size
	return true
}

// noteRun learns which secrets are the run's. The caller holds the lock.
func (r *Recorder) noteRun(ctx context.Context) {
	if set := run.From(ctx).Secrets; set != nil {
		r.secrets = set
	}
}
