package write

import (
	"context"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
)

// The server cannot try a write on an object as a preview has left it. So that write is worked out here, on the
// preview's copy. The server is then asked about the result as a whole, which gives it its defaults.

// isStored reports whether the preview's copy is a later state of an object that the server has.
func isStored(p *api.Previewed) bool {
	return p.Stored != nil && p.Latest != nil && p.Stored.UID == p.Latest.UID
}

// tryOnCopy takes the place of the server for a dry run. p has been deleted, or has a Latest.
func tryOnCopy(ctx context.Context, c *discovery.Client, p *api.Previewed, l api.Location, r api.Request) ([]byte, error) {
	if err := c.Require(ctx, api.Location{Resource: l.Resource, Namespace: l.Namespace, Name: r.Name},
		r.Subresource, r.Verb()); err != nil {
		return nil, err
	}
	creates := r.Method == http.MethodPost && r.Subresource == ""
	current := p.Latest
	switch {
	case p.IsDeleted && !creates && r.PatchType != types.ApplyPatchType:
		return nil, p.Missing()
	case p.IsDeleted:
		current = nil
	case creates:
		return nil, api.Refused(http.StatusConflict, apierrors.NewAlreadyExists(l.Resource.GroupResource(), l.Name))
	case !l.Admits(current.UID):
		return nil, confirmPresent(ctx, c, l)
	case r.Method != http.MethodPatch && isStored(p): // a deletion or an eviction
		return sendToServer(ctx, c, l, r)
	case r.Method != http.MethodPatch:
		return current.JSON, nil
	}
	after, err := workOut(l, current, r)
	if err != nil {
		return nil, err
	}
	return admit(ctx, c, p, after, r)
}

// workOut returns what a creation, an apply or a patch makes of an object, which may be nil.
func workOut(l api.Location, current *api.Object, r api.Request) (*manifest, error) {
	var raw []byte
	var err error
	switch {
	case current == nil:
		raw = r.Body
	case r.PatchType == types.ApplyPatchType:
		raw, err = applyTo(current, r)
	case r.PatchType == types.MergePatchType:
		raw, err = jsonpatch.MergePatch(current.JSON, r.Body)
	case r.PatchType == types.JSONPatchType:
		var operations jsonpatch.Patch
		operations, err = jsonpatch.DecodePatch(r.Body)
		if err == nil {
			raw, err = operations.Apply(current.JSON)
		}
	default:
		raw, err = patchStrategically(l, current, r.Body)
	}
	after := &manifest{}
	if err == nil {
		err = (&api.Object{Kind: l.Resource.Kind, Name: l.Name, JSON: raw}).Decode(&after.Object)
	}
	if err != nil {
		return nil, withoutEcho(l, fault.New(fault.Invalid, "it does not fit %s as the earlier changes leave it: %w", l, err))
	}
	after.SetNamespace(l.Namespace)
	return after, nil
}

func patchStrategically(l api.Location, current *api.Object, patch []byte) ([]byte, error) {
	typed, err := scheme.Scheme.New(l.Resource.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(current.JSON, patch, typed)
}

// applyTo removes what the applier has dropped, and merges the rest. It looks for no conflicts.
func applyTo(current *api.Object, r api.Request) ([]byte, error) {
	m, err := parseManifest(r.Body, true)
	if err != nil {
		return nil, err
	}
	o, err := newOwnership(current, current.Metadata().ManagedFields, m, r.Query.Get("fieldManager"))
	if err != nil {
		return nil, err
	}
	for path := range o.removedWith(o.applier, o.others).All() {
		removeAt(o.live, path)
	}
	return api.Encode(merged(o.live, m.Object, o.owned)), nil
}

// admit returns a state that has been worked out as the server would store it, or else as it is.
func admit(ctx context.Context, c *discovery.Client, p *api.Previewed, after *manifest, r api.Request) ([]byte, error) {
	l := api.Location{Resource: p.Resource, Namespace: p.Namespace, Name: p.Name}
	whole, err := requestFor(l, p, after, r)
	if err != nil {
		return nil, err
	}
	raw, err := sendToServer(ctx, c, l, whole)
	if apierrors.IsAlreadyExists(err) || fault.Is(err, fault.NotFound) || err != nil && api.IsRBACRefusal(err) {
		return api.Encode(after.Object), nil // which say nothing of the write itself
	}
	if err != nil || p.IsDeleted {
		return raw, err
	}
	admitted := &manifest{}
	if err := (&api.Object{Kind: l.Resource.Kind, Name: l.Name, JSON: raw}).Decode(&admitted.Object); err != nil {
		return nil, err
	}
	admitted.SetUID(after.GetUID())
	admitted.SetManagedFields(after.GetManagedFields())
	return api.Encode(admitted.Object), nil
}

// requestFor returns the dry run that takes the server's object to a later state in one step.
func requestFor(l api.Location, p *api.Previewed, after *manifest, r api.Request) (api.Request, error) {
	if p.IsDeleted || !isStored(p) {
		fresh := &manifest{}
		fresh.Object = unversioned(after.Object)
		fresh.SetUID("")
		fresh.SetCreationTimestamp(metav1.Time{})
		return creation(l, fresh, true), nil
	}
	var stored map[string]any
	if err := p.Stored.Decode(&stored); err != nil {
		return api.Request{}, err
	}
	patch, err := jsonpatch.CreateMergePatch(api.Encode(unversioned(stored)), api.Encode(unversioned(after.Object)))
	return mergePatch(l, r.Subresource, patch).AsDryRun(), err
}
