package builtins

import (
	"cmp"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// contextNames are the names by which a run has asked for its clients. The interpreter lock guards them.
type contextNames map[*core.Client]string

func noteContextName(call *runtime.Call, client *core.Client, name string) {
	if name == "" {
		return
	}
	names := run.Value[contextNames](call.Context())
	if *names == nil {
		*names = contextNames{}
	}
	(*names)[client] = name
}

// contextName returns the name that a script is shown for a client, which may be nil. It is "" if there is none.
func contextName(call *runtime.Call, client *core.Client) string {
	if client == nil {
		return ""
	}
	return cmp.Or((*run.Value[contextNames](call.Context()))[client], client.ContextName())
}

// useContext tells the run which cluster a call works in, for its errors and its log. A nil client is none.
func useContext(call *runtime.Call, client *core.Client) {
	if client != nil {
		run.From(call.Context()).UseContext(contextName(call, client), client)
	}
}

// contextField is unlisted, so that what a script prints does not depend on the names in a kubeconfig.
func contextField(name string) data.Field {
	return data.Field{Name: "context", Type: "string | None", Value: data.Optional(name), Quiet: true, Unlisted: true}
}

func k8sWithin(call *runtime.Call) (starlark.Value, error) {
	var fn starlark.Callable
	var within run.Defaults
	if err := call.Unpack("fn", &fn, "context", &within.Context, "namespace", &within.Namespace); err != nil {
		return nil, err
	}
	if within.Context == "" && isSet(call, "context") || within.Namespace == "" && isSet(call, "namespace") {
		return nil, fault.New(fault.Invalid, "the name of the context or the namespace is empty").
			WithHint("look for a variable that is not set; None keeps the present one")
	}
	return call.Within(within.Context, within.Namespace, fn)
}

// contextOf returns the name with which a call reaches a client. It is "" if that takes no name, and the run has
// used none. The kubeconfig is asked last, as its current context may have changed since the client was made.
func (h host) contextOf(call *runtime.Call, client *core.Client) (string, error) {
	if name := (*run.Value[contextNames](call.Context()))[client]; name != "" {
		return name, nil
	}
	h = h.forRun(call)
	reaches := func(name string) bool {
		named, err := h.client(name)
		return err == nil && named == client
	}
	if name := h.defaultContext(call); reaches(name) {
		return name, nil
	}
	if h.Contexts != nil {
		if _, current, err := h.Contexts(); err == nil && reaches(current) {
			return current, nil
		}
	}
	return "", fault.New(fault.Invalid, "the object came from a cluster that no context of this run names").
		WithHint("read it again, with context=")
}

func (h host) k8sContextOf(call *runtime.Call) (starlark.Value, error) {
	var value starlark.Value
	if err := call.Unpack("obj", &value); err != nil {
		return nil, err
	}
	o := wholeObject(value)
	if o == nil {
		return nil, fmt.Errorf("obj: got %s, want an object that kstar returned", value.Type())
	}
	if o.client == nil {
		return starlark.None, nil
	}
	name, err := h.contextOf(call, o.client)
	return data.Optional(name), err
}
