package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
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
// StatefulSet or a DaemonSet. A StatefulSet has one from the start. Any other begins when the template first changes,
// unless a fixture has brought one.
type history struct {
	cluster  *Cluster
	owner    *workload
	resource schema.GroupResource
	hashKey  string // the label by which pods name their revision
}

func (c *Cluster) historyOf(w *workload) (_ history, hasOne bool) {
	h := history{cluster: c, owner: w}
	switch w.Kind {
	case "Deployment":
		h.resource, h.hashKey = appsv1.Resource("replicasets"), appsv1.DefaultDeploymentUniqueLabelKey
	case "StatefulSet", "DaemonSet":
		h.resource, h.hashKey = appsv1.Resource("controllerrevisions"), appsv1.ControllerRevisionHashLabelKey
	}
	return h, h.hashKey != ""
}

// A revision is an entry of a history.
type revision struct {
	entry    object
	number   int64
	workload *workload // the owner, with the entry's template
}

// revisions returns the entries, the oldest first.
func (h history) revisions() (all []revision) {
	for _, k := range h.cluster.keysOf(h.resource) {
		entry := h.cluster.objects[k]
		if k.namespace != h.owner.Namespace || !metav1.IsControlledBy(entry, h.owner) {
			continue
		}
		r := revision{entry: entry, workload: new(*h.owner)}
		if h.owner.Kind == "Deployment" {
			r.workload.Spec.Template = as[workload](entry).Spec.Template
			delete(r.workload.Spec.Template.Labels, h.hashKey)
			r.number, _ = strconv.ParseInt(entry.GetAnnotations()[revisionAnnotation], 10, 64) // or it is the oldest
		} else {
			patch, _ := entry.Object["data"].(map[string]any)
			r.workload.Spec.Template = as[workload](&unstructured.Unstructured{Object: patch}).Spec.Template
			r.number = as[appsv1.ControllerRevision](entry).Revision
		}
		all = append(all, r)
	}
	slices.SortStableFunc(all, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	return all
}

// find returns the entry for a template, which is given as by [workload.revision].
func (h history) find(template string) (revision, bool) {
	return h.latestOf(func(r revision) bool { return r.workload.revision() == template })
}

func (h history) named(name string) (revision, bool) {
	return h.latestOf(func(r revision) bool { return r.entry.GetName() == name })
}

func (h history) latestOf(matches func(revision) bool) (revision, bool) {
	for _, r := range slices.Backward(h.revisions()) {
		if matches(r) {
			return r, true
		}
	}
	return revision{}, false
}

// noteTemplates makes the template that a workload has now its latest revision, after the one that it had before.
func (c *Cluster) noteTemplates(before, after object) {
	old, current := as[workload](before), as[workload](after)
	h, hasOne := c.historyOf(current)
	if !hasOne || old.revision() == current.revision() {
		return
	}
	if _, found := h.find(old.revision()); !found {
		h.add(before)
	}
	h.add(after)
}

// add makes a workload's template the latest revision, unless it is.
func (h history) add(stored object) {
	w := as[workload](stored)
	latest, _ := h.latestOf(func(revision) bool { return true }) // or its number is 0
	var entry object
	switch known, found := h.find(w.revision()); {
	case !found:
		entry = h.newEntry(stored)
	case known.entry == latest.entry:
		return
	default:
		entry = known.entry.DeepCopy()
	}
	if h.owner.Kind == "Deployment" {
		entry.SetAnnotations(labels.Merge(w.Annotations, labels.Set{revisionAnnotation: fmt.Sprint(latest.number + 1)}))
	} else {
		entry.Object["revision"] = latest.number + 1
	}
	h.cluster.insert(newKey(h.resource, w.Namespace, entry.GetName()), entry)
}

// newEntry copies the template as it was given, which a round trip through its Go type would not.
func (h history) newEntry(stored object) object {
	w := as[workload](stored)
	hash := hashOf(w.revision())
	entry := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1"}}
	entry.SetNamespace(w.Namespace)
	entry.SetName(w.Name + "-" + hash)
	// The pods of a StatefulSet that was loaded without its history already bear the name that its status gives.
	if name := w.Status.UpdateRevision; name != "" && w.Status.ObservedGeneration == w.Generation &&
		h.cluster.objects[newKey(h.resource, w.Namespace, name)] == nil {
		entry.SetName(name)
	}
	entry.SetLabels(labels.Merge(w.Spec.Template.Labels, labels.Set{h.hashKey: hash}))
	entry.SetOwnerReferences([]metav1.OwnerReference{w.asOwner()})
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

// hashOf returns a hash in the letters of which Kubernetes makes up names.
func hashOf(text string) string {
	digest := fnv.New32a()
	digest.Write([]byte(text))
	return rand.SafeEncodeString(fmt.Sprint(digest.Sum32()))
}

// labelRevision has a new pod name the revision that it is of, if the workload has a history.
func (c *Cluster) labelRevision(w *workload, pod *corev1.Pod) {
	h, hasOne := c.historyOf(w)
	if !hasOne {
		return
	}
	if own, found := h.find(w.revision()); found {
		hash := strings.TrimPrefix(own.entry.GetName(), w.Name+"-")
		if w.Kind == "StatefulSet" {
			hash = own.entry.GetName()
		}
		pod.Labels = labels.Merge(pod.Labels, labels.Set{h.hashKey: hash})
	}
}
