package sim

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
)

// The callers of everything in this file hold the lock.

const revisionAnnotation = "deployment.kubernetes.io/revision"

// A history is the earlier templates of one workload: a Deployment's ReplicaSets, or the ControllerRevisions of a
// StatefulSet or a DaemonSet. It begins when the template first changes, unless a fixture has brought one.
type history struct {
	cluster  *Cluster
	owner    *workload
	resource schema.GroupResource
	hashKey  string // the label by which pods name their revision
}

func (c *Cluster) historyOf(w *workload) (_ history, hasOne bool) {
	switch w.Kind {
	case "Deployment":
		resource := schema.GroupResource{Group: appsv1.GroupName, Resource: "replicasets"}
		return history{c, w, resource, appsv1.DefaultDeploymentUniqueLabelKey}, true
	case "StatefulSet", "DaemonSet":
		resource := schema.GroupResource{Group: appsv1.GroupName, Resource: "controllerrevisions"}
		return history{c, w, resource, appsv1.ControllerRevisionHashLabelKey}, true
	}
	return history{}, false
}

func (h history) entries() (owned []key) {
	for _, k := range h.cluster.keysOf(h.resource) {
		if k.namespace == h.owner.Namespace && metav1.IsControlledBy(h.cluster.objects[k], h.owner) {
			owned = append(owned, k)
		}
	}
	return owned
}

// find returns the entry for a workload's template, or nil, and the highest number of any.
func (h history) find(w *workload) (match object, highest int64) {
	for _, k := range h.entries() {
		entry := h.cluster.objects[k]
		kept, number := as[workload](entry), int64(0)
		if h.owner.Kind == "Deployment" {
			delete(kept.Spec.Template.Labels, h.hashKey)
			number, _ = strconv.ParseInt(entry.GetAnnotations()[revisionAnnotation], 10, 64) // or it is the oldest
		} else {
			patch, _ := entry.Object["data"].(map[string]any)
			kept, number = as[workload](&unstructured.Unstructured{Object: patch}), as[appsv1.ControllerRevision](entry).Revision
		}
		if highest = max(highest, number); kept.revision() == w.revision() {
			match = entry
		}
	}
	return match, highest
}

// noteTemplates makes the template that a workload has now its latest revision, after the one that it had before.
func (c *Cluster) noteTemplates(before, after object) {
	old, current := as[workload](before), as[workload](after)
	h, hasOne := c.historyOf(current)
	if !hasOne || old.revision() == current.revision() {
		return
	}
	if entry, _ := h.find(old); entry == nil {
		h.add(before)
	}
	h.add(after)
}

func (h history) add(stored object) {
	w := as[workload](stored)
	entry, highest := h.find(w)
	if entry == nil {
		entry = h.newEntry(stored)
	}
	if entry = entry.DeepCopy(); h.owner.Kind == "Deployment" {
		entry.SetAnnotations(labels.Merge(w.Annotations, labels.Set{revisionAnnotation: fmt.Sprint(highest + 1)}))
	} else {
		entry.Object["revision"] = highest + 1
	}
	h.cluster.insert(key{h.resource, w.Namespace, entry.GetName()}, entry)
}

// newEntry copies the template as it was given, which a round trip through its Go type would not.
func (h history) newEntry(stored object) object {
	w, digest := as[workload](stored), fnv.New32a()
	digest.Write([]byte(w.revision()))
	hash := rand.SafeEncodeString(fmt.Sprint(digest.Sum32()))
	entry := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1"}}
	entry.SetNamespace(w.Namespace)
	entry.SetName(w.Name + "-" + hash)
	entry.SetLabels(labels.Merge(w.Spec.Template.Labels, labels.Set{h.hashKey: hash}))
	entry.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(w, w.GroupVersionKind())})
	template, _, _ := unstructured.NestedMap(stored.Object, "spec", "template")
	if h.owner.Kind == "Deployment" {
		_ = unstructured.SetNestedField(template, hash, "metadata", "labels", h.hashKey) // it has labels
		entry.Object["kind"], entry.Object["spec"] = "ReplicaSet", map[string]any{
			"replicas": int64(0), "selector": toObject(w.Spec.Selector).Object, "template": template,
		}
	} else {
		template["$patch"] = "replace"
		entry.Object["kind"] = "ControllerRevision"
		entry.Object["data"] = map[string]any{"spec": map[string]any{"template": template}}
	}
	return entry
}

// labelRevision has a new pod name the revision that it is of, if the workload has a history.
func (c *Cluster) labelRevision(w *workload, pod *corev1.Pod) {
	h, hasOne := c.historyOf(w)
	if !hasOne {
		return
	}
	if entry, _ := h.find(w); entry != nil {
		hash := strings.TrimPrefix(entry.GetName(), w.Name+"-")
		if w.Kind == "StatefulSet" {
			hash = entry.GetName()
		}
		pod.Labels = labels.Merge(pod.Labels, labels.Set{h.hashKey: hash})
	}
}

// dropHistory does what the garbage collector would, once a workload has gone.
func (c *Cluster) dropHistory(gone object) {
	if h, hasOne := c.historyOf(as[workload](gone)); hasOne {
		for _, k := range h.entries() {
			c.write(k, nil)
		}
	}
}
