package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// The callers of everything in this file hold the lock.

func (c *Cluster) replicate(ctl *controller, w *workload) {
	revision := w.revision()
	outdated := func(m *member) bool { return m.revision != revision && w.Kind != "ReplicaSet" && !w.Spec.Paused }
	if w.Kind == "Deployment" || w.Kind == "ReplicaSet" {
		c.roll(ctl, w, outdated)
	} else {
		c.fillSlots(ctl, w, outdated)
	}
}

// roll has one pod more than is wanted while any is outdated, and takes none that serves before its successor is ready.
func (c *Cluster) roll(ctl *controller, w *workload, outdated func(*member) bool) {
	if old := ctl.those(outdated); len(old) > 0 && w.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		c.deleteOne(old)
		return
	}
	wanted := min(w.replicas(), maxReplicas)
	old := ctl.those(func(m *member) bool { return m.isLive() && outdated(m) })
	fresh := ctl.those(func(m *member) bool { return m.isLive() && !outdated(m) })
	for range min(wanted, wanted+1-len(old)) - len(fresh) {
		c.addMember(ctl, w, -1, "")
	}
	switch broken := slices.DeleteFunc(slices.Clone(old), (*member).isReady); {
	case len(fresh) > w.replicas():
		c.deleteOne(fresh)
	case len(broken) > 0:
		c.deleteOne(broken)
	case len(ctl.those((*member).isReady)) > wanted:
		c.deleteOne(old)
	}
}

// slotsOf returns what each pod of a StatefulSet or a DaemonSet stands for: a name, or a node.
func (c *Cluster) slotsOf(w *workload) (slots []string, slotOf func(*member) string) {
	if w.Kind == "StatefulSet" {
		for number := range min(w.replicas(), maxReplicas) {
			slots = append(slots, w.podName(number))
		}
		return slots, func(m *member) string { return m.pod.Name }
	}
	for _, node := range c.nodes() {
		slots = append(slots, node.name)
	}
	return slots, func(m *member) string { return m.pod.Spec.NodeName }
}

// fillSlots replaces the last outdated pod, while all are ready.
func (c *Cluster) fillSlots(ctl *controller, w *workload, outdated func(*member) bool) {
	slots, slotOf := c.slotsOf(w)
	for number, slot := range slots {
		switch {
		case slices.ContainsFunc(ctl.members, func(m *member) bool { return slotOf(m) == slot }):
		case w.Kind == "StatefulSet":
			c.addMember(ctl, w, number, "")
		default:
			c.addMember(ctl, w, -1, slot)
		}
	}
	position := func(m *member) int { return slices.Index(slots, slotOf(m)) }
	slices.SortStableFunc(ctl.members, func(a, b *member) int { return cmp.Compare(position(a), position(b)) })
	strategy := w.Spec.UpdateStrategy
	rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	partition := int(*cmp.Or(rolling.Partition, new(int32(0))))
	if unwanted := ctl.those(func(m *member) bool { return position(m) < 0 || isFinished(m.pod) }); len(unwanted) > 0 {
		c.deleteOne(unwanted)
	} else if len(ctl.those((*member).isReady)) == len(slots) && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		c.deleteOne(ctl.those(func(m *member) bool { return outdated(m) && position(m) >= partition }))
	}
}

func (c *Cluster) replicaStatus(ctl *controller, w *workload) any {
	revision := w.revision()
	count := func(are func(*member) bool) int32 { return int32(len(ctl.those(are))) } //nolint:gosec // a fixture's size
	live, ready := count((*member).isLive), count((*member).isReady)
	updated := count(func(m *member) bool { return m.isLive() && m.revision == revision })
	switch w.Kind {
	case "ReplicaSet":
		return &appsv1.ReplicaSetStatus{
			ObservedGeneration: w.Generation, Replicas: live, ReadyReplicas: ready, AvailableReplicas: ready,
		}
	case "StatefulSet":
		return &appsv1.StatefulSetStatus{
			ObservedGeneration: w.Generation, Replicas: live, UpdatedReplicas: updated, ReadyReplicas: ready,
			AvailableReplicas: ready,
		}
	case "DaemonSet":
		return &appsv1.DaemonSetStatus{
			ObservedGeneration: w.Generation, DesiredNumberScheduled: int32(len(c.nodes())), //nolint:gosec // likewise
			CurrentNumberScheduled: live, UpdatedNumberScheduled: updated, NumberReady: ready, NumberAvailable: ready,
		}
	}
	available := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable",
	}
	if int(ready) < w.replicas() {
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	return &appsv1.DeploymentStatus{
		ObservedGeneration: w.Generation, Replicas: live, UpdatedReplicas: updated, ReadyReplicas: ready,
		AvailableReplicas: ready,
		Conditions:        []appsv1.DeploymentCondition{available},
	}
}
