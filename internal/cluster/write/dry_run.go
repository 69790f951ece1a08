package write

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// tryAll is the dry run of the batch. It returns each object as the server would store it, or as its manifest has it
// if the server cannot say before an earlier one is stored. outcome ends the message of a refusal.
func (b *batch) tryAll(ctx context.Context, outcome string) (objects []*api.Object, _ error) {
	for i, item := range b.items {
		object, err := b.write(ctx, item, true)
		if b.mayNeedEarlier(ctx, i, err) {
			object, err = b.tryPartly(ctx, i, err)
		}
		if err != nil && !b.options.DryRun {
			refused := &effect.Effect{Name: b.action, Policy: b.client.Policy, Target: b.named(ctx, item)}
			err = effect.ListRefusal(ctx, refused, err)
		}
		if err != nil {
			return nil, about(item, err, outcome)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// tryPartly checks what it can of a manifest that the server has refused for lack of an earlier one. If the caller
// has asked for the dry run, it says what is left.
func (b *batch) tryPartly(ctx context.Context, index int, refusal error) (*api.Object, error) {
	item := b.items[index]
	l, unlocated := b.locate(ctx, item)
	unchecked := "could not check " + item.String()
	earlier := b.before(ctx, index)
	isRedefined := slices.ContainsFunc(earlier, func(m *manifest) bool { return m.defines(item) && !m.unchanged })
	var err error
	if unlocated != nil {
		l, err = b.locateByDefinition(ctx, item, earlier)
	} else if !isRedefined && !fault.Is(refusal, fault.Invalid) { // or any namespace would refuse it for that reason
		var admitted *manifest
		admitted, err = tryElsewhere(ctx, b.client, l, item)
		if admitted != nil {
			unchecked = "has checked the fields of " + item.String() + ", but not its admission to its namespace"
		}
	}
	if err != nil {
		return nil, err
	}
	if b.options.DryRun {
		b.client.Warn(ctx, "the dry run %s, as it needs an earlier manifest: %v", unchecked, refusal)
	}
	given := item.DeepCopy()
	given.SetNamespace(l.Namespace)
	return api.NewObject(l.Resource, api.Encode(given.Object))
}

// locateByDefinition goes by an earlier manifest that defines the kind. Without one, it goes by the manifest alone.
func (b *batch) locateByDefinition(ctx context.Context, item *manifest, others []*manifest) (api.Location, error) {
	kind := item.GroupVersionKind()
	res := kinds.Resource{GroupVersionResource: kind.GroupVersion().WithResource(""), Kind: kind.Kind, Namespaced: true}
	for _, earlier := range others {
		if !earlier.defines(item) {
			continue
		}
		scope, _, _ := unstructured.NestedString(earlier.Object, "spec", "scope")
		versions, _, _ := unstructured.NestedSlice(earlier.Object, "spec", "versions")
		res.Namespaced = scope != "Cluster"
		res.Resource, _, _ = unstructured.NestedString(earlier.Object, "spec", "names", "plural")
		if !slices.ContainsFunc(versions, func(entry any) bool {
			version, _ := entry.(map[string]any)
			return version["name"] == kind.Version && version["served"] == true
		}) {
			return api.Location{}, fault.New(fault.Invalid, "%s does not serve the version %s", earlier, kind.Version)
		}
	}
	ref := api.Ref{Namespace: cmp.Or(item.GetNamespace(), b.options.Namespace), Name: item.GetName()}
	return b.client.LocateIn(ctx, res, ref)
}

// tryElsewhere has the server validate a manifest in the client's own namespace, and returns it with its defaults if
// it is valid. Whatever else the server says there is about that namespace, and so proves nothing.
func tryElsewhere(ctx context.Context, c *discovery.Client, l api.Location, item *manifest) (*manifest, error) {
	elsewhere := l
	elsewhere.Namespace = c.Scope(ctx, l.Resource, "")
	if elsewhere.Namespace == l.Namespace { // it is among what the manifests make
		elsewhere.Namespace = metav1.NamespaceDefault
	}
	if !l.Resource.Namespaced || elsewhere.Namespace == l.Namespace {
		return nil, nil
	}
	moved := &manifest{Unstructured: *item.DeepCopy()}
	moved.SetNamespace(elsewhere.Namespace)
	moved.SetResourceVersion("")
	elsewhere.UID = ""
	admitted, err := tryRequest(ctx, c, elsewhere, creation(elsewhere, moved, true))
	switch {
	case fault.Is(err, fault.Invalid) && !strings.Contains(err.Error(), "denied") || ctx.Err() != nil:
		return nil, err
	case apierrors.IsAlreadyExists(err):
		admitted = cmp.Or(tryUnderAnotherName(ctx, c, elsewhere, moved), moved)
	case err != nil:
		return nil, nil //nolint:nilerr // it proves nothing
	}
	admitted.SetNamespace(l.Namespace)
	return admitted, nil
}
