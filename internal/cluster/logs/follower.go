package logs

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// A state is what the pod's status says of a container.
type state struct {
	running    bool
	restarts   int
	last       bool // no more is to be waited for
	unselected bool // its pod is no longer selected, and may run on
}

// maxIdleTime is how long a stream may be quiet once its container is said to have ended.
const maxIdleTime = 5 * time.Second

// A follower reads the log of one container, through all of its runs.
type follower struct {
	*cursor
	group        *group
	retry        *api.Retrier
	tail         *int      // until it has been applied
	restarts     int       // of the run that is being read
	drained      bool      // that run has been read to its end, as far as the node has told
	missingSince time.Time // of a log that should be there
	// unended is the line without a line end with which the last stream has closed. The next reading
	// has it again, perhaps with more. If the node no longer serves that run, this is all there is of it.
	unended stampedLine

	// The group's lock guards these.
	uid     types.UID
	state   state
	retired bool          // it has no goroutine, and is kept in case its pod is selected again
	changed chan struct{} // closed, and replaced, with each new state
}

// newFollower returns one that is not running yet. The range applies only to a pod that was there at the start.
func (g *group) newFollower(from source, container status.Container, initial bool) *follower {
	f := &follower{group: g, retired: true, changed: make(chan struct{})}
	f.cursor = Range{SinceTime: g.options.SinceTime}.newCursor(from)
	f.retry = g.client.NewRetrier("the log of " + from.String())
	if initial {
		f.cursor, f.tail, f.restarts = g.options.newCursor(from), g.options.Tail, container.Restarts
	}
	f.starts = &fileStarts{}
	return f
}

func (f *follower) tell(s state) {
	if s != f.state {
		close(f.changed)
		f.state, f.changed = s, make(chan struct{})
	}
}

func (f *follower) current() (state, <-chan struct{}) {
	f.group.mu.Lock()
	defer f.group.mu.Unlock()
	return f.state, f.changed
}

// run is the life of a follower.
func (f *follower) run(ctx context.Context) {
	for {
		s, changed, err := f.readWhileRunning(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			f.fail(ctx, err)
			return
		}
		if s.last && f.retire() {
			return
		}
		select {
		case <-changed:
			f.retry.Progressed()
		case <-ctx.Done():
			return
		}
	}
}

// readWhileRunning reads until the container has stopped and its log is at its end, and returns the state that says
// so. A running container's log needs one of the group's streams, and keeps that across cuts. Any other is read at
// once, as that is soon done, and its pod may be about to go.
func (f *follower) readWhileRunning(ctx context.Context) (state, <-chan struct{}, error) {
	hasStream := false
	defer func() {
		if hasStream {
			<-f.group.streams
		}
	}()
	for ctx.Err() == nil {
		s, changed := f.current()
		if s.running && f.group.streams != nil && !hasStream {
			hasStream = f.group.takeStream(ctx, f.source, changed)
			continue
		}
		err := f.judge(ctx, s, f.readOn(ctx, s))
		if err == nil && !s.running {
			return s, changed, nil
		}
		if err := f.retry.Pause(ctx, err); err != nil {
			return state{}, nil, err
		}
	}
	return state{}, nil, ctx.Err()
}

// fail ends the group, unless that is to keep going and has other logs to follow, or may get some. The follower then
// retires, and so tries again when its pod next changes.
func (f *follower) fail(ctx context.Context, err error) {
	g, last := f.group, f.last // which is another goroutine's once the follower has retired
	g.mu.Lock()
	f.retired = g.options.KeepGoing
	othersGoOn := g.selection.Name == ""
	for _, other := range g.followers {
		othersGoOn = othersGoOn || !other.retired
	}
	g.mu.Unlock()
	if g.options.KeepGoing {
		g.gaps.noteFailure(ctx, f.source, last, err)
	}
	if !g.options.KeepGoing || !othersGoOn {
		g.stop(followerFailure{err})
	}
}

// judge returns what the retrier is to make of the end of a reading.
func (f *follower) judge(ctx context.Context, s state, err error) error {
	missing := fault.Is(err, fault.NotFound, fault.Invalid) || isRemoved(err) || lacksFile(err)
	if !missing {
		f.missingSince = time.Time{}
	} else if f.missingSince.IsZero() {
		f.missingSince = time.Now()
	}
	if s.running && err != nil && !missing { // the stream before may only have looked ended, and the container run on
		f.drained = false
	}
	switch {
	case err == nil, s.running && errors.Is(err, errSilentLog):
		f.retry.Recovered(ctx)
		return nil
	case missing && !s.running:
		if !f.drained {
			f.noteGap(ctx)
		}
		var err error
		if s.last {
			err = f.giveUnended(ctx)
		}
		f.drained = true
		return err
	case missing && time.Since(f.missingSince) < f.client.Timing.WarmUp: // the status may be behind
		return nil
	case missing, errors.Is(err, errInconsistent):
		return fault.New(fault.Unavailable, "%w", err)
	}
	return err
}

// retire ends a follower, unless its pod is back or a new one has taken its name.
func (f *follower) retire() bool {
	f.group.mu.Lock()
	defer f.group.mu.Unlock()
	f.retired = f.state.last
	if f.retired && !f.state.unselected {
		delete(f.group.followers, f.source)
	}
	return f.retired
}

