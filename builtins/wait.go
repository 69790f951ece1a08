package builtins

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/runtime"
)

// An untilArg is a word or a function.
type untilArg struct {
	state string
	fn    starlark.Callable
}

func (u *untilArg) Unpack(v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		u.state = string(v)
	case starlark.Callable:
		u.fn = v
	default:
		return fmt.Errorf("got %s, want string or function", v.Type())
	}
	return nil
}

func (u untilArg) String() string {
	if u.state == "delete" {
		return core.Gone
	}
	return cmp.Or(u.state, "a function holds")
}

func untilOf[T any](call *runtime.Call, arg untilArg, wrap func(T) starlark.Value) core.Until[T] {
	if arg.fn == nil {
		return core.Until[T]{State: arg.state}
	}
	holds := call.Predicate(arg.fn)
	return core.Until[T]{Func: func(subject T) (bool, error) { return holds(wrap(subject)) }}
}

func checkPodState(given map[string]starlark.Value) error {
	states := []string{"ready", "running", "succeeded", "finished", core.Gone}
	if state, ok := given["until"].(starlark.String); ok && !slices.Contains(states, string(state)) &&
		state != "delete" && !strings.HasPrefix(string(state), "condition=") {
		return fault.New(fault.Invalid, "until: there is no state %s%s", state, spell.Suggest(string(state), states))
	}
	return nil
}

func (h host) podWait(call *runtime.Call) (starlark.Value, error) {
	var until untilArg
	var options core.WaitPodsOptions
	if err := call.Unpack("until", &until, "count", &options.Count); err != nil {
		return nil, err
	}
	switch hasTarget := isSet(call, "target"); {
	case hasTarget == hasSelector(call):
		return nil, errTargetOrSelector
	case options.Count < 1 || hasTarget && options.Count > 1:
		return nil, fmt.Errorf("count: got %d, want 1, or with a selector more", options.Count)
	case hasTarget:
		target, c, err := h.target(call)
		if err != nil {
			return nil, err
		}
		options.Until = untilOf(call, until, c.statusValue)
		wait := func(ctx context.Context) (*core.Status, error) { return c.client.WaitPod(ctx, target, options.Until) }
		kind, name := path.Split(target.Name)
		if kind != "" && !kinds.Pods.IsSpelt(path.Clean(kind)) { // core refuses it, and a preview must not pass it
			return fetch(c, "pod "+target.Name, wait, c.statusValue)
		}
		subject := awaited{Ref: core.Ref{Kind: "Pod", Namespace: c.namespace, Name: name}, until: until.String()}
		return awaitState(c, "pod "+target.Name, subject, wait, c.statusValue)
	}
	selection, c, err := h.selection(call)
	if err != nil {
		return nil, err
	}
	options.Selection, options.Until = selection, untilOf(call, until, c.statusValue)
	what := "the pods of " + cmp.Or(selection.Workload, selection.Labels)
	subject := awaited{
		Ref: core.Ref{Kind: "Pods", Namespace: c.namespace}, until: until.String(),
		selector: cmp.Or(selection.Workload, selection.Labels, selection.Fields),
	}
	return awaitState(c, what, subject, func(ctx context.Context) ([]*core.Status, error) {
		return c.client.WaitPods(ctx, options)
	}, listOf(c.statusValue))
}

func (h host) k8sWait(call *runtime.Call) (starlark.Value, error) {
	var arg untilArg
	var awaitKind bool
	if err := call.Unpack("await_kind", &awaitKind); err != nil {
		return nil, err
	}
	if hasSelector(call) {
		return h.waitForSelected(call, awaitKind)
	}
	ref, c, err := h.ref(call, "until", &arg)
	if err != nil {
		return nil, err
	}
	until := untilOf(call, arg, c.objectValue)
	what := strings.ToLower(schema.ParseGroupKind(ref.Kind).Kind) + "/" + ref.Name
	return awaitState(c, what, awaited{Ref: ref, until: arg.String()}, func(ctx context.Context) (*core.Object, error) {
		if awaitKind {
			if err := c.client.WaitKind(ctx, ref.Kind); err != nil {
				return nil, err
			}
		}
		return c.client.Wait(ctx, ref, until)
	}, c.objectValue)
}

func (h host) waitForSelected(call *runtime.Call, awaitKind bool) (starlark.Value, error) {
	var arg untilArg
	kind, selection, c, err := h.selectedOfKind(call, "until", &arg)
	if err != nil {
		return nil, err
	}
	until := untilOf(call, arg, c.objectValue)
	subject := awaited{
		Ref: core.Ref{Kind: kind, Namespace: c.namespace}, until: arg.String(),
		selector: cmp.Or(selection.Workload, selection.Labels, selection.Fields),
	}
	return awaitState(c, "the "+kind+" of "+subject.selector, subject, func(ctx context.Context) ([]*core.Object, error) {
		if awaitKind {
			if err := c.client.WaitKind(ctx, kind); err != nil {
				return nil, err
			}
		}
		return c.client.WaitAll(ctx, kind, selection, until)
	}, listOf(c.objectValue))
}
