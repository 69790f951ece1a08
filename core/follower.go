package core

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

// A standing is what the pod's status says of a container.
type standing struct {
	running  bool
	restarts int
	last     bool // no more is to be waited for
	gone     bool // its pod has left the set
}

// A follower reads the log of one container, through all of its runs.
type follower struct {
	*logCursor
	following *Following
	retry     *retrier
	tail      *int // until it has been applied
	restarts  int  // of the run that is being read
	unsure    bool // the latest reading failed
	drained   bool // that run has ended, and has been read to its end

	// The Following's lock guards these.
	standing  standing
	changed   chan struct{}
	interrupt context.CancelFunc // the reading under way
}

func (f *Following) newFollower(at place, container Container, initial bool) *follower {
	r := &follower{logCursor: &logCursor{logSource: logSource{f.client, at}}, following: f, changed: make(chan struct{}, 1), interrupt: func() {}}
	r.retry = f.client.newRetrier(fmt.Sprintf("the log of %s/%s", at.pod, at.container))
	if initial {
		r.logCursor, _ = f.options.cursor(r.logSource) // Follow has checked it
		r.tail, r.restarts = f.options.Tail, container.Restarts
	}
	return r
}

func (r *follower) tell(s standing) {
	if s == r.standing {
		return
	}
	if r.standing = s; !s.running { // a stream may outlast its container
		r.interrupt()
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// run is the life of a follower. Its failure ends the Following.
func (r *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		s, err := r.readOn(ctx)
		switch missing := isKind(err, KindNotFound) || isKind(err, KindInvalid) || isRemoved(err); {
		case err == nil:
			r.retry.recovered(ctx)
			r.unsure = false
		case missing && !s.running && !r.drained && (r.unsure || !s.gone):
			r.warn(ctx)
			fallthrough
		case missing: // or else the status is behind
			err = nil
		case errors.Is(err, errDoubtful):
			err = errorf(KindUnavailable, "%w", err)
			fallthrough
		default:
			r.unsure = true
		}
		if err != nil || s.running {
			if err := r.retry.pause(ctx, err); err != nil && ctx.Err() == nil {
				r.following.stop(errorf(fault.KindOf(err), "%w", err).withHint("%s", fault.HintOf(err)))
			}
			continue
		}
		if s.last && r.following.retire(r) {
			return
		}
		select {
		case <-r.changed:
			r.retry.progressed()
		case <-ctx.Done():
		}
	}
}

// retire removes a follower, unless a new pod has taken the name of its own.
func (f *Following) retire(r *follower) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.standing.last {
		delete(f.followers, r.place)
	}
	return r.standing.last
}

// readOn reads for as long as a running container's stream lasts, or any other's log to its end.
// It returns the standing on which it has acted.
func (r *follower) readOn(ctx context.Context) (standing, error) {
	stream, interrupt := context.WithCancel(ctx)
	defer interrupt()
	r.following.mu.Lock()
	s := r.standing
	r.interrupt = interrupt
	r.following.mu.Unlock()

	if r.tail != nil {
		if err := r.skipTo(ctx, *r.tail); err != nil {
			return s, err
		}
		r.tail = nil
	}
	if r.newest.IsZero() && s.restarts > r.restarts { // no line can show that a run has been missed
		if err := r.changeFile(ctx, s); err != nil {
			return s, err
		}
	}
	for {
		var err error
		if s.running {
			_, err = r.read(stream, true, r.giver(ctx))
		} else {
			err = r.readToEnd(ctx)
		}
		switch {
		case s.running && stream.Err() != nil:
			return s, nil
		case !errors.Is(err, errAdrift):
			r.drained = r.drained || err == nil && !s.running
			return s, err
		}
		if err := r.changeFile(ctx, s); err != nil {
			return s, err
		}
	}
}

// readToEnd reads until a second reading agrees with the one before it. A pod that has only left
// the selector may never let that happen, so there is a limit.
func (r *follower) readToEnd(ctx context.Context) error {
	const enough = 5
	var before stampedLine
	for reading := range enough {
		noted := r.noted
		last, err := r.read(ctx, false, r.giver(ctx))
		switch {
		case err != nil:
			return err
		case reading == 0 || r.noted > noted || last != before:
			before = last
		case last.stamp.IsZero():
			return nil
		default:
			r.note(last.stamp)
			return r.giver(ctx)(last)
		}
	}
	return nil
}

// changeFile reads the rest of the container's previous run, and lets the next reading begin anew.
func (r *follower) changeFile(ctx context.Context, s standing) error {
	r.previous, r.met = true, r.newest.IsZero() && s.restarts == r.restarts+1
	defer func() { r.previous = false }()
	err := r.readToEnd(ctx)
	joined := r.met
	if errors.Is(err, errAdrift) {
		r.adrift = true
		err = r.readToEnd(ctx)
	}
	if isKind(err, KindInvalid) || isRemoved(err) {
		joined, err = false, nil
	}
	if err != nil {
		return err
	}
	if !joined && (!r.drained || s.restarts > r.restarts+1) {
		r.warn(ctx)
	}
	r.restarts, r.drained, r.adrift = s.restarts, false, true
	return nil
}

func (r *follower) warn(ctx context.Context) {
	r.client.options.Logger.WarnContext(ctx, fmt.Sprintf("lines of %s/%s may be missing: the node has rotated or removed that part of its log", r.place.pod, r.place.container))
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
