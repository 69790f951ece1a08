package builtins

import (
	"errors"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

type builtinFn = func(*runtime.Call) (starlark.Value, error)

// opaque has the methods of a value that stands for something outside the script.
type opaque struct{}

func (opaque) Freeze()              {}
func (opaque) Truth() starlark.Bool { return true }
func (opaque) Hash() (uint32, error) {
	return 0, errors.New("unhashable type: it stands for something in a cluster")
}

// A handle is an opaque value with attributes, which it declares for the checker and for scripts alike.
type handle interface {
	starlark.Value
	// members must work on the zero value too.
	members() (fields []data.Field, methods []runtime.Builtin)
}

func attrOf(h handle, name string) (starlark.Value, error) {
	fields, methods := h.members()
	for _, field := range fields {
		if field.Name == name {
			return field.Compute(), nil
		}
	}
	for _, method := range methods {
		if method.Name == name {
			method.Name, method.UsesOnlyCore = h.Type()+"."+name, true
			if placed, isInCluster := h.(interface{ cluster() *core.Client }); isInCluster {
				method.Fn = inCluster(placed.cluster(), method.Fn)
			}
			method.Fn = orOpaque(method)
			value, err := runtime.Method(method)
			if unbound, ok := value.(*starlark.Builtin); ok { // a lock's record knows a deferred method by its receiver
				value = unbound.BindReceiver(h)
			}
			return value, err
		}
	}
	return nil, data.NoSuchField(h.Type(), name, attrNamesOf(h))
}

// inCluster returns the Fn of a method, which works in the cluster that its receiver is in.
func inCluster(client *core.Client, fn builtinFn) builtinFn {
	return func(call *runtime.Call) (starlark.Value, error) {
		useContext(call, client)
		return fn(call)
	}
}

func attrNamesOf(h handle) (names []string) {
	fields, methods := h.members()
	for _, field := range fields {
		names = append(names, field.Name)
	}
	for _, method := range methods {
		names = append(names, method.Name)
	}
	return names
}

func textField(name string, text func() string) data.Field {
	return data.Field{Name: name, Type: "string", Compute: func() starlark.Value { return starlark.String(text()) }}
}
