package runtime

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// Within calls a script's function with another context or namespace for the calls that name none, as k8s.within does.
// An empty one stays as it is. Pass its error on as it is.
func (c *Call) Within(contextName, namespace string, fn starlark.Callable) (starlark.Value, error) {
	t := c.run.current
	outer := t.ctx
	defer func() { t.ctx = outer }()
	t.ctx = run.With(outer, func(r *run.Run) {
		r.Within.Context, r.Within.Namespace = cmp.Or(contextName, r.Within.Context), cmp.Or(namespace, r.Within.Namespace)
	})
	if contextName != "" {
		c.run.state.NameContexts()
	}
	value, failure := t.call(fn, nil, nil)
	if failure != nil {
		return nil, failure
	}
	return value, nil
}

// within returns the defaults that k8s.within has given the thread.
func (t *task) within() run.Defaults { return run.From(t.ctx).Within }

// withDefaults returns ctx for a function that is called later, or elsewhere, than where it was given.
func withDefaults(ctx context.Context, defaults run.Defaults) context.Context {
	return run.With(ctx, func(r *run.Run) { r.Within = defaults })
}

// withPlace adds defaults to the values of a fingerprint, as a call in another cluster is another call.
func withPlace(values starlark.Tuple, defaults run.Defaults) starlark.Tuple {
	if defaults == (run.Defaults{}) {
		return values
	}
	return append(values, starlark.String(defaults.Context), starlark.String(defaults.Namespace))
}

// inContext returns the thread's context, with the name of the kubeconfig's context that the call means. One that
// reaches no cluster, such as fail, means that in which the library's function around it has worked last.
func (c *Call) inContext() context.Context {
	t := c.run.current
	return run.With(t.ctx, func(r *run.Run) {
		r.Context = c.context
		if c.context == "" && t.libraryContext != nil {
			r.Context = *t.libraryContext
		}
		r.OnContext = func(name string) {
			c.context = name
			if t.libraryContext != nil {
				*t.libraryContext = name
			}
		}
	})
}

// nameContext returns the call's error with the context that it means, if the run has several.
func (c *Call) nameContext(err error) error {
	name := run.From(c.inContext()).ContextToName()
	if name == "" {
		return err
	}
	prefix := fmt.Sprintf("context %q: ", name)
	message := strings.ReplaceAll(err.Error(), prefix, "") // it may quote errors that were caught
	return fault.Reword(err, fault.KindOf(err), "%s%s", prefix, message).WithHint("%s", fault.HintOf(err))
}
