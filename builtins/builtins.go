// Package builtins gives scripts the pod and k8s modules.
//
//	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
//
// Each builtin unpacks its arguments, makes one call of package core, and wraps the result.
// Errors keep their cause, so [errors.As] finds a [core.ExitError] in what a run returns.
package builtins

import (
	"context"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

// Options say what scripts can reach. With the zero value every cluster call is denied.
type Options struct {
	// Client serves the calls that name no context.
	Client *core.Client
	// ClientFor serves the calls that do, and with the name "" the others if Client is nil.
	// It is called for each, from many runs at once, and must give one name the same client.
	ClientFor func(contextName string) (*core.Client, error)
	// LocalFiles lets scripts write local files, through stdout_file.
	LocalFiles bool
}

// Modules returns the pod and k8s modules.
func Modules(options Options) []runtime.Module {
	h := host{options}
	return []runtime.Module{
		{
			Name: "pod",
			Doc:  "Runs commands in pods, watches them, debugs them, and says how they are.",
			Builtins: []runtime.Builtin{
				h.podExec(), h.podWatch(), h.podDebug(), h.podStatus(), h.podList(), podStatusOf(),
				h.podStart(), h.podJoin(), h.podDebugSession(),
			},
		},
		{
			Name:     "k8s",
			Doc:      "Works with objects of any kind.",
			Builtins: []runtime.Builtin{h.k8sWatch(), k8sMerge(), k8sDig(), k8sToDict()},
		},
	}
}

// A host is what the builtins have been granted.
type host struct{ Options }

// clusterParams end the parameters of every builtin that calls a cluster.
const clusterParams = "namespace=None, context=None, timeout=None"

// An origin is where a value that kstar returned came from.
type origin struct {
	client    *core.Client // nil if it came from no cluster
	namespace string       // empty if it has none
}

// A cluster is where one call goes, and how long it may take.
type cluster struct {
	origin
	call    *runtime.Call
	timeout time.Duration
}

// cluster unpacks clusterParams. from is the origin of the call's target or selector, if any.
func (h host) cluster(call *runtime.Call, from origin) (cluster, error) {
	var namespace, contextName string
	var timeout timeoutArg
	if err := call.Unpack("namespace", &namespace, "context", &contextName, "timeout", &timeout); err != nil {
		return cluster{}, err
	}
	c := cluster{origin: from, call: call, timeout: time.Duration(timeout)}
	if c.namespace == "" {
		c.namespace = namespace
	} else if namespace != "" && namespace != core.AllNamespaces && namespace != c.namespace {
		return c, fault.New(fault.Invalid, "namespace=%q contradicts the first argument, which is in %q", namespace, c.namespace)
	}
	if c.client != nil && contextName == "" {
		return c, nil
	}
	client, err := h.client(contextName)
	if err != nil {
		return c, err
	}
	if c.client != nil && c.client != client {
		return c, fault.New(fault.Invalid, "context=%q contradicts the first argument, which came from another", contextName)
	}
	c.client = client
	return c, nil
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

// block makes the call's request, within its timeout.
func (c cluster) block(what string, fn func(context.Context) error) error {
	return runtime.Block(c.call, what, func(ctx context.Context) error {
		if c.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, c.timeout)
			defer cancel()
		}
		return fn(ctx)
	})
}

type timeoutArg time.Duration

func (t *timeoutArg) Unpack(v starlark.Value) error {
	if err := (*data.Duration)(t).Unpack(v); err != nil {
		return err
	}
	if *t <= 0 {
		return fault.New(fault.Invalid, "%s is not more than zero", v).WithHint("None means no timeout")
	}
	return nil
}
