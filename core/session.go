package core

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// maxIdleShells is how many connections a session keeps after commands that ran at once.
const maxIdleShells = 8

// SessionOptions describe a [Session] on a container that exists.
type SessionOptions struct {
	// Container defaults to the one that kubectl would pick. It needs sh and cat.
	Container string
}

// A Session is one container that serves many commands over an exec that stays open. For anything else, give
// its Target and Container to the client. It is safe for concurrent use.
type Session struct {
	client        *Client
	place         place
	uid           types.UID
	ownsContainer bool

	mu     sync.Mutex
	idle   []*shell
	closed bool
}

// Session connects to a container. That changes nothing, so a read-only client may do it.
func (c *Client) Session(ctx context.Context, target Target, options SessionOptions) (*Session, error) {
	found, err := c.findContainer(ctx, target, options.Container, false)
	if err != nil {
		return nil, err
	}
	at, uid := found.place, found.uid
	s, d := &Session{client: c, place: at, uid: cmp.Or(target.UID, uid)}, podDeed("session", at, uid)
	d.readOnly = true
	if err := c.perform(ctx, d, func(ctx context.Context) error {
		sh, err := c.openShell(ctx, at, uid)
		if missing, ok := errors.AsType[missingTool](err); ok {
			return errorf(KindFailed, "a session needs %s, which %s/%s lacks", string(missing), at.pod, at.container).withHint("use pod.debug_session")
		} else if err == nil {
			s.keep(sh)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return s, nil
}

// Target returns its pod.
func (s *Session) Target() Target {
	return Target{Namespace: s.place.namespace, Name: s.place.pod, UID: s.uid}
}

// Container returns its container's name.
func (s *Session) Container() string { return s.place.container }

// Exec is [Client.Exec] in its container. Commands share no state of a shell, and are verified. One that has stdin, is resumable
// or very long, is not to be verified, or runs beside another takes a connection of its own. After a cut the next one connects again.
func (s *Session) Exec(ctx context.Context, options ExecOptions) (*Result, error) {
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	switch {
	case closed:
		return nil, errorf(KindFailed, "the session in %s/%s has been closed", s.place.pod, s.place.container)
	case options.Container != "" && options.Container != s.place.container:
		return nil, errorf(KindInvalid, "the session is in the container %s, and not in %s", s.place.container, options.Container)
	case cmp.Or(options.Verify, s.client.options.Verify) != VerifyNever && options.command().FitsAShell():
		options.session = s
	}
	options.Container = s.place.container
	return s.client.Exec(ctx, s.Target(), options)
}

// Close hangs up, and lets commands that are under way finish. But a debug container is ended, with all that runs in it.
// It may be called again.
func (s *Session) Close(ctx context.Context) error {
	s.mu.Lock()
	idle := s.idle
	s.idle, s.closed = nil, true
	s.mu.Unlock()
	for _, sh := range idle {
		sh.close()
	}
	if s.ownsContainer {
		return s.endContainer(ctx)
	}
	return nil
}

// whereabouts spares a command the look at its pod, if an open exec shows that the container runs. The Session may be nil.
func (s *Session) whereabouts() (at place, uid types.UID, known bool) {
	if s == nil {
		return at, "", false
	}
	s.dropUseless()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return at, "", false
	}
	return s.place, s.idle[len(s.idle)-1].uid, true
}

// dropUseless closes the shells whose connections have ended, and those whose pod has been found gone.
func (s *Session) dropUseless() {
	var useful, useless []*shell
	s.mu.Lock()
	for _, sh := range s.idle {
		if isClosed(sh.ended) || sh.outlivedPod.Load() {
			useless = append(useless, sh)
		} else {
			useful = append(useful, sh)
		}
	}
	s.idle = useful
	s.mu.Unlock()
	for _, sh := range useless {
		sh.close()
	}
}

// take returns the shell that was used last, or nil.
func (s *Session) take() *shell {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	last := len(s.idle) - 1
	sh := s.idle[last]
	s.idle = s.idle[:last]
	return sh
}

func (s *Session) keep(sh *shell) {
	s.mu.Lock()
	wanted := !s.closed && len(s.idle) < maxIdleShells
	if wanted {
		s.idle = append(s.idle, sh)
	}
	s.mu.Unlock()
	if !wanted {
		sh.close()
	}
}
