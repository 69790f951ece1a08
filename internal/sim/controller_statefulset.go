package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The callers of everything in this file hold the lock.

// runStatefulSet makes the pods that are missing, and deletes the next one that is unwanted or outdated.
func (c *Cluster) runStatefulSet(ctl *controller, w *workload) {
	names := make([]string, min(w.replicas(), maxReplicas))
	for ordinal := range names {
		names[ordinal] = w.podName(ordinal)
	}
	ordinalOf := func(m *member) int { return slices.Index(names, m.pod.Name) }
	for ordinal, name := range names {
		if c.objects[newKey(podResource, w.Namespace, name)] != nil {
			continue
		}
		version := w
		if ordinal < w.partition() {
			version = c.currentRevision(ctl, w).workload
		}
		c.makeClaims(w, name)
		c.createPod(ctl, version, ordinal, "")
	}
	slices.SortStableFunc(ctl.members, func(a, b *member) int { return cmp.Compare(ordinalOf(a), ordinalOf(b)) })

	unwanted := ctl.membersWhere(func(m *member) bool { return ordinalOf(m) < 0 || isFinished(m.pod) })
	if len(unwanted) > 0 {
		for _, m := range unwanted {
			if ordinalOf(m) < 0 && w.Spec.ClaimRetention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
				c.deleteClaims(w, m.pod.Name)
			}
		}
		c.deleteOne(unwanted)
		return
	}
	// Under OrderedReady, a pod that is not available holds up every replacement, even its own.
	isHeldUp := w.Spec.PodManagementPolicy != appsv1.ParallelPodManagement &&
		len(ctl.membersWhere((*member).isAvailable)) < len(names)
	if isHeldUp || len(ctl.members) < len(names) || w.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return
	}
	latest := w.revision()
	for _, m := range slices.Backward(ctl.members[min(w.partition(), len(names)):]) {
		if m.revision != latest {
			c.deleteOne([]*member{m})
			return
		}
		if !m.isAvailable() {
			return
		}
	}
}

func (w *workload) partition() int {
	if rolling := w.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil {
		return max(int(*rolling.Partition), 0)
	}
	return 0
}

// currentRevision returns the revision that a StatefulSet had before the rollout that is under way, or else its latest.
func (c *Cluster) currentRevision(ctl *controller, w *workload) revision {
	h, _ := c.historyOf(w) // a StatefulSet has one
	if current, found := h.named(w.Status.CurrentRevision); found {
		return current
	}
	if len(ctl.members) > 0 {
		if first, found := h.find(ctl.members[0].revision); found {
			return first
		}
	}
	latest, _ := h.find(w.revision()) // reconcile has added it
	return latest
}

// nameRevisions completes a StatefulSet's status.
func (c *Cluster) nameRevisions(ctl *controller, w *workload, status *appsv1.StatefulSetStatus) {
	h, _ := c.historyOf(w)            // a StatefulSet has one
	latest, _ := h.find(w.revision()) // reconcile has added it
	current := c.currentRevision(ctl, w)
	if int(status.UpdatedReplicas) == w.replicas() && int(status.ReadyReplicas) == w.replicas() {
		current = latest
	}
	status.UpdateRevision, status.CurrentRevision = latest.entry.GetName(), current.entry.GetName()
	template := current.workload.revision()
	for _, m := range ctl.members {
		if m.isLive() && m.revision == template {
			status.CurrentReplicas++
		}
	}
}

// revisionOfLoaded returns the revision of a pod that was loaded beside its workload. That is the latest, unless a
// StatefulSet's status and the pod's label say otherwise.
func (c *Cluster) revisionOfLoaded(w *workload, pod object) string {
	name := pod.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
	if name == "" || w.Status.UpdateRevision == "" || name == w.Status.UpdateRevision {
		return w.revision()
	}
	h, _ := c.historyOf(w) // only a StatefulSet has that status
	if earlier, found := h.named(name); found {
		return earlier.workload.revision()
	}
	return name
}

// makeClaims makes the claims that a pod of a StatefulSet lacks. They are bound at once.
func (c *Cluster) makeClaims(w *workload, pod string) {
	for _, template := range w.Spec.VolumeClaimTemplates {
		k := newKey(claimResource, w.Namespace, template.Name+"-"+pod)
		if c.objects[k] != nil {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: k.namespace, Name: k.name, Labels: labels.Merge(template.Labels, w.Spec.Selector.MatchLabels),
				Annotations: template.Annotations, Finalizers: []string{claimProtection},
			},
			Spec: template.Spec,
			Status: corev1.PersistentVolumeClaimStatus{
				Phase: corev1.ClaimBound, AccessModes: template.Spec.AccessModes, Capacity: template.Spec.Resources.Requests,
			},
		}
		if w.Spec.ClaimRetention.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			claim.OwnerReferences = []metav1.OwnerReference{w.asOwner()}
		}
		c.insert(k, toObject(claim))
	}
}

func (c *Cluster) deleteClaims(w *workload, pod string) {
	for _, template := range w.Spec.VolumeClaimTemplates {
		if k := newKey(claimResource, w.Namespace, template.Name+"-"+pod); c.objects[k] != nil {
			c.beginDeletion(k)
		}
	}
}

// expandClaim gives a bound claim the room for which it now asks.
func (c *Cluster) expandClaim(k key) {
	if c.objects[k] == nil {
		return
	}
	claim := as[corev1.PersistentVolumeClaim](c.objects[k])
	wanted, has := claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	if claim.Status.Phase == corev1.ClaimBound && !has.IsZero() && wanted.Cmp(*has) > 0 {
		expanded := c.objects[k].DeepCopy()
		claim.Status.Capacity[corev1.ResourceStorage] = *wanted
		copyField(expanded, toObject(claim), "status", "capacity")
		c.write(k, expanded)
	}
}
