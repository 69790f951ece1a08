package builtins

import (
	"context"
	"errors"
	"time"
	"weak"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/runstate"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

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
			method.Name = h.Type() + "." + name
			return runtime.Method(method)
		}
	}
	return nil, data.NoSuchField(h.Type(), name, attrNamesOf(h))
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

// outliving opens something that lasts beyond the call and the thread that make it: it may be returned from
// parallel, or be used by a deferred call. The call's timeout and cancellation count only while it is being opened.
// release closes it, and ends its lifetime.
func outliving[T interface{ Close() }](
	c cluster, what string, open func(lifetime context.Context) (T, error),
) (opened T, lifetime context.Context, release func(), err error) {
	lifetime, end := context.WithCancel(context.WithoutCancel(c.call.Context()))
	if err := c.block(what, func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, end)()
		opened, err = open(runstate.WithCallSite(lifetime, runstate.CallSiteOf(ctx)))
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fault.New(fault.Timeout, "timed out waiting for %s", what)
		}
		return err
	}); err != nil {
		end()
		return opened, nil, nil, err
	}
	return opened, lifetime, func() { opened.Close(); end() }, nil
}

// holdUntilDropped calls release, which must end lifetime, at the end of the run. It also does so once
// the script has dropped value, so that a long run that breaks out of many loops does not keep a
// connection for each. It polls, as the collector's goroutine may not touch the channels of a test's bubble.
func holdUntilDropped[T any](lifetime context.Context, call *runtime.Call, value *T, release func()) {
	call.Cleanup(release)
	go func(held weak.Pointer[T]) {
		for held.Value() != nil {
			select {
			case <-lifetime.Done():
				return
			case <-time.After(5 * time.Second):
			}
		}
		release()
	}(weak.Make(value))
}
