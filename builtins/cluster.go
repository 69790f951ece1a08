package builtins

import (
	"cmp"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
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
		return c, nil
	}
	h = h.forRun(call)
	chosen := cmp.Or(contextName, h.defaultContext(call))
	client, err := h.client(chosen)
	if err != nil {
		return c, err
	}
	noteContextName(call, client, chosen)
	if c.client != nil && c.client != client {
		return c, fault.New(fault.Invalid, "context=%q contradicts the first argument, which came from another", contextName)
	}
	c.client = client
	return c, nil
}

// defaultContext returns the context that main's parameter names, or "" if that is the host's own.
func (h host) defaultContext(call *runtime.Call) string {
	name := settingsOf(call).Context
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
