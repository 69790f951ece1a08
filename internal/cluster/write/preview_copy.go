package write

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"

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
func tryOnCopy(
	ctx context.Context, c *discovery.Client, p *api.Previewed, l api.Location, r api.Request,
) ([]byte, error) {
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
	case r.Method != http.MethodPatch && len(current.Metadata().Finalizers) > 0:
		return current.JSON, nil
	case r.Method != http.MethodPatch:
		return api.Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{Kind: "Status"}, Details: &metav1.StatusDetails{UID: cmp.Or(current.UID, "new")},
		}), nil
	}
	after, err := workOut(l, current, r)
	if err != nil {
		return nil, err
	}
	if current == nil {
		admitted, err := admit(ctx, c, p, after, r)
		return api.Encode(admitted.Object), err
	}
	return follow(ctx, c, p, after, r)
}

// follow returns the state that comes after the preview's copy. The server takes the step from its own object, or from
// none, so what it keeps from one state to the next is put right here.
func follow(
	ctx context.Context, c *discovery.Client, p *api.Previewed, after *manifest, r api.Request,
) ([]byte, error) {
	before, err := decodeAnswer(p.Location, p.Latest.JSON)
	if err != nil {
		return nil, err
	}
	if version := after.GetResourceVersion(); version != "" && version != before.GetResourceVersion() {
		return nil, api.Refused(http.StatusConflict, apierrors.NewConflict(p.Resource.GroupResource(), p.Name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again")))
	}
	if r.Subresource == "status" {
		before.Object["status"] = after.Object["status"]
		return api.Encode(before.Object), nil
	}
	admitted := after
	if r.Subresource == "" { // any other would drop the earlier changes
		admitted, err = admit(ctx, c, p, after, r)
		if err != nil {
			return nil, err
		}
	}
	if status, isThere := before.Object["status"]; isThere && reflect.DeepEqual(status, after.Object["status"]) {
		admitted.Object["status"] = status
	}
	admitted.SetUID(before.GetUID())
	admitted.SetResourceVersion(before.GetResourceVersion())
	admitted.SetCreationTimestamp(before.GetCreationTimestamp())
	admitted.SetGeneration(nextGeneration(before, admitted))
	return api.Encode(admitted.Object), nil
}

// nextGeneration counts a change of anything but the metadata and the status. A Deployment counts its annotations too.
func nextGeneration(before, after *manifest) int64 {
	counted := func(m *manifest) map[string]any {
		fields := maps.Clone(m.Object)
		fields["metadata"], fields["status"] = nil, nil
		if m.GetAPIVersion() == "apps/v1" && m.GetKind() == "Deployment" {
			fields["metadata"] = m.GetAnnotations()
		}
		return fields
	}
	if before.GetGeneration() == 0 || reflect.DeepEqual(counted(before), counted(after)) {
		return before.GetGeneration()
	}
	return before.GetGeneration() + 1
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
	var after *manifest
	if err == nil {
		after, err = decodeAnswer(l, raw)
	}
	if err != nil {
		err = fault.New(fault.Invalid, "it does not fit %s as the earlier changes leave it: %w", l, err)
		return nil, withoutEcho(l, err)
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
