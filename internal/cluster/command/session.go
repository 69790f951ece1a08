package command

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// maxIdleShells is how many connections a session keeps after commands that ran at once.
const maxIdleShells = 8

// A Session is one container that serves many commands over execs that stay open. It is safe for concurrent use.
type Session struct {
	// Target and Container name the session's container.
	Target    lookup.Target
	Container string

	client      *Client
	followsName bool // it was opened for whichever pod has the name

	mu     sync.Mutex
	idle   []*shell
	closed bool
}

// NewSession returns a session that connects at its first command.
func (c *Client) NewSession(target lookup.Target, container string) *Session {
	return &Session{Target: target, Container: container, client: c}
}

// OpenSession returns a session that has connected. That changes nothing, so a read-only client may do it.
func (c *Client) OpenSession(ctx context.Context, target lookup.Target, container string) (*Session, error) {
	action := &effect.Effect{Name: "session", Policy: c.api.Policy, Target: c.api.Named(ctx, target.Ref()), ReadOnly: true}
	if err := effect.Permit(ctx, action); err != nil {
		return nil, err
	}
	request := &Request{Target: target, Container: container}
	if effect.IsWithheld(ctx, action) {
		return nil, c.withholdIn(ctx, action, request)
	}
	in, err := request.findContainer(ctx, c.api)
	if err != nil {
		return nil, err
	}
	s := c.NewSession(in.Target(), in.Name)
	s.followsName = target.UID == ""
	action.Target = in.AsTarget()
	action.Identify = func(ctx context.Context) string { return c.api.UIDOf(ctx, in.PodLocation()) }
	err = effect.Do(ctx, action, func(ctx context.Context) error {
		sh, err := c.openShell(ctx, in)
		if missing, ok := errors.AsType[MissingTool](err); ok {
			return fault.New(fault.Failed, "a session needs %s, which %s lacks", string(missing), in).
				WithHint("use %s", caller.DebugSession(ctx))
		} else if err == nil {
			s.keep(sh)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Exec is [Client.Exec] in the session's container. It ignores the request's Target.
func (s *Session) Exec(ctx context.Context, request Request) (*Result, error) {
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed {
		return nil, fault.New(fault.Failed, "the session in %s/%s has been closed", s.Target.Name, s.Container)
	}
	if request.Container != "" && request.Container != s.Container {
		return nil, fault.New(fault.Invalid, "the session is in the container %s, and not in %s",
			s.Container, request.Container)
	}
	request.Target, request.Container, request.followsName = s.Target, s.Container, s.followsName
	e, err := s.client.newExecution(ctx, request, "exec")
	if err != nil {
		return nil, err
	}
	if e.Request.Resumable || e.Request.Verify == VerifyNever || e.Request.Terminal != nil || !e.command().FitsAShell() {
		return e.run(ctx, e.runner())
	}
	return e.run(ctx, &onSession{execution: e, session: s})
}

// Close hangs up, and lets commands that are under way finish. It may be called again.
func (s *Session) Close() {
	s.mu.Lock()
	idle := s.idle
	s.idle, s.closed = nil, true
	s.mu.Unlock()
	for _, sh := range idle {
		sh.close()
	}
}

// connectedTo returns the container of an idle shell, whose open exec shows that the container still runs.
// First it closes the shells whose connections have ended, and those whose pod has been found gone.
func (s *Session) connectedTo() (in lookup.ContainerInstance, connected bool) {
	var useless []*shell
	s.mu.Lock()
	s.idle = slices.DeleteFunc(s.idle, func(sh *shell) bool {
		if isClosed(sh.ended) || sh.podIsGone.Load() {
			useless = append(useless, sh)
			return true
		}
		in, connected = sh.container, true
		return false
	})
	s.mu.Unlock()
	for _, sh := range useless {
		sh.close()
	}
	return in, connected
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
