package builtins

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// An awaited is what a wait is for: one object, or with no name some pods.
type awaited struct {
	core.Ref
	selector string
	until    string // for people
}

// awaitState is fetch for a wait, which a preview lists and passes once it has come to a change.
func awaitState[T any](
	c cluster, what string, subject awaited, request func(context.Context) (T, error), wrap func(T) starlark.Value,
) (starlark.Value, error) {
	value, err := fetch(c, what, func(ctx context.Context) (answer T, err error) {
		err = preview.Of(ctx).UntilChange(ctx, func(ctx context.Context) (err error) {
			answer, err = request(ctx)
			return err
		})
		return answer, err
	}, wrap)
	if errors.Is(err, preview.ErrChanged) {
		return c.skipWait(subject)
	}
	return value, err
}

// skipWait lists a wait. Its result is opaque, but can still name the object in later calls.
func (c cluster) skipWait(subject awaited) (*data.Opaque, error) {
	source := &standIn{preview: preview.Of(c.call.Context())}
	var found *core.Object
	e := &effect.Effect{Name: "wait", ReadOnly: true, Target: effect.Target{
		Kind: strings.Split(subject.Kind, ".")[0], Name: subject.Name,
		Namespace: cmp.Or(subject.Namespace, settingsOf(c.call).Namespace, c.client.Namespace()),
	}}
	e.Try = func(ctx context.Context) (preview.Trial, error) {
		trial := preview.Trial{State: preview.Assumed}
		trial.Detail = strings.TrimSpace(subject.selector + " until " + subject.until)
		if subject.Name != "" {
			var err error
			found, err = c.client.Get(ctx, subject.Ref) // a wait needs neither the object nor the right to get it
			if fault.Is(err, fault.NotFound) && subject.until != core.Gone {
				trial.Reason = "there is no such object now"
			}
		}
		if found != nil {
			e.Target.Kind, e.Target.Namespace = found.Kind, found.Namespace
		}
		return trial, c.requireWatch(ctx, subject.Ref)
	}
	err := c.block("", func(ctx context.Context) error {
		site := run.From(ctx).Site
		source.entry = preview.Entry{Action: e.Name, File: site.File, Line: site.Line}
		return effect.Do(ctx, e, nil)
	})
	result := newOpaque(c.call, source)
	if found != nil && subject.until != core.Gone {
		source.object, result.IsTrue = newObject(c.client, found), true
	}
	return result, err
}

func (c cluster) requireWatch(ctx context.Context, ref core.Ref) error {
	for _, verb := range []string{"list", "watch"} {
		allowed, err := c.client.CanI(ctx, verb, ref)
		switch {
		case fault.Is(err, fault.NotFound): // its kind may come with an earlier change
		case err != nil:
			return err
		case !allowed:
			return fault.New(fault.Forbidden, "this user may not %s %s", verb, strings.Trim(ref.Kind+"/"+ref.Name, "/")).
				WithHint("a wait needs the RBAC verbs list and watch")
		}
	}
	return nil
}

func (h host) k8sSkipWait(call *runtime.Call) (starlark.Value, error) {
	var until string
	ref, c, err := h.ref(call, "until", &until)
	if err != nil || !preview.Of(call.Context()).HasChanged() {
		return nil, err
	}
	result, err := c.skipWait(awaited{Ref: ref, until: until})
	result.IsTrue = true
	return result, err
}
