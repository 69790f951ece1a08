package builtins

import (
	"context"
	_ "embed"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.debug_session.md
var debugSessionDoc string

func (h host) podDebugSession() runtime.Builtin {
	return runtime.Builtin{
		Name: "debug_session", Params: "target, *, " + debugContainerParams + `, ttl="1h", ` + clusterParams,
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
	s := &session{client: cluster.client}
	if err := cluster.block("a debug container in "+target.Name, func(ctx context.Context) (err error) {
		s.Session, err = cluster.client.DebugSession(ctx, target, options)
		return err
	}); err != nil {
		return nil, err
	}
	call.Finally(s.close)
	return s, nil
}

// A session is what pod.debug_session returns.
type session struct {
	opaque
	*core.Session
	client *core.Client
	closed bool
}

func (s *session) String() string {
	return fmt.Sprintf("<session %s/%s>", s.Target().Name, s.Container())
}
func (s *session) Type() string        { return "session" }
func (s *session) AttrNames() []string { return []string{"pod", "container", "close"} }

func (s *session) Attr(name string) (starlark.Value, error) {
	switch name {
	case "pod":
		return starlark.String(s.Target().Name), nil
	case "container":
		return starlark.String(s.Container()), nil
	case "close":
		return runtime.Method(runtime.Builtin{Name: "session.close", Fn: func(call *runtime.Call) (starlark.Value, error) { return nil, s.close(call) }})
	}
	return nil, data.NoSuchField(s.Type(), name, s.AttrNames())
}

func (s *session) close(call *runtime.Call) error {
	if s.closed {
		return nil
	}
	err := runtime.Block(call, "the end of "+s.String(), s.Close)
	s.closed = err == nil
	return err
}
