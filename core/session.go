package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
)

// SessionOptions describe a [Session] on a container that exists.
type SessionOptions struct {
	// Container defaults to the one that kubectl would pick. It needs sh and cat.
	Container string
}

// A Session is one container that serves many commands over an exec that stays open. For anything else, give
// its Target and Container to the client. It is safe for concurrent use.
type Session struct {
	commands *command.Session
	end      func(context.Context) error // of the debug container that ends with the session, or nil
}

// Session connects to a container. That changes nothing, so a read-only client may do it. If the target has no UID,
// the session's commands go on, with a warning, to a pod that takes the name later.
func (c *Client) Session(ctx context.Context, target Target, options SessionOptions) (*Session, error) {
	commands, err := c.commands.OpenSession(ctx, lookup.Target(target), options.Container)
	if err != nil {
		return nil, public(err)
	}
	return &Session{commands: commands}, nil
}

// DebugSessionOptions describe the container of a [Session].
type DebugSessionOptions struct {
	// DebugOptions are as for [Client.Debug], less those for a command and its streams, and KeepPod: a pod that
	// is made for the session ends with it. The image needs sh, cat and sleep.
	DebugOptions
	// TTL is how long after its start it ends by itself, with all that runs in it. Zero means an hour.
	TTL time.Duration
}

// DebugSession adds a debug container that only waits, and returns when it runs.
func (c *Client) DebugSession(ctx context.Context, target Target, options DebugSessionOptions) (*Session, error) {
	container, end, err := c.debugger().StartSession(ctx, lookup.Target(target), options.internal(), options.TTL)
	if err != nil {
		return nil, public(err)
	}
	return &Session{commands: c.commands.NewSession(container.Target(), container.Name), end: end}, nil
}

// Target returns the session's pod.
func (s *Session) Target() Target { return Target(s.commands.Target) }

// Container returns the name of the session's container.
func (s *Session) Container() string { return s.commands.Container }

// Exec is [Client.Exec] in the session's container. Commands share no state of a shell, and are verified.
// One takes a connection of its own if it has stdin, is resumable or very long, is not to be verified, or runs
// beside another. After a cut the next command connects again.
func (s *Session) Exec(ctx context.Context, options ExecOptions) (*Result, error) {
	return outcome(s.commands.Exec(ctx, options.request(Target{})))
}

// Close hangs up, and lets commands that are under way finish. But a debug container is ended, with all that
// runs in it. Close may be called again.
func (s *Session) Close(ctx context.Context) error {
	s.commands.Close()
	if s.end == nil {
		return nil
	}
	return public(s.end(ctx))
}
