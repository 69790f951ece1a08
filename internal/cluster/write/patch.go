package write

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
)

// PatchOptions describe a change to an object. Package core documents them.
type PatchOptions struct {
	Patch             []byte
	Type, Subresource string
	DryRun            bool
}

// Patch changes an object, and returns it as it then is.
func Patch(ctx context.Context, c *discovery.Client, ref api.Ref, options PatchOptions) (*api.Object, error) {
	l, err := locate(ctx, c, "patch", ref, options.DryRun)
	if err != nil {
		return nil, err
	}
	if options.Subresource != "" && options.Subresource != "status" && options.Subresource != "resize" {
		return nil, fault.New(fault.Invalid, "subresource: got %q, want status or resize", options.Subresource)
	}
	if l.UID != "" && options.Subresource != "" { // the status of a custom resource ignores the UID in a patch
		if err := confirmPresent(ctx, c, l); err != nil {
			return nil, err
		}
	}
	raw, err := patch(ctx, c, "patch", l, options)
	if err != nil {
		return nil, err
	}
	object, err := written(l.Resource, raw)
	if err == nil && !l.Admits(object.UID) {
		return nil, fault.New(fault.Failed, "%s was replaced just now, and the patch has changed its successor", l)
	}
	return object, err
}

func patch(
	ctx context.Context, c *discovery.Client, action string, l api.Location, options PatchOptions,
) ([]byte, error) {
	r := l.Request()
	r.Method, r.Subresource, r.Query = http.MethodPatch, options.Subresource, api.StrictQuery()
	if options.DryRun {
		r = r.AsDryRun()
	}
	fallback := "merge"
	if scheme.Scheme.Recognizes(l.Resource.GroupVersionKind()) {
		fallback = "strategic"
	}
	r.PatchType = map[string]types.PatchType{
		"strategic": types.StrategicMergePatchType, "merge": types.MergePatchType, "json": types.JSONPatchType,
	}[cmp.Or(options.Type, fallback)]
	if r.PatchType == "" {
		return nil, fault.New(fault.Invalid, "type: got %q, want strategic, merge or json", options.Type)
	}
	err := checkUTF8(options.Patch)
	if err != nil {
		return nil, fault.New(fault.Invalid, "the patch: %w", err)
	}
	r.Body, err = pinned(options, l.UID)
	if err != nil {
		return nil, err
	}
	if replacesTemplate(options.Patch) {
		r.Query.Set("fieldManager", undoManager)
	}
	return perform(ctx, c, action, l, r)
}

// replacesTemplate reports whether a patch puts a whole pod template in place of a workload's, as an undo does.
// That is a JSON patch for a Deployment, and the strategic patch of a ControllerRevision for the others.
func replacesTemplate(patch []byte) bool {
	type operation struct{ Op, Path string }
	var operations []operation
	var strategic struct {
		Spec struct{ Template map[string]any }
	}
	_ = json.Unmarshal(patch, &operations) // a patch has at most one of the two shapes
	_ = json.Unmarshal(patch, &strategic)
	return slices.Contains(operations, operation{Op: "replace", Path: "/spec/template"}) ||
		strategic.Spec.Template["$patch"] == "replace"
}

// pinned returns a patch that fails unless the object has uid, if that is set.
func pinned(options PatchOptions, uid types.UID) ([]byte, error) {
	if options.Type == "json" {
		return pinnedOperations(options, uid)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(options.Patch, &fields) != nil || fields == nil {
		return nil, fault.New(fault.Invalid, "a patch is a dict").WithHint(`a list of operations needs type="json"`)
	}
	if err := checkKept(options.Subresource, slices.Collect(maps.Keys(fields))); err != nil || uid == "" {
		return options.Patch, err
	}
	metadata := map[string]json.RawMessage{}
	if fields["metadata"] != nil && (json.Unmarshal(fields["metadata"], &metadata) != nil || metadata == nil) {
		return nil, fault.New(fault.Invalid, "the patch's metadata is not a dict")
	}
	metadata["uid"] = api.Encode(uid)
	fields["metadata"] = api.Encode(metadata)
	return api.Encode(fields), nil
}

func pinnedOperations(options PatchOptions, uid types.UID) ([]byte, error) {
	var operations []map[string]any
	if kjson.UnmarshalCaseSensitivePreserveInts(options.Patch, &operations) != nil || operations == nil {
		return nil, fault.New(fault.Invalid, "a json patch is a list of operations")
	}
	var touched []string
	for _, operation := range operations {
		if path, _ := operation["path"].(string); operation["op"] != "test" {
			top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
			touched = append(touched, top)
		}
	}
	if uid != "" { // a test would fail with a 422 or a 500, by the server's version
		operations = append(operations, map[string]any{"op": "replace", "path": "/metadata/uid", "value": uid})
	}
	return api.Encode(operations), checkKept(options.Subresource, touched)
}

// checkKept refuses a patch of top-level fields that the API would drop without a word.
func checkKept(subresource string, touched []string) error {
	switch {
	case subresource == "" && slices.Contains(touched, "status"):
		return fault.New(fault.Invalid, "the patch has a status, which the API would drop").
			WithHint(`pass subresource="status"`)
	case subresource == "status" && slices.Contains(touched, "spec"):
		return fault.New(fault.Invalid, "a patch of the status has a spec, which the API would drop")
	}
	return nil
}

// Scale sets how many replicas a workload is to have. It does not wait for them.
func Scale(ctx context.Context, c *discovery.Client, ref api.Ref, replicas int) error {
	if replicas < 0 {
		return fault.New(fault.Invalid, "replicas: got %d, want 0 or more", replicas)
	}
	l, err := locate(ctx, c, "scale", ref, false)
	if err != nil {
		return err
	}
	body := api.Encode(map[string]any{"spec": map[string]any{"replicas": replicas}})
	_, err = patch(ctx, c, "scale", l, PatchOptions{Patch: body, Type: "merge", Subresource: "scale"})
	if fault.Is(err, fault.NotFound) && apierrors.IsNotFound(err) {
		if _, missing := c.GetObject(ctx, l); missing == nil {
			return fault.New(fault.Invalid, "a %s cannot be scaled", l.Resource.Kind)
		}
	}
	return err
}
