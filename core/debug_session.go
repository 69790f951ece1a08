package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kstar-run/kstar/internal/remote"
)

// DebugSessionOptions describe the container of a [Session].
type DebugSessionOptions struct {
	// DebugOptions are as for [Client.Debug], less Command, Args, Detach and Echo. The image needs sh, cat and sleep.
	DebugOptions
	// TTL is how long after its start it ends by itself, with all that runs in it. Zero means an hour.
	TTL time.Duration
}

// DebugSession adds a debug container that only waits, and returns when it runs.
func (c *Client) DebugSession(ctx context.Context, target Target, options DebugSessionOptions) (*Session, error) {
	debug := options.DebugOptions
	switch {
	case len(debug.Command)+len(debug.Args)+len(debug.Spec.Command)+len(debug.Spec.Args) > 0:
		return nil, errorf(KindInvalid, "a session has no command of its own").withHint("run commands in it with pod.exec")
	case options.TTL < 0:
		return nil, errorf(KindInvalid, "the ttl %s is negative", options.TTL)
	}
	if err := c.permitAction(ctx, "debug", false); err != nil {
		return nil, err
	}
	_, pod, err := c.findPod(ctx, target)
	if err != nil {
		return nil, err
	}
	s := &Session{client: c, ownsContainer: true, place: place{pod.Namespace, pod.Name, cmp.Or(debug.Spec.Name, debug.Name, newDebugName())}, uid: cmp.Or(target.UID, pod.UID)}
	debug.Command, debug.Detach, debug.Echo = remote.SessionArgv(s.place.container, cmp.Or(options.TTL, time.Hour)), true, nil
	if _, err := c.debug(ctx, pod, s.uid, debug, s.place.container); err != nil {
		return nil, err
	}
	return s, nil
}

// endContainer still tries for a few seconds if ctx has ended, or ends meanwhile.
func (s *Session) endContainer(ctx context.Context) error {
	ctx, stop := s.client.overtime(ctx)
	defer stop()
	retry := s.client.newRetrier(fmt.Sprintf("the closing of session %s in pod %s", s.place.container, s.place.pod))
	retry.quiet = true
	for failures := 0; ; {
		// As the container ends it may kill the command that asked for that. The next try then finds it ended.
		_, err := s.client.Exec(ctx, s.Target(), ExecOptions{Command: remote.CloseArgv(s.place.container), Container: s.place.container, Verify: VerifyAuto, action: "close"})
		_, exited := errors.AsType[*ExitError](err)
		if err == nil || isKind(err, KindFailed) || isKind(err, KindNotFound) {
			return nil
		}
		if exited {
			failures++
		}
		const enough = 3
		if failures == enough {
			return errorf(KindFailed, "session %s cannot be closed, and lasts until its ttl: %w", s.place.container, err)
		}
		if exited || isKind(err, KindLost) {
			err = errorf(KindUnavailable, "%w", err)
		}
		if err := retry.pause(ctx, err); err != nil {
			return err
		}
	}
}
