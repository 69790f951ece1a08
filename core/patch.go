package core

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
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// PatchOptions describe a change to an object.
type PatchOptions struct {
	// Patch is JSON.
	Patch []byte
	// Type is "strategic", "merge" or "json". Empty means strategic for a built-in kind, and merge for any other.
	Type string
	// Subresource is such as "status", or empty.
	Subresource string
}

// Patch changes an object, and returns it as it then is.
func (c *Client) Patch(ctx context.Context, ref Ref, options PatchOptions) (*Object, error) {
	l, err := c.locateToChange(ctx, "patch", ref)
	if err != nil {
		return nil, err
	}
	if options.Subresource != "" && options.Subresource != "status" && options.Subresource != "resize" {
		return nil, errorf(KindInvalid, "subresource: got %q, want status or resize", options.Subresource)
	}
	if l.uid != "" && options.Subresource != "" { // the status of a custom resource ignores the UID in a patch
		if err := c.confirmPresent(ctx, l); err != nil {
			return nil, err
		}
	}
	raw, err := c.patch(ctx, "patch", l, options)
	if err != nil {
		return nil, err
	}
	object, err := written(l.resource, raw)
	if err == nil && !anyOr(string(l.uid), string(object.UID)) {
		return nil, errorf(KindFailed, "%s was replaced just now, and the patch has changed its successor", l)
	}
	return object, err
}

func written(res resource, raw []byte) (*Object, error) {
	object, err := newObject(res, raw)
	if err != nil {
		return nil, errorf(KindLost, "the write was sent and may have happened: %w", err)
	}
	return object, nil
}

func (c *Client) patch(ctx context.Context, action string, l located, options PatchOptions) ([]byte, error) {
	r := l.request()
	r.method, r.subresource, r.query = http.MethodPatch, options.Subresource, strictly()
	fallback := "merge"
	if scheme.Scheme.Recognizes(l.resource.GroupVersion().WithKind(l.resource.kind)) {
		fallback = "strategic"
	}
	r.patchType = map[string]types.PatchType{
		"strategic": types.StrategicMergePatchType, "merge": types.MergePatchType, "json": types.JSONPatchType,
	}[cmp.Or(options.Type, fallback)]
	if r.patchType == "" {
		return nil, errorf(KindInvalid, "type: got %q, want strategic, merge or json", options.Type)
	}
	err := checkUTF8(options.Patch)
	if err != nil {
		return nil, errorf(KindInvalid, "the patch: %w", err)
	}
	if r.body, err = pinned(options, l.uid); err != nil {
		return nil, err
	}
	return c.write(ctx, action, l, r)
}

// pinned returns a patch that fails unless the object has uid, if that is set.
func pinned(options PatchOptions, uid types.UID) ([]byte, error) {
	if options.Type == "json" {
		return pinnedOperations(options, uid)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(options.Patch, &fields) != nil || fields == nil {
		return nil, errorf(KindInvalid, "a patch is a dict").withHint(`a list of operations needs type="json"`)
	}
	if err := checkKept(options.Subresource, slices.Collect(maps.Keys(fields))); err != nil || uid == "" {
		return options.Patch, err
	}
	metadata := map[string]json.RawMessage{}
	if fields["metadata"] != nil && (json.Unmarshal(fields["metadata"], &metadata) != nil || metadata == nil) {
		return nil, errorf(KindInvalid, "the patch's metadata is no dict")
	}
	metadata["uid"] = encode(uid)
	fields["metadata"] = encode(metadata)
	return encode(fields), nil
}

func pinnedOperations(options PatchOptions, uid types.UID) ([]byte, error) {
	var operations []map[string]any
	if kjson.Unmarshal(options.Patch, &operations) != nil || operations == nil {
		return nil, errorf(KindInvalid, "a json patch is a list of operations")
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
	return encode(operations), checkKept(options.Subresource, touched)
}

// checkKept refuses a patch of top-level fields that the API would drop without a word.
func checkKept(subresource string, touched []string) error {
	switch {
	case subresource == "" && slices.Contains(touched, "status"):
		return errorf(KindInvalid, "the patch has a status, which the API would drop").withHint(`pass subresource="status"`)
	case subresource == "status" && slices.Contains(touched, "spec"):
		return errorf(KindInvalid, "a patch of the status has a spec, which the API would drop")
	}
	return nil
}

// Scale sets how many replicas a workload is to have. It does not wait for them.
func (c *Client) Scale(ctx context.Context, ref Ref, replicas int) error {
	if replicas < 0 {
		return errorf(KindInvalid, "replicas: got %d, want 0 or more", replicas)
	}
	l, err := c.locateToChange(ctx, "scale", ref)
	if err != nil {
		return err
	}
	patch := encode(map[string]any{"spec": map[string]any{"replicas": replicas}})
	if _, err = c.patch(ctx, "scale", l, PatchOptions{Patch: patch, Type: "merge", Subresource: "scale"}); isKind(err, KindNotFound) && apierrors.IsNotFound(err) {
		if _, missing := c.get(ctx, l.resource, l.namespace, l.name); missing == nil {
			return errorf(KindInvalid, "a %s cannot be scaled", l.resource.kind)
		}
	}
	return err
}
