package builtins

import (
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// clusterParams end the parameters of every builtin that calls a cluster.
const clusterParams = "namespace: string = None, context: string = None, timeout: duration = None"

// waitParams are those of a builtin that waits for something which may never come.
const waitParams = `namespace: string = None, context: string = None, timeout: duration = "5m"`

// A location is where a value that kstar returned is.
type location struct {
	client    *core.Client // nil if it came from no cluster
	namespace string       // empty if it has none
	session   *session     // nil unless the value is a session
}

// A cluster is where one call goes, and how long it may take.
type cluster struct {
	location
	timedCall
}

// cluster unpacks pairs and clusterParams. given is the location of the call's target or selector, if it has one,
// which may be among pairs.
func (h host) cluster(call *runtime.Call, given *location, pairs ...any) (cluster, error) {
	var namespace, contextName string
	timed, err := withTimeout(call, append(pairs, "namespace", &namespace, "context", &contextName)...)
	if err != nil {
		return cluster{}, err
	}
	c := cluster{location: *given, timedCall: timed}
	if c.namespace == "" {
		c.namespace = namespace
	} else if namespace != "" && namespace != core.AllNamespaces && namespace != c.namespace {
		return c, fault.New(fault.Invalid, "namespace=%q contradicts the first argument, which is in %q",
			namespace, c.namespace)
	}
	if c.client != nil && contextName == "" {
		useContext(call, c.client)
		return c, nil
	}
	client, err := h.choose(call, contextName)
	if err != nil {
		return c, err
	}
	if c.client != nil && c.client != client {
		return c, fault.New(fault.Invalid, "context=%q contradicts the first argument, which came from another", contextName)
	}
	c.client = client
	return c, nil
}

// choose returns the client in which a call is to work. contextName is empty if the call names none.
func (h host) choose(call *runtime.Call, contextName string) (*core.Client, error) {
	h = h.forRun(call)
	if contextName == "" {
		contextName = h.defaultContext(call)
	}
	client, err := h.client(contextName)
	if err != nil {
		return nil, err
	}
	noteContextName(call, client, contextName)
	useContext(call, client)
	return client, nil
}

// defaultContext returns the context of a call that names none, or "" if that is the host's own.
func (h host) defaultContext(call *runtime.Call) string {
	r := run.From(call.Context())
	if r.Within.Context != "" {
		return r.Within.Context
	}
	return h.contextOfRun(r.State)
}

// contextOfRun returns the context that main's parameter names, or "" if that is the host's own.
func (h host) contextOfRun(state *run.State) string {
	name := state.Settings().Context
	if name != "" && h.Contexts != nil {
		if _, current, err := h.Contexts(); err == nil && current == name {
			return ""
		}
	}
	return name
}

func (h host) client(contextName string) (*core.Client, error) {
	switch {
	case contextName == "" && h.Client != nil:
		return h.Client, nil
	case h.ClientFor != nil:
		return h.ClientFor(contextName)
	case contextName == "":
		return nil, fault.New(fault.Denied, "this script has been given no cluster")
	}
	return nil, fault.New(fault.Denied, "this script may not choose a context")
}
