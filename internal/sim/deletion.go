package sim

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The callers of everything in this file hold the lock.

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
)

func (c *Cluster) deleteWith(r call, current object, options metav1.DeleteOptions) (object, error) {
	if p := options.Preconditions; p != nil && (p.UID != nil && *p.UID != current.GetUID() ||
		p.ResourceVersion != nil && *p.ResourceVersion != current.GetResourceVersion()) {
		return nil, apierrors.NewConflict(r.kind.GroupResource(), r.name, errors.New("precondition failed"))
	}
	if len(options.DryRun) > 0 || r.isDryRun() {
		return current, nil
	}
	return c.delete(r.key(), options)
}

// delete begins the deletion of an object that exists. Only a pod has a grace period.
func (c *Cluster) delete(k key, options metav1.DeleteOptions) (object, error) {
	if k.resource == namespaceResource {
		for other := range c.objects {
			if other.namespace == k.name {
				return nil, notImitated("the deletion of a namespace that has objects in it")
			}
		}
	}
	policy := options.PropagationPolicy
	if policy != nil && *policy == metav1.DeletePropagationOrphan {
		c.orphanDependents(k)
	}
	if k.resource == podResource {
		return c.deletePod(k, options.GracePeriodSeconds), nil
	}
	if policy != nil && *policy == metav1.DeletePropagationForeground && !awaitsDependents(c.objects[k]) {
		doomed := c.markDeleted(k, metav1.FinalizerDeleteDependents)
		c.deleteDependents(doomed)
		return doomed, nil
	}
	return c.markDeleted(k), nil
}

// beginDeletion deletes an object as a controller does, with no options.
func (c *Cluster) beginDeletion(k key) {
	_, _ = c.delete(k, metav1.DeleteOptions{}) // a namespace that has objects in it stays
}

// markDeleted removes an object that is no pod, unless finalizers hold it back.
func (c *Cluster) markDeleted(k key, moreFinalizers ...string) object {
	doomed := c.objects[k].DeepCopy()
	if doomed.GetDeletionTimestamp() == nil {
		doomed.SetDeletionTimestamp(new(metav1.Now()))
	}
	doomed.SetDeletionGracePeriodSeconds(new(int64(0)))
	doomed.SetFinalizers(append(doomed.GetFinalizers(), moreFinalizers...))
	c.commit(k, doomed)
	c.finalizeLater(k)
	return doomed
}

// commit stores an object, or removes it if it is being deleted and nothing holds it back.
func (c *Cluster) commit(k key, updated object) {
	grace := updated.GetDeletionGracePeriodSeconds()
	if updated.GetDeletionTimestamp() == nil || len(updated.GetFinalizers()) > 0 || grace != nil && *grace > 0 {
		c.write(k, updated)
		return
	}
	if k.resource == definitionResource {
		defined := definedKind(updated).GroupResource()
		for _, other := range c.keysOf(defined) {
			c.write(other, nil)
		}
		c.kinds = c.kinds.without(defined)
	}
	if box := c.sandboxes[updated.GetUID()]; box != nil && box.key == k {
		box.kill()
		delete(c.sandboxes, updated.GetUID())
	}
	c.write(k, nil)
	c.deleteDependents(updated)
}

// dependentsOf returns the objects that name an object as their only owner, in order.
func (c *Cluster) dependentsOf(owner object) []key {
	uid := owner.GetUID()
	return keysWhere(c.objects, func(_ key, o object) bool {
		owners := o.GetOwnerReferences()
		return len(owners) == 1 && owners[0].UID == uid
	})
}

// deleteDependents does what the garbage collector would. It leaves a workload's pods to their controller.
func (c *Cluster) deleteDependents(owner object) {
	for _, k := range c.dependentsOf(owner) {
		if o := c.objects[k]; o != nil && c.controllers.byPod[o.GetUID()] == nil {
			c.beginDeletion(k)
		}
	}
}

