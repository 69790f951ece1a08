package sim

import (
	"errors"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// The callers of everything in this file hold the lock.

var builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// oneVersion converts nothing, as each kind is served in one version.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func fieldManagerOf(k kind) (*managedfields.FieldManager, error) {
	schemas, gvk := managedfields.NewDeducedTypeConverter(), k.GroupVersionKind()
	if hasGoType(k) {
		schemas = builtInSchemas()
	}
	return managedfields.NewDefaultCRDFieldManager(schemas, oneVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), gvk, gvk.GroupVersion(), "", nil)
}

// apply is server-side apply. current is nil if there is no such object.
func (c *Cluster) apply(r call, current object, body []byte) (object, error) {
	sent, live := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := yaml.Unmarshal(body, sent); err != nil {
		return nil, err
	}
	if r.subresource != "" {
		return nil, notImitated("server-side apply to a subresource")
	}
	if problems := decode(sent, true); len(problems) > 0 {
		return nil, apierrors.NewInvalid(sent.GroupVersionKind().GroupKind(), r.name, problems)
	}
	live.SetGroupVersionKind(sent.GroupVersionKind())
	if current != nil {
		live = current.DeepCopy()
	} else if sent.GetUID() != "" {
		return nil, apierrors.NewConflict(r.kind.GroupResource(), r.name, errors.New("uid mismatch: no such object exists"))
	}
	manager, err := fieldManagerOf(r.kind)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	merged, err := manager.Apply(live, sent, query.Get("fieldManager"), query.Get("force") == "true")
	if err != nil {
		return nil, err
	}
	body, err = runtime.Encode(unstructured.UnstructuredJSONScheme, merged)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return c.create(r, body)
	}
	return c.update(r, current, body)
}

// trackOwners notes who has changed which fields of an object. For a new one, current is nil. A fixture's object has
// no owners until a request that names its manager changes it. What it had before then belongs to the manager
// that a server makes up for such fields.
func trackOwners(r call, current, updated object) object {
	manager, err := fieldManagerOf(r.kind)
	if err != nil {
		return updated
	}
	track := func(from, to object, name string) object {
		if tracked, ok := manager.UpdateNoErrors(from, to, name).(object); ok {
			return tracked
		}
		return to
	}
	name, live := r.URL.Query().Get("fieldManager"), &unstructured.Unstructured{}
	live.SetGroupVersionKind(updated.GroupVersionKind())
	switch {
	case current == nil:
	case len(current.GetManagedFields()) > 0:
		live = current.DeepCopy()
	case name == "":
		return updated
	default:
		live = track(live, current.DeepCopy(), "before-first-apply")
	}
	return track(live, updated, name)
}

// scale serves the requests that kstar and kubectl make of that subresource.
func (c *Cluster) scale(r call, current object, patch []byte) (any, error) {
	if r.Method == http.MethodGet {
		return scaleOf(current), nil
	}
	var sent struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	if r.Method != http.MethodPatch || yaml.UnmarshalStrict(patch, &sent) != nil || ptr.Deref(sent.Spec.Replicas, 0) < 0 {
		return nil, notImitated("anything of %s/scale but a get, or a patch with a number of replicas", r.kind.Resource)
	}
	patched, err := applyPatch(current, types.MergePatchType, patch)
	if err != nil {
		return nil, err
	}
	r.subresource = ""
	updated, err := c.update(r, current, patched)
	if err != nil {
		return nil, err
	}
	return scaleOf(updated), nil
}

func scaleOf(o object) map[string]any {
	return map[string]any{
		"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": map[string]any{"name": o.GetName()},
		"spec": map[string]any{"replicas": as[workload](o).replicas()},
	}
}
