package write

import (
	"context"
	"net/http"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// dryRun returns the object as the apply would leave it after the handover h, which may be nil.
func (a *application) dryRun(ctx context.Context, h *handover, force bool) ([]byte, error) {
	if h == nil {
		return a.send(ctx, true, force)
	}
	patch, err := a.asPatch(ctx, h, force)
	if err != nil {
		return nil, err
	}
	return a.tryPatch(ctx, patch)
}

// asPatch returns a merge patch that does to the object what the apply would after a handover.
//
// A dry run cannot hand fields over, so it keeps some that the real apply would remove. They are removed here. If what
// it keeps contradicts the manifest, as two ports of one name do, the server refuses the dry run, and the manifest is
// merged here too. By then the server has looked for conflicts.
func (a *application) asPatch(ctx context.Context, h *handover, force bool) ([]byte, error) {
	raw, err := a.send(ctx, true, force)
	isContradicted := isRefusal(err) && !apierrors.IsInternalError(err) // which is for a manifest that fits no schema
	if err != nil && !isContradicted {
		return nil, err
	}
	// Nor is the answer of use if a Service's new ports have been given node ports for a type that is to go.
	isUseless := isContradicted || a.manifest.is(kinds.Services) && h.removed.Has(typePath)
	if isUseless {
		raw = a.current.JSON
	}
	after, err := a.decode(raw)
	if err != nil {
		return nil, err
	}
	for path := range h.removed.All() {
		removeAt(after, path)
	}
	if isUseless || h.withContent { // for which the answer has a null
		merged(after, a.manifest.DeepCopy().Object, a.ownership.owned)
	}
	return jsonpatch.CreateMergePatch(api.Encode(unversioned(a.ownership.live)), api.Encode(unversioned(after)))
}

// tryPatch is the dry run of a merge patch.
func (a *application) tryPatch(ctx context.Context, patch []byte) ([]byte, error) {
	return send(ctx, a.client, a.target, mergePatch(a.target, "", patch).AsDryRun())
}

func mergePatch(l api.Location, subresource string, patch []byte) api.Request {
	r := l.Request()
	r.Subresource = subresource
	r.Method, r.PatchType, r.Query, r.Body = http.MethodPatch, types.MergePatchType, api.StrictQuery(), patch
	return r
}

// isRefusal reports whether the server's validation or admission has refused an object.
func isRefusal(err error) bool { return fault.Is(err, fault.Invalid, fault.Forbidden) }

func (a *application) decode(answer []byte) (fields map[string]any, _ error) {
	object, err := api.NewObject(a.target.Resource, answer)
	if err != nil {
		return nil, err
	}
	return fields, object.Decode(&fields)
}

// unversioned returns a copy of an object without what changes whoever writes it.
func unversioned(fields map[string]any) map[string]any {
	object := (&unstructured.Unstructured{Object: fields}).DeepCopy()
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	return object.Object
}

// leavesAsItIs reports whether the answer to a dry run is the object as it is now, whatever its status.
func (a *application) leavesAsItIs(answer []byte) bool {
	after, err := a.decode(answer)
	if err != nil || a.ownership == nil {
		return false
	}
	before, after := unversioned(a.ownership.live), unversioned(after)
	delete(before, "status")
	delete(after, "status")
	return reflect.DeepEqual(before, after)
}
