package sim

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

func (c *Cluster) serveREST(r call) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.objects[r.key()]
	switch {
	case r.name == "" && r.Method == http.MethodGet:
		return c.list(r)
	case r.name == "" && r.Method == http.MethodPost:
		return c.create(r, body)
	case current == nil:
		return nil, apierrors.NewNotFound(r.kind.groupResource(), r.name)
	case r.Method == http.MethodGet:
		return current, nil
	case r.Method == http.MethodPatch:
		return c.patch(r, current, body)
	case r.Method == http.MethodDelete:
		doomed := current.DeepCopy()
		doomed.SetDeletionTimestamp(new(metav1.Now()))
		c.update(r.key(), doomed)
		return doomed, nil
	}
	return nil, apierrors.NewMethodNotSupported(r.kind.groupResource(), r.Method)
}

func (c *Cluster) create(r call, body []byte) (object, error) {
	created := &unstructured.Unstructured{}
	if err := created.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if r.name = created.GetName(); c.objects[r.key()] != nil {
		return nil, apierrors.NewAlreadyExists(r.kind.groupResource(), r.name)
	}
	created.SetNamespace(r.namespace)
	created.SetUID(uuid.NewUUID())
	created.SetCreationTimestamp(metav1.Now())
	c.write(r.key(), created)
	switch r.kind.Kind {
	case "Pod":
		return created, c.editPod(r.key(), startPod)
	case "CustomResourceDefinition":
		c.kinds = append(c.kinds, definedKind(created))
	}
	return created, nil
}

func (c *Cluster) patch(r call, current object, patch []byte) (object, error) {
	original, err := current.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var merged []byte
	switch patchType := r.Header.Get("Content-Type"); types.PatchType(patchType) {
	case types.MergePatchType:
		merged, err = jsonpatch.MergePatch(original, patch)
	case types.StrategicMergePatchType:
		var typed any
		if typed, err = scheme.Scheme.New(current.GroupVersionKind()); err == nil {
			merged, err = strategicpatch.StrategicMergePatch(original, patch, typed)
		}
	default:
		err = fmt.Errorf("the simulator does not imitate %s", patchType)
	}
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	if err := patched.UnmarshalJSON(merged); err != nil {
		return nil, err
	}
	if patched.GetUID() != current.GetUID() || patched.GetResourceVersion() != current.GetResourceVersion() {
		return nil, apierrors.NewConflict(r.kind.groupResource(), r.name, errors.New("the object has been modified"))
	}
	c.update(r.key(), patched)
	if r.subresource == "ephemeralcontainers" {
		return patched, c.startEphemeralContainers(r.key())
	}
	return patched, nil
}

// update stores an object, or removes it if it is being deleted and nothing holds it back.
func (c *Cluster) update(k key, updated object) {
	if updated.GetDeletionTimestamp() == nil || len(updated.GetFinalizers()) > 0 {
		c.write(k, updated)
		return
	}
	if updated.GetKind() == "CustomResourceDefinition" {
		defined := definedKind(updated).groupResource()
		for other := range c.objects {
			if other.resource == defined {
				c.write(other, nil)
			}
		}
		c.kinds = slices.DeleteFunc(c.kinds, func(k kind) bool { return k.groupResource() == defined })
	}
	c.write(k, nil)
}
