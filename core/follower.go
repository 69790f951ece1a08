package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/fault"
)

// A standing is what the pod's status says of a container.
type standing struct {
	running  bool
	restarts int
	last     bool // no more is to be waited for
	left     bool // its pod is no longer selected, and may run on
}

// lull is how long a stream may be quiet once its container is said to have ended.
const lull = 5 * time.Second

// A follower reads the log of one container, through all of its runs.
type follower struct {
	*logCursor
	following    *Following
	retry        *retrier
	tail         *int      // until it has been applied
	restarts     int       // of the run that is being read
	drained      bool      // that run has been read to its end, as far as the node has told
	missingSince time.Time // of a log that should be there

	// The Following's lock guards these.
	uid      types.UID
	standing standing
	retired  bool          // it has no goroutine, and is kept in case its pod is selected again
	changed  chan struct{} // closed, and replaced, with each new standing
}

func (f *Following) newFollower(at place, container Container, initial bool) *follower {
	r := &follower{logCursor: &logCursor{logSource: logSource{f.client, at}}, following: f, retired: true, changed: make(chan struct{})}
	r.retry = f.client.newRetrier(fmt.Sprintf("the log of %s/%s", at.pod, at.container))
	if initial {
		r.logCursor, _ = f.options.cursor(r.logSource) // Follow has checked it
		r.tail, r.restarts = f.options.Tail, container.Restarts
	}
	return r
}

func (r *follower) tell(s standing) {
	if s != r.standing {
		close(r.changed)
		r.standing, r.changed = s, make(chan struct{})
	}
}

func (r *follower) current() (standing, <-chan struct{}) {
	r.following.mu.Lock()
	defer r.following.mu.Unlock()
	return r.standing, r.changed
}

// run is the life of a follower. Its failure ends the Following.
func (r *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		s, changed := r.current()
		if err := r.judge(ctx, s, r.readOn(ctx, s)); err != nil || s.running {
			if err := r.retry.pause(ctx, err); err != nil && ctx.Err() == nil {
				r.following.stop(errorf(fault.KindOf(err), "%w", err).withHint("%s", fault.HintOf(err)))
			}
			continue
		}
		if s.last && r.following.retire(r) {
			return
		}
		select {
		case <-changed:
			r.retry.progressed()
		case <-ctx.Done():
		}
	}
}

// judge returns what the retrier is to make of the end of a reading.
func (r *follower) judge(ctx context.Context, s standing, err error) error {
	missing := isKind(err, KindNotFound) || isKind(err, KindInvalid) || isRemoved(err)
	if !missing {
		r.missingSince = time.Time{}
	} else if r.missingSince.IsZero() {
		r.missingSince = time.Now()
	}
	switch {
	case err == nil, s.running && errors.Is(err, errSilentLog):
		r.retry.recovered(ctx)
		return nil
	case missing && !s.running:
		if !r.drained {
			r.warn(ctx)
		}
		r.drained = true
		return nil
	case missing && time.Since(r.missingSince) < r.client.timing.warmUp: // the status may be behind
		return nil
	case missing, errors.Is(err, errDoubtful):
		return errorf(KindUnavailable, "%w", err)
	}
	return err
}

// retire ends a follower, unless its pod is back or a new one has taken its name.
func (f *Following) retire(r *follower) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.retired = r.standing.last; r.retired && !r.standing.left {
		delete(f.followers, r.place)
	}
	return r.retired
}

// readOn reads for as long as a running container's stream lasts, or any other's log to its end.
func (r *follower) readOn(ctx context.Context, s standing) error {
	if r.tail != nil {
		if err := r.giveTail(ctx); err != nil {
			return err
		}
	}
	for newFile := s.restarts > r.restarts; ; newFile = true {
		if newFile {
			if err := r.changeFile(ctx, s); err != nil {
				return err
			}
		}
		read := r.readAll
		if s.running {
			read = r.stream
		}
		if err := read(ctx, r.giver(ctx)); !errors.Is(err, errNewFile) {
			r.drained = r.drained || err == nil && !s.running
			return err
		}
	}
}

// giveTail gives the last lines of the log, less one that has no line end yet.
func (r *follower) giveTail(ctx context.Context) error {
	lines, err := r.readLast(ctx, *r.tail, DefaultMaxOutput)
	if errors.Is(err, errNewFile) {
		return errorf(KindUnavailable, "%w", err) // the cursor has not moved, so it can start over
	} else if err != nil {
		return err
	}
	r.tail = nil
	for _, line := range lines {
		if line.isEnded() {
			err = cmp.Or(err, r.giver(ctx)(line))
		}
	}
	return err
}

// stream reads until the node ends the answer. That can outlast the container, whose last lines
// it alone has if the pod was deleted by force, and so it is broken off only after a lull.
func (r *follower) stream(ctx context.Context, give func(stampedLine) error) error {
	live, cancel := context.WithCancel(ctx)
	var turns atomic.Uint64 // odd while a line waits for its consumer
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		defer cancel()
		for s, changed := r.current(); !s.left; s, changed = r.current() {
			var quiet <-chan time.Time
			if !s.running || s.restarts > r.restarts {
				quiet = time.After(lull)
			}
			before := turns.Load()
			select {
			case <-live.Done():
				return
			case <-changed:
			case <-quiet:
				if before%2 == 0 && turns.Load() == before {
					return
				}
			}
		}
	})
	answer, err := r.read(live, true, func(line stampedLine) error {
		turns.Add(1)
		defer turns.Add(1)
		return give(line)
	})
	if live.Err() != nil && ctx.Err() == nil || errors.Is(err, errCutStamp) {
		return nil
	}
	r.drained = r.drained || err == nil && answer.caughtUp() && answer.pending.stamp.IsZero()
	return err
}

// changeFile reads the rest of the container's previous run, and lets the next reading begin anew.
func (r *follower) changeFile(ctx context.Context, s standing) error {
	unread := !r.hasPlace() || r.mayBeNewFile // so that no line can join the two
	r.previous, r.foundPlace = true, unread && s.restarts == r.restarts+1
	defer func() { r.previous = false }()
	err := r.readAll(ctx, r.giver(ctx))
	joined := r.foundPlace
	if errors.Is(err, errNewFile) {
		r.mayBeNewFile = true
		err = r.readAll(ctx, r.giver(ctx))
	}
	if isKind(err, KindInvalid) || isRemoved(err) {
		joined, err = false, nil
	}
	if err != nil {
		return err
	}
	if !joined && (!r.drained || s.restarts != r.restarts+1) {
		r.warn(ctx)
	}
	if joined { // the status may not have told of the restart yet
		r.restarts++
	}
	r.restarts, r.drained, r.mayBeNewFile = max(r.restarts, s.restarts), false, true
	return nil
}

func (r *follower) warn(ctx context.Context) {
	r.client.options.Logger.WarnContext(ctx, fmt.Sprintf("lines of %s/%s may be missing: the node no longer serves the part of its log that was being read", r.place.pod, r.place.container))
}

func (r *follower) giver(ctx context.Context) func(stampedLine) error {
	return func(line stampedLine) error {
		r.retry.recovered(ctx)
		r.retry.progressed()
		r.drained = false
		text, ended := strings.CutSuffix(line.text, "\n")
		if ended {
			text = strings.TrimSuffix(text, "\r")
		}
		select {
		case r.following.lines <- LogLine{r.place.namespace, r.place.pod, r.place.container, line.stamp, text}:
			return nil
		case <-ctx.Done():
			return interrupted(ctx, "following logs")
		}
	}
}
