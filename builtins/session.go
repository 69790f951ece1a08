package builtins

import (
	"context"
	_ "embed"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.debug_session.md
var debugSessionDoc string

//go:embed doc/pod.session.md
var sessionDoc string

func (h host) podSession() runtime.Builtin {
	return runtime.Builtin{
		Name: "session", Effect: runtime.Reads, Returns: "session",
		Params: "target: target, *, container: string = None, " + clusterParams,
		Doc:    sessionDoc,
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.SessionOptions
			target, cluster, err := h.targetContainer(call, &options.Container)
			if err != nil {
				return nil, err
			}
			return cluster.openSession("a session in "+target.Name, target.UID == "",
				func(ctx context.Context) (*core.Session, error) {
					return cluster.client.Session(ctx, target, options)
				})
		},
	}
}

func (h host) podDebugSession() runtime.Builtin {
	return runtime.Builtin{
		Name: "debug_session", Effect: runtime.Changes, Returns: "session",
		Params: "target: target, *, " + debugContainerParams +
			`, ttl: duration = "1h", ` + clusterParams +
			", copy=False",
		Doc: debugSessionDoc, Fn: h.debugSession,
	}
}

func (h host) debugSession(call *runtime.Call) (starlark.Value, error) {
	var options core.DebugSessionOptions
	if err := unpackDebugContainer(call, &options.DebugOptions); err != nil {
		return nil, err
	}
	if err := call.Unpack("ttl", (*data.Duration)(&options.TTL)); err != nil {
		return nil, err
	}
	if options.TTL <= 0 {
		return nil, fault.New(fault.Invalid, "ttl: %s is not more than zero", options.TTL)
	}
	target, cluster, err := h.target(call)
	if err != nil {
		return nil, err
	}
	return cluster.openSession("a debug container in "+target.Name, false,
		func(ctx context.Context) (*core.Session, error) {
			return cluster.client.DebugSession(ctx, target, options)
		})
}

func (c cluster) openSession(
	what string, byName bool, open func(context.Context) (*core.Session, error),
) (starlark.Value, error) {
	s := &session{client: c.client, byName: byName}
	return s, c.block(what, func(ctx context.Context) (err error) {
		if s.Session, err = open(ctx); err == nil {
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
	byName bool // it was opened for whichever pod has a name, so its files are that pod's, as its commands are
	closed bool
	forget func() // takes it from what the run has to end
}

func (s *session) String() string {
	return fmt.Sprintf("<session %s/%s>", s.Target().Name, s.Container())
}
func (s *session) Type() string { return "session" }

func (s *session) AttrNames() []string                      { return attrNamesOf(s) }
func (s *session) Attr(name string) (starlark.Value, error) { return attrOf(s, name) }

func (s *session) members() ([]data.Field, []runtime.Builtin) {
	closer := func(call *runtime.Call) (starlark.Value, error) { return nil, s.close(call) }
	return []data.Field{
		textField("pod", func() string { return s.Target().Name }),
		textField("container", func() string { return s.Container() }),
	}, []runtime.Builtin{{Name: "close", Effect: runtime.Changes, Returns: "None", Fn: closer}}
}

func (s *session) close(call *runtime.Call) error {
	if s.closed {
		return nil
	}
	err := runtime.Block(call, "the end of "+s.String(), s.Close)
	if err == nil {
		s.closed = true
		s.forget()
	}
	return err
}