// readOn reads for as long as a running container's stream lasts, or any other's log to its end.
func (f *follower) readOn(ctx context.Context, s state) error {
	if f.tail != nil {
		if err := f.giveTail(ctx); err != nil {
			return err
		}
	}
	for newFile := s.restarts > f.restarts; ; newFile = true {
		if newFile || !f.hasPlace() { // so that nothing has shown whose log it is
			if err := f.checkPod(ctx); err != nil {
				return err
			}
		}
		if newFile {
			if err := f.changeFile(ctx, s); err != nil {
				return err
			}
		}
		read := f.readAll
		if s.running {
			read = f.stream
		}
		if err := read(ctx, f.giver(ctx)); !errors.Is(err, errNewFile) {
			f.drained = f.drained || err == nil && !s.running
			return err
		}
	}
}

// checkPod fails if the target has a UID, and its name is now another pod's. The log API knows only names.
func (f *follower) checkPod(ctx context.Context) error {
	if f.group.uid == "" {
		return nil
	}
	_, err := lookup.PodByUID(ctx, f.client, lookup.Target{Namespace: f.namespace, Name: f.pod, UID: f.group.uid})
	return err
}

// giveTail gives the last lines of the log, less one that has no line end yet.
func (f *follower) giveTail(ctx context.Context) error {
	lines, err := f.readLast(ctx, *f.tail, capture.DefaultLimit)
	if errors.Is(err, errNewFile) {
		return fault.New(fault.Unavailable, "%w", err) // the cursor has not moved, so it can start over
	} else if err != nil {
		return err
	}
	f.tail = nil
	for _, line := range lines {
		if line.isEnded() {
			err = cmp.Or(err, f.giver(ctx)(line))
		}
	}
	return err
}

// stream reads until the node ends the answer. That can outlast the container, whose last lines
// it alone has if the pod was deleted by force, and so it is broken off only after maxIdleTime.
// Through a proxy that holds streams back, it reads only what is there now.
func (f *follower) stream(ctx context.Context, give func(stampedLine) error) error {
	if f.client.IsBuffered() {
		_, err := f.read(ctx, false, give)
		if errors.Is(err, errCutStamp) {
			return nil
		}
		return err
	}
	live, cancel := context.WithCancel(ctx)
	var turns atomic.Uint64 // odd while a line waits for its consumer
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		defer cancel()
		for s, changed := f.current(); !s.unselected; s, changed = f.current() {
			var quiet <-chan time.Time
			if !s.running || s.restarts > f.restarts {
				quiet = time.After(maxIdleTime)
			}
			before := turns.Load()
			select {
			case <-live.Done():
				return
			case <-f.client.Buffering():
				return
			case <-changed:
			case <-quiet:
				if before%2 == 0 && turns.Load() == before {
					return
				}
			}
		}
	})
	watching.Go(func() { f.starts.lookWhileBehind(live, f.source, func() bool { return turns.Load()%2 == 1 }) })
	answer, err := f.read(live, true, func(line stampedLine) error {
		turns.Add(1)
		defer turns.Add(1)
		return give(line)
	})
	if live.Err() != nil && ctx.Err() == nil || errors.Is(err, errCutStamp) {
		return nil
	}
	if answer.final.saysCannotFollow() { // it has sent what there is, and can be asked again
		return nil
	}
	if err != nil && answer.final.stamp.IsZero() {
		if words := notALog(answer.final); isRemoved(words) || lacksFile(words) { // and so it is no answer that was cut
			return words
		}
	}
	if err == nil && answer.caughtUp() {
		f.unended = answer.pending
	}
	f.drained = f.drained || err == nil && answer.caughtUp() && answer.pending.stamp.IsZero()
	return err
}

// changeFile reads the rest of the container's previous run, and lets the next reading begin anew.
func (f *follower) changeFile(ctx context.Context, s state) error {
	unread := !f.hasPlace() || f.mayBeNewFile // so that no line can join the two
	f.previous, f.foundPlace = true, unread && s.restarts == f.restarts+1
	defer func() { f.previous = false }()
	err := f.readAll(ctx, f.giver(ctx))
	joined := f.foundPlace
	if errors.Is(err, errNewFile) || fault.Is(err, fault.Invalid) || isRemoved(err) || err == nil && !joined {
		if err := f.giveUnended(ctx); err != nil {
			return err
		}
	}
	if errors.Is(err, errNewFile) {
		f.mayBeNewFile = true
		err = f.readAll(ctx, f.giver(ctx))
	}
	if fault.Is(err, fault.Invalid) || isRemoved(err) {
		joined, err = false, nil
	}
	if err != nil {
		return err
	}
	if !joined && (!f.drained || s.restarts != f.restarts+1) {
		f.noteGap(ctx)
	}
	if joined { // the status may not have told of the restart yet
		f.restarts++
	}
	f.restarts, f.drained, f.mayBeNewFile = max(f.restarts, s.restarts), false, true
	return nil
}

func (f *follower) giveUnended(ctx context.Context) error {
	if f.unended.stamp.IsZero() {
		return nil
	}
	f.advance(f.unended.stamp)
	return f.giver(ctx)(f.unended)
}

func (f *follower) noteGap(ctx context.Context) { f.group.gaps.note(ctx, f.source, f.last) }

func (f *follower) giver(ctx context.Context) func(stampedLine) error {
	return func(line stampedLine) error {
		f.retry.Recovered(ctx)
		f.retry.Progressed()
		f.drained, f.unended = false, stampedLine{}
		if before, _ := f.starts.stamps(); f.starts.pass(line) {
			f.group.gaps.note(ctx, f.source, before)
		}
		return f.group.send(f.lineOf(line))
	}
}
