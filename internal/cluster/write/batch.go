package write

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/caller"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// Options say how manifests are written. Package core documents them.
type Options struct {
	Namespace     string
	DryRun, Force bool
	TakeOver      bool
	Manager       string
}

func (o Options) check(ctx context.Context) error {
	if o.TakeOver && o.Manager != "" {
		return fault.New(fault.Invalid, "%s is for a whole object, and %s for a part: give one of them",
			caller.Words{Go: "TakeOver", Script: "take_over"}.For(ctx),
			caller.Words{Go: "Manager", Script: "manager"}.For(ctx))
	}
	if slices.Contains([]string{api.FieldManager, createManager, undoManager}, o.Manager) {
		return fault.New(fault.Invalid, "the manager %q is kstar's own: give the part a name of its own", o.Manager)
	}
	return nil
}

// Apply makes objects as their manifests say, by server-side apply. Several are all checked by a dry run
// before the first is written. If one fails even so, those that were written are returned beside the error.
func Apply(ctx context.Context, c *discovery.Client, manifests [][]byte, options Options) ([]*api.Object, error) {
	return (&batch{client: c, options: options, action: "apply", apply: true}).run(ctx, manifests)
}

// Create is as [Apply], but an object that exists is a [fault.Conflict].
func Create(ctx context.Context, c *discovery.Client, manifests [][]byte, options Options) ([]*api.Object, error) {
	return (&batch{client: c, options: options, action: "create"}).run(ctx, manifests)
}

// A batch is the manifests of one call.
type batch struct {
	client  *discovery.Client
	options Options
	action  string
	apply   bool
	items   []*manifest
}

func (b *batch) run(ctx context.Context, manifests [][]byte) (objects []*api.Object, err error) {
	if err := b.options.check(ctx); err != nil {
		return nil, err
	}
	for i, raw := range manifests {
		if err := b.add(raw); err != nil {
			return nil, fault.New(fault.Invalid, "manifest %d: %w", i+1, err)
		}
	}
	if err := b.permit(ctx); err != nil {
		return nil, err
	}
	if b.options.DryRun {
		return b.tryAll(ctx, "")
	}
	if len(b.items) > 1 {
		if _, err := b.tryAll(ctx, "; nothing was written"); err != nil {
			return nil, err
		}
	}
	ctx, written := run.TrackChanges(ctx)
	for i, item := range b.items {
		object, err := b.write(ctx, item, false)
		// A kind is served, and admission sees a new object, a moment after that has been stored.
		deadline := time.Now().Add(b.client.Timing.WarmUp)
		for b.mayNeedEarlier(ctx, i, err) && time.Now().Before(deadline) {
			_ = clock.Sleep(ctx, b.client.Timing.FirstRetry) // or the write says that ctx has ended
			object, err = b.write(ctx, item, false)
		}
		switch {
		case err == nil:
			objects = append(objects, object)
		case i == 0:
			return nil, about(item, err, "")
		default:
			failure := about(item, err, fmt.Sprintf("; the %d before it were written", i))
			return objects, failure.WithKind(written.Kind(failure))
		}
	}
	return objects, nil
}

// permit asks about all of the manifests before any is sent, even for a dry run.
func (b *batch) permit(ctx context.Context) error {
	var refusal error
	for _, item := range b.items {
		refusal = cmp.Or(refusal, permit(ctx, b.client, b.action, b.named(ctx, item), b.options.DryRun))
	}
	if refusal != nil || !b.client.Policy.IsConfined() {
		return refusal
	}
	for _, item := range b.items { // only discovery knows whether a kind has namespaces
		l, err := b.locate(ctx, item)
		if err == nil {
			err = permit(ctx, b.client, b.action, l.Target(), b.options.DryRun)
		}
		if err != nil {
			return about(item, err, "; nothing was written")
		}
	}
	return nil
}

// named returns the target of a manifest, as far as that is known without a request.
func (b *batch) named(ctx context.Context, item *manifest) effect.Target {
	target := b.client.Named(ctx, api.Ref{Namespace: cmp.Or(item.GetNamespace(), b.options.Namespace)})
	target.APIVersion, target.Kind, target.Name = item.GetAPIVersion(), item.GetKind(), item.GetName()
	return target
}

func about(item *manifest, err error, outcome string) *fault.Error {
	return fault.Wrap(err, "%s: %w%s", item, err, outcome)
}

func (b *batch) add(raw []byte) error {
	item, err := parseManifest(raw, b.apply)
	switch {
	case err != nil:
		return err
	case item.GetName() == "" && (b.apply || item.GetGenerateName() == ""):
		return fault.New(fault.Invalid, "it needs a metadata.name, which is a string; only create takes a generateName")
	case !anyOr(b.options.Namespace, item.GetNamespace()) && item.GetNamespace() != "":
		return fault.New(fault.Invalid, "it is for the namespace %q, and the call for %q",
			item.GetNamespace(), b.options.Namespace)
	}
	b.items = append(b.items, item)
	return nil
}

func anyOr(wanted, actual string) bool { return wanted == "" || wanted == actual }

func (b *batch) locate(ctx context.Context, item *manifest) (api.Location, error) {
	kind := item.GroupVersionKind()
	res, err := b.client.ResolveKind(ctx, strings.Join([]string{kind.Kind, kind.Version, kind.Group}, "."))
	if fault.Is(err, fault.NotFound) {
		previewed := previewedManifests(ctx, b.client)
		if slices.ContainsFunc(previewed, func(m *manifest) bool { return m.defines(item) }) {
			return b.locateByDefinition(ctx, item, previewed)
		}
		err = fault.New(fault.NotFound, "the cluster has no kind %s in %s", kind.Kind, item.GetAPIVersion()).
			WithHint("`kubectl api-resources` lists the kinds")
	}
	if err != nil {
		return api.Location{}, err
	}
	namespace := cmp.Or(item.GetNamespace(), b.options.Namespace)
	return b.client.LocateIn(ctx, res, api.Ref{Namespace: namespace, Name: item.GetName(), UID: item.GetUID()})
}

func (b *batch) write(ctx context.Context, item *manifest, dryRun bool) (*api.Object, error) {
	l, err := b.locate(ctx, item)
	if err != nil {
		return nil, err
	}
	var raw []byte
	if b.apply {
		a := &application{client: b.client, target: l, manifest: item, options: b.options, siblings: b.items}
		raw, err = a.run(ctx, dryRun)
		if b.options.DryRun {
			item.current, item.readErr = a.current, a.readErr
		}
		if err == nil && dryRun == b.options.DryRun && !item.warned {
			a.noteRescaling(raw)
			for _, warning := range a.warnings {
				item.warned = true
				b.client.Warn(ctx, "%s", warning)
			}
		}
	} else {
		raw, err = perform(ctx, b.client, b.action, l, creation(l, item, dryRun))
	}
	if err != nil {
		return nil, err
	}
	object, err := written(l.Resource, raw)
	if err == nil && dryRun == b.options.DryRun && object.Metadata().DeletionTimestamp != nil {
		b.client.Warn(ctx, "%s is being deleted, and what was applied will go with it", l)
	}
	return object, err
}

func creation(l api.Location, item *manifest, dryRun bool) api.Request {
	r := manifestRequest(l, item, dryRun)
	r.Method, r.Name = http.MethodPost, ""
	r.Query.Set("fieldManager", createManager)
	return r
}

func manifestRequest(l api.Location, item *manifest, dryRun bool) api.Request {
	r := l.Request()
	r.Body, r.Query = item.encode(), api.StrictQuery()
	if dryRun {
		return r.AsDryRun()
	}
	return r
}
