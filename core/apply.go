package core

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kstar-run/kstar/internal/fault"
)

// WriteOptions say how manifests are written.
type WriteOptions struct {
	// Namespace, if set, is that of every manifest. If empty, those that name none go to the client's.
	Namespace string
	// DryRun has the server check and answer, and store nothing.
	DryRun bool
	// Force lets [Client.Apply] take over the fields that others have set.
	Force bool
}

// Apply makes objects as their manifests in JSON say, by server-side apply as the manager "kstar".
// Several are all checked by a dry run before the first is written. If one fails even so, those that
// were written are returned beside the error, which is then never [KindUnavailable].
func (c *Client) Apply(ctx context.Context, manifests [][]byte, options WriteOptions) ([]*Object, error) {
	return (&batch{client: c, options: options, action: "apply", apply: true}).run(ctx, manifests)
}

// Create is as [Client.Apply], but an object that exists is a [KindConflict].
func (c *Client) Create(ctx context.Context, manifests [][]byte, options WriteOptions) ([]*Object, error) {
	return (&batch{client: c, options: options, action: "create"}).run(ctx, manifests)
}

type batch struct {
	client  *Client
	options WriteOptions
	action  string
	apply   bool
	items   []*unstructured.Unstructured
}

func (b *batch) run(ctx context.Context, manifests [][]byte) (objects []*Object, err error) {
	for i, manifest := range manifests {
		if err := b.add(manifest); err != nil {
			return nil, errorf(KindInvalid, "manifest %d: %w", i+1, err)
		}
	}
	if err := b.permit(ctx); err != nil {
		return nil, err
	}
	if len(b.items) > 1 && !b.options.DryRun {
		for i, item := range b.items {
			if _, err := b.write(ctx, item, true); err != nil && (!isKind(err, KindNotFound) || !b.isPreparedFor(i)) {
				return nil, about(item, err, "; nothing was written")
			}
		}
	}
	for i, item := range b.items {
		object, err := b.write(ctx, item, b.options.DryRun)
		// A kind is served a moment after its definition has been stored.
		for began := time.Now(); isKind(err, KindNotFound) && b.isPreparedFor(i) && !b.options.DryRun && time.Since(began) < b.client.timing.warmUp; {
			_ = sleep(ctx, b.client.timing.firstRetry) // or the write says that ctx has ended
			object, err = b.write(ctx, item, false)
		}
		switch {
		case err == nil:
			objects = append(objects, object)
		case b.options.DryRun && isKind(err, KindNotFound) && b.isPreparedFor(i):
			return nil, about(item, err, "").withHint("a dry run cannot check what needs a namespace or a kind from the same call")
		case i == 0 || b.options.DryRun:
			return nil, about(item, err, "")
		default:
			failure := about(item, err, fmt.Sprintf("; the %d before it were written", i))
			if failure.kind == KindUnavailable {
				failure.kind = KindLost
			}
			return objects, failure
		}
	}
	return objects, nil
}

// permit asks about all of the manifests before any is sent, even for a dry run.
func (b *batch) permit(ctx context.Context) error {
	if err := b.client.permitAction(b.action, b.options.DryRun); err != nil || len(b.client.options.AllowedNamespaces) == 0 {
		return err
	}
	for _, item := range b.items {
		l, err := b.locate(ctx, item)
		if err == nil {
			err = b.client.permitScope(l.resource, l.namespace, true)
		}
		if err != nil {
			return about(item, err, "; nothing was written")
		}
	}
	return nil
}

func about(item *unstructured.Unstructured, err error, outcome string) *Error {
	return errorf(fault.KindOf(err), "%s %s: %w%s", strings.ToLower(item.GetKind()), cmp.Or(item.GetName(), item.GetGenerateName()), err, outcome).
		withHint("%s", fault.HintOf(err))
}

func (b *batch) add(manifest []byte) error {
	item := &unstructured.Unstructured{}
	switch err := kjson.Unmarshal(manifest, &item.Object); {
	case err != nil || item.GetAPIVersion() == "" || item.GetKind() == "":
		return errorf(KindInvalid, "it needs an apiVersion and a kind")
	case item.GetName() == "" && (b.apply || item.GetGenerateName() == ""):
		return errorf(KindInvalid, "it needs a metadata.name, which is a string; only create takes a generateName")
	case !b.apply && item.GetResourceVersion() != "":
		return errorf(KindInvalid, "it has a resourceVersion, so it is an object that exists: take that and its uid out")
	case !anyOr(b.options.Namespace, item.GetNamespace()) && item.GetNamespace() != "":
		return errorf(KindInvalid, "it is for the namespace %q, and the call for %q", item.GetNamespace(), b.options.Namespace)
	}
	item.SetManagedFields(nil) // which the server refuses
	b.items = append(b.items, item)
	return nil
}

func anyOr(wanted, actual string) bool { return wanted == "" || wanted == actual }

// isPreparedFor reports whether an earlier manifest brings the namespace or the kind of one.
func (b *batch) isPreparedFor(index int) bool {
	item := b.items[index]
	return slices.ContainsFunc(b.items[:index], func(earlier *unstructured.Unstructured) bool {
		kind, _, _ := unstructured.NestedString(earlier.Object, "spec", "names", "kind")
		return earlier.GetKind() == "CustomResourceDefinition" && kind == item.GetKind() ||
			earlier.GetKind() == "Namespace" && earlier.GetName() == cmp.Or(item.GetNamespace(), b.options.Namespace, b.client.options.Namespace)
	})
}

func (b *batch) locate(ctx context.Context, item *unstructured.Unstructured) (located, error) {
	kind := item.GroupVersionKind()
	res, err := b.client.resolveKind(ctx, strings.Join([]string{kind.Kind, kind.Version, kind.Group}, "."))
	if err != nil {
		if isKind(err, KindNotFound) {
			err = errorf(KindNotFound, "the cluster has no kind %s in %s", kind.Kind, item.GetAPIVersion()).withHint("`kubectl api-resources` lists the kinds")
		}
		return located{}, err
	}
	return b.client.locateIn(res, Ref{Namespace: cmp.Or(item.GetNamespace(), b.options.Namespace), Name: item.GetName(), UID: item.GetUID()})
}

func (b *batch) write(ctx context.Context, item *unstructured.Unstructured, dryRun bool) (*Object, error) {
	l, err := b.locate(ctx, item)
	if err != nil {
		return nil, err
	}
	r := l.request()
	r.body, r.query, r.harmless = encode(item.Object), strictly(), dryRun
	if dryRun {
		r.query.Set("dryRun", metav1.DryRunAll)
	}
	if b.apply {
		r.method, r.patchType = http.MethodPatch, types.ApplyPatchType
		r.query.Set("force", fmt.Sprint(b.options.Force))
	} else {
		r.method, r.name, l.uid = http.MethodPost, "", ""
	}
	raw, err := b.client.write(ctx, b.action, l, r)
	if b.apply && isKind(err, KindConflict) && strings.Contains(err.Error(), "Apply failed") {
		return nil, errorf(KindConflict, "%w", err).withHint("take those fields out of the manifest, or take them over with force=True")
	} else if err != nil {
		return nil, err
	}
	return written(l.resource, raw)
}
