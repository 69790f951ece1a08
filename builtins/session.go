package builtins

import (
	"context"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podSession(call *runtime.Call) (starlark.Value, error) {
	var options core.SessionOptions
	target, c, err := h.targetContainer(call, &options.Container)
	if err != nil {
		return nil, err
	}
	return c.openSession("a session in "+target.Name, target, target.UID == "",
		func(ctx context.Context) (*core.Session, error) {
			return c.client.Session(ctx, target, options)
		})
}

func (h host) podDebugSession(call *runtime.Call) (starlark.Value, error) {
	var options core.DebugSessionOptions
	if err := unpackDebugContainer(call, &options.DebugOptions); err != nil {
		return nil, err
	}
	target, c, err := h.target(call, "ttl", (*data.Duration)(&options.TTL))
	if err != nil {
		return nil, err
	}
	if options.TTL <= 0 {
		return nil, fault.New(fault.Invalid, "ttl: %s is not more than zero", options.TTL)
	}
	return c.openSession("a debug container in "+target.Name, target, false,
		func(ctx context.Context) (*core.Session, error) {
			return c.client.DebugSession(ctx, target, options)
		})
}

func (c cluster) openSession(
	what string, target core.Target, byName bool, open func(context.Context) (*core.Session, error),
) (starlark.Value, error) {
	s := &session{client: c.client, byName: byName, named: targetArg{Target: target, location: c.location}}
	return s, c.block(what, func(ctx context.Context) (err error) {
		s.Session, err = open(ctx)
		if err == nil {
			s.forget = hold(ctx, s.String(), s.Close)
		}
		return err
	})
}

// A session is what pod.session and pod.debug_session return.
type session struct {
	opaque
	*core.Session
	client *core.Client
	named  targetArg // as the script has given it
	byName bool      // it was opened for whichever pod has a name, so its files are that pod's, as its commands are
	closed bool
	forget func() // takes it from what the run has to end
}

func (s *session) String() string {
	return fmt.Sprintf("<session %s/%s>", s.Target().Name, s.Container())
}
func (s *session) Type() string { return "session" }

func (s *session) cluster() *core.Client { return s.client }

func (s *session) AttrNames() []string                      { return attrNamesOf(s) }
func (s *session) Attr(name string) (starlark.Value, error) { return attrOf(s, name) }

func (s *session) members() ([]data.Field, []runtime.Builtin) {
	return []data.Field{
		textField("pod", func() string { return s.Target().Name }),
		textField("container", func() string { return s.Container() }),
	}, []runtime.Builtin{{Name: "close", Effect: runtime.Changes, Returns: "None", Fn: s.close}}
}

func (s *session) close(call *runtime.Call) (starlark.Value, error) {
	if s.closed {
		return nil, nil
	}
	err := runtime.Block(call, "the end of "+s.String(), s.Close)
	if err == nil {
		s.closed = true
		s.forget()
	}
	return nil, err
}
