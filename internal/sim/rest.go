package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

// The callers of everything in this file hold the lock.

func (c *Cluster) create(r call, body []byte) (object, error) {
	created := &unstructured.Unstructured{}
	if err := created.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if created.GetName() == "" && created.GetGenerateName() != "" {
		c.generateName(r, created)
	}
	r.name = created.GetName()
	delete(created.Object, "status")
	copyServerFields(created, &unstructured.Unstructured{})
	created.SetNamespace(r.namespace)
	if r.kind.Namespaced && c.objects[newKey(namespaceResource, "", r.namespace)] == nil {
		return nil, apierrors.NewNotFound(namespaceResource, r.namespace)
	}
	if err := admit(r.kind, created, true); err != nil {
		return nil, err
	}
	if err := validateWrite(nil, created); err != nil {
		return nil, err
	}
	if c.objects[r.key()] != nil {
		return nil, apierrors.NewAlreadyExists(r.kind.GroupResource(), r.name)
	}
	if r.verb() == "create" && r.URL.Query().Has("fieldManager") {
		created = trackOwners(r, nil, created)
	}
	if r.kind.GroupResource() == claimResource && !slices.Contains(created.GetFinalizers(), claimProtection) {
		created.SetFinalizers(append(created.GetFinalizers(), claimProtection))
	}
	switch {
	case r.isDryRun():
		c.giveIdentity(created)
	case r.kind.GroupResource() == podResource:
		c.insertNewPod(r.key(), created, startDelay)
	default:
		c.insert(r.key(), created)
	}
	return created, nil
}

// generateName gives an object a name that is free. It only looks random: it is the same each time a test runs, so
// that a fault which was planned in one run finds its step in the next.
func (c *Cluster) generateName(r call, created object) {
	for r.name == "" || c.objects[r.key()] != nil {
		c.namesMade++
		r.name = fmt.Sprintf("%s%.5s", created.GetGenerateName(), hashOf(fmt.Sprint(c.namesMade, r.kind.Kind)))
	}
	created.SetName(r.name)
}

// insertNewPod stores a pod that has not run, and has it start after delay.
func (c *Cluster) insertNewPod(k key, pod object, delay time.Duration) {
	pod.Object["status"] = map[string]any{"phase": string(corev1.PodPending)}
	c.insert(k, pod)
	c.place(k, delay)
}

// giveIdentity sets what a new object gets from the server, unless a fixture has it already.
func (c *Cluster) giveIdentity(created object) {
	if created.GetUID() == "" || c.sandboxes[created.GetUID()] != nil { // as in a dump that was copied and renamed
		created.SetUID(uuid.NewUUID())
	}
	if born := created.GetCreationTimestamp(); born.IsZero() {
		created.SetCreationTimestamp(metav1.Now())
	}
	if created.Object["spec"] != nil {
		created.SetGeneration(max(created.GetGeneration(), 1))
	}
}

// copyServerFields sets what no client can.
func copyServerFields(to, from object) {
	to.SetUID(from.GetUID())
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetGeneration(from.GetGeneration())
	to.SetCreationTimestamp(from.GetCreationTimestamp())
	to.SetDeletionTimestamp(from.GetDeletionTimestamp())
	to.SetDeletionGracePeriodSeconds(from.GetDeletionGracePeriodSeconds())
}

// insert stores a new object that has been admitted.
func (c *Cluster) insert(k key, created object) {
	c.giveIdentity(created)
	c.write(k, created)
	switch k.resource {
	case podResource:
		c.seenPods[k.name] = true
	case definitionResource:
		c.kinds = c.kinds.with(definedKind(created))
	case configMapResource, secretResource:
		c.retryConfiguration()
	}
}

func (c *Cluster) ensureNamespace(name string) {
	if k := newKey(namespaceResource, "", name); c.objects[k] == nil {
		c.insert(k, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Namespace",
			"metadata": map[string]any{"name": name, "labels": map[string]any{corev1.LabelMetadataName: name}},
			"status":   map[string]any{"phase": string(corev1.NamespaceActive)},
		}})
	}
}

func applyPatch(current object, patchType types.PatchType, patch []byte) ([]byte, error) {
	original, err := current.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch patchType {
	case types.MergePatchType:
		return jsonpatch.MergePatch(original, patch)
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.Apply(original)
	case types.StrategicMergePatchType:
		typed, err := scheme.Scheme.New(current.GroupVersionKind())
		if err != nil {
			return nil, errors.New("a custom resource takes no strategic merge patch")
		}
		return strategicpatch.StrategicMergePatch(original, patch, typed)
	}
	return nil, notImitated("patches of type %s", patchType)
}

// update stores of body what the request's subresource may change.
func (c *Cluster) update(r call, current object, body []byte) (object, error) {
	sent := &unstructured.Unstructured{}
	if err := sent.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	uid, version := sent.GetUID(), sent.GetResourceVersion()
	if uid != "" && uid != current.GetUID() || version != "" && version != current.GetResourceVersion() {
		return nil, apierrors.NewConflict(r.kind.GroupResource(), r.name, errors.New("the object has been modified"))
	}
	updated := current.DeepCopy()
	switch r.subresource {
	case "status":
		copyField(updated, sent, "status")
	case "ephemeralcontainers":
		copyField(updated, sent, "spec", "ephemeralContainers")
	default:
		updated = sent
		copyField(updated, current, "status")
	}
	if r.kind.GroupResource() == podResource {
		if err := admitPodChange(current, updated, r.subresource); err != nil {
			return nil, err
		}
	}
	if r.Header.Get("Content-Type") != string(types.ApplyPatchType) && r.subresource == "" {
		updated = trackOwners(r, current, updated)
	}
	if err := admit(r.kind, updated, decode(current, true) == nil); err != nil {
		return nil, err
	}
	countGeneration(current, updated)
	if err := validateWrite(current, updated); err != nil || r.isDryRun() {
		return updated, err
	}
	return updated, c.replace(r.kind, current, updated)
}

func countGeneration(current, updated object) {
	if !equality.Semantic.DeepEqual(current.Object["spec"], updated.Object["spec"]) {
		updated.SetGeneration(current.GetGeneration() + 1)
	}
}

func copyField(to, from object, path ...string) {
	if value, found, _ := unstructured.NestedFieldNoCopy(from.Object, path...); found {
		_ = unstructured.SetNestedField(to.Object, value, path...) // its parents are maps, as from's are
	} else {
		unstructured.RemoveNestedField(to.Object, path...)
	}
}

// replace admits and stores the next state of an object.
func (c *Cluster) replace(kind kind, current, updated object) error {
	k := keyOf(kind, current)
	copyServerFields(updated, current)
	if keyOf(kind, updated) != k {
		return errors.New("the name and namespace of an object cannot be changed")
	}
	if err := admit(kind, updated, decode(current, true) == nil); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(current.Object, updated.Object) {
		return nil
	}
	countGeneration(current, updated)
	c.commit(k, updated)
	switch k.resource {
	case podResource:
		c.podChanged(k)
	case claimResource:
		c.after(reactionDelay, func() { c.expandClaim(k) })
	case configMapResource, secretResource:
		c.retryConfiguration()
	}
	return nil
}
