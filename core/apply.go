package core

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/changes"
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
//
// A field that an earlier Apply or Create has set, and that the manifest lacks, is removed. What
// [Client.Patch] and [Client.Scale] have set stays, unless the manifest has another value for it.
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
	items   []*manifest
}

func (b *batch) run(ctx context.Context, manifests [][]byte) (objects []*Object, err error) {
	for i, raw := range manifests {
		if err := b.add(raw); err != nil {
			return nil, errorf(KindInvalid, "manifest %d: %w", i+1, err)
		}
	}
	if err := b.permit(ctx); err != nil {
		return nil, err
	}
	if len(b.items) > 1 && !b.options.DryRun {
		for i, item := range b.items {
			if _, err := b.write(ctx, item, true); err != nil && !b.mayNeedEarlier(ctx, i, err) {
				return nil, about(item, err, "; nothing was written")
			}
		}
	}
	ctx, written := changes.Track(ctx)
	for i, item := range b.items {
		object, err := b.write(ctx, item, b.options.DryRun)
		// A kind is served, and admission sees a new object, a moment after that has been stored.
		for began := time.Now(); !b.options.DryRun && b.mayNeedEarlier(ctx, i, err) && time.Since(began) < b.client.timing.warmUp; {
			_ = sleep(ctx, b.client.timing.firstRetry) // or the write says that ctx has ended
			object, err = b.write(ctx, item, false)
		}
		switch {
		case err == nil:
			objects = append(objects, object)
		case b.options.DryRun && b.mayNeedEarlier(ctx, i, err):
			return nil, about(item, err, "").withHint("a dry run cannot check what needs a namespace, a kind or another object from the same call")
		case i == 0 || b.options.DryRun:
			return nil, about(item, err, "")
		default:
			failure := about(item, err, fmt.Sprintf("; the %d before it were written", i))
			failure.kind = written.Kind(failure)
			return objects, failure
		}
	}
	return objects, nil
}

// permit asks about all of the manifests before any is sent, even for a dry run.
func (b *batch) permit(ctx context.Context) error {
	if err := b.client.permitAction(ctx, b.action, b.options.DryRun); err != nil || len(b.client.options.AllowedNamespaces) == 0 {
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

func about(item *manifest, err error, outcome string) *Error {
	return errorf(fault.KindOf(err), "%s %s: %w%s", strings.ToLower(item.GetKind()), cmp.Or(item.GetName(), item.GetGenerateName()), err, outcome).
		withHint("%s", fault.HintOf(err))
}

func (b *batch) add(raw []byte) error {
	item, err := parseManifest(raw, b.apply)
	switch {
	case err != nil:
		return err
	case item.GetName() == "" && (b.apply || item.GetGenerateName() == ""):
		return errorf(KindInvalid, "it needs a metadata.name, which is a string; only create takes a generateName")
	case !b.apply && item.GetResourceVersion() != "":
		return errorf(KindInvalid, "it has a resourceVersion, so it is an object that exists: take that and its uid out")
	case !anyOr(b.options.Namespace, item.GetNamespace()) && item.GetNamespace() != "":
		return errorf(KindInvalid, "it is for the namespace %q, and the call for %q", item.GetNamespace(), b.options.Namespace)
	}
	b.items = append(b.items, item)
	return nil
}

func anyOr(wanted, actual string) bool { return wanted == "" || wanted == actual }

func (b *batch) locate(ctx context.Context, item *manifest) (located, error) {
	kind := item.GroupVersionKind()
	res, err := b.client.resolveKind(ctx, strings.Join([]string{kind.Kind, kind.Version, kind.Group}, "."))
	if err != nil {
		if isKind(err, KindNotFound) {
			err = errorf(KindNotFound, "the cluster has no kind %s in %s", kind.Kind, item.GetAPIVersion()).withHint("`kubectl api-resources` lists the kinds")
		}
		return located{}, err
	}
	return b.client.locateIn(ctx, res, Ref{Namespace: cmp.Or(item.GetNamespace(), b.options.Namespace), Name: item.GetName(), UID: item.GetUID()})
}

func (b *batch) write(ctx context.Context, item *manifest, dryRun bool) (*Object, error) {
	l, err := b.locate(ctx, item)
	if err != nil {
		return nil, err
	}
	var raw []byte
	if b.apply {
		raw, err = (&application{client: b.client, target: l, manifest: item, force: b.options.Force}).run(ctx, dryRun)
	} else {
		l.uid = ""
		raw, err = b.client.write(ctx, b.action, l, creation(l, item, dryRun))
	}
	if err != nil {
		return nil, err
	}
	object, err := written(l.resource, raw)
	if err == nil && dryRun == b.options.DryRun && reportedBy(object).Metadata.DeletionTimestamp != nil {
		b.client.options.Logger.WarnContext(ctx, fmt.Sprintf("%s is being deleted, and what was applied will go with it", l))
	}
	return object, err
}

func creation(l located, item *manifest, dryRun bool) request {
	r := manifestRequest(l, item, dryRun)
	r.method, r.name = http.MethodPost, ""
	r.query.Set("fieldManager", createManager)
	return r
}

func manifestRequest(l located, item *manifest, dryRun bool) request {
	r := l.request()
	r.body, r.query, r.harmless = item.encode(), strictly(), dryRun
	if dryRun {
		r.query.Set("dryRun", metav1.DryRunAll)
	}
	return r
}