func awaitsDependents(o object) bool {
	return o.GetDeletionTimestamp() != nil && slices.Contains(o.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

// orphans are what a workload has left behind, which the next workload of its name takes over.
type orphans struct {
	members    []*member
	dependents []key
}

func (c *Cluster) orphanDependents(owner key) {
	left := orphans{dependents: c.dependentsOf(c.objects[owner])}
	if ctl := c.controllers.byKey[owner]; ctl != nil {
		left.members, ctl.members, ctl.resting = ctl.members, nil, true
		for _, m := range left.members {
			delete(c.controllers.byPod, m.uid)
		}
		if c.objects[owner].GetKind() != "Job" { // whose pods would not match the selector of another
			c.controllers.orphans[owner] = left
		}
	}
	for _, k := range left.dependents {
		c.setOwners(k)
	}
}

// adoptOrphans gives a workload what the last one of its name has orphaned, as far as its selector matches.
func (c *Cluster) adoptOrphans(ctl *controller, w *workload) {
	left, found := c.controllers.orphans[ctl.key]
	if !found {
		return
	}
	delete(c.controllers.orphans, ctl.key)
	selector, _ := metav1.LabelSelectorAsSelector(w.Spec.Selector) // it has been admitted
	matches := func(o object) bool { return o != nil && selector.Matches(labels.Set(o.GetLabels())) }
	for _, m := range left.members {
		if pod := c.objects[m.key]; matches(pod) && pod.GetUID() == m.uid {
			c.addMember(ctl, pod, m.revision)
		}
	}
	for _, k := range left.dependents {
		if matches(c.objects[k]) && len(c.objects[k].GetOwnerReferences()) == 0 {
			c.setOwners(k, w.asOwner())
		}
	}
}

func (c *Cluster) setOwners(k key, owners ...metav1.OwnerReference) {
	changed := c.objects[k].DeepCopy()
	changed.SetOwnerReferences(owners)
	c.write(k, changed)
}

// finalizeLater has Kubernetes' own finalizers taken off an object whose deletion has begun, each when it is due.
func (c *Cluster) finalizeLater(k key) {
	if o := c.objects[k]; o != nil && slices.ContainsFunc(o.GetFinalizers(), isOwnFinalizer) {
		c.controllers.finalizing = append(c.controllers.finalizing, k)
		c.wakeControllers()
	}
}

func isOwnFinalizer(name string) bool {
	domain, _, _ := strings.Cut(name, "/")
	return name == metav1.FinalizerDeleteDependents ||
		strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io")
}

// finalize takes off the finalizers that are due.
func (c *Cluster) finalize() {
	for _, k := range slices.Clone(c.controllers.finalizing) {
		o := c.objects[k]
		if o == nil || o.GetDeletionTimestamp() == nil {
			continue
		}
		kept := slices.DeleteFunc(o.GetFinalizers(), func(name string) bool {
			return isOwnFinalizer(name) && !c.isHeldBy(name, o)
		})
		if len(kept) < len(o.GetFinalizers()) {
			released := o.DeepCopy()
			released.SetFinalizers(kept)
			c.commit(k, released)
		}
	}
	c.controllers.finalizing = slices.DeleteFunc(c.controllers.finalizing, func(k key) bool {
		o := c.objects[k]
		return o == nil || o.GetDeletionTimestamp() == nil || !slices.ContainsFunc(o.GetFinalizers(), isOwnFinalizer)
	})
}

// isHeldBy reports whether one of Kubernetes' own finalizers still has something to wait for.
func (c *Cluster) isHeldBy(finalizer string, o object) bool {
	switch finalizer {
	case metav1.FinalizerDeleteDependents:
		for uid := range c.sandboxes { // a Deployment's pods may name a ReplicaSet as their owner
			if ctl := c.controllers.byPod[uid]; ctl != nil && ctl.uid == o.GetUID() {
				return true
			}
		}
		return len(c.dependentsOf(o)) > 0
	case claimProtection:
		return slices.ContainsFunc(c.keysOf(podResource), func(k key) bool {
			return k.namespace == o.GetNamespace() && usesClaim(c.pod(k), o.GetName())
		})
	case volumeProtection:
		claim := as[corev1.PersistentVolume](o).Spec.ClaimRef
		return claim != nil && c.objects[newKey(claimResource, claim.Namespace, claim.Name)] != nil
	}
	return false
}

// usesClaim counts a pod that has ended, until it is deleted, and none that is not on a node.
func usesClaim(pod *corev1.Pod, name string) bool {
	isShutDown := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	return pod.Spec.NodeName != "" && !isShutDown && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
	})
}
