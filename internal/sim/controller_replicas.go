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
	switch w.Kind {
	case "StatefulSet":
		c.runStatefulSet(ctl, w)
	case "DaemonSet":
		c.runDaemonSet(ctl, w, outdated)
	default:
		c.roll(ctl, w, outdated)
	}
}

// roll has one pod more than is wanted while any is outdated, and takes none that serves before its successor is ready.
func (c *Cluster) roll(ctl *controller, w *workload, outdated func(*member) bool) {
	if old := ctl.membersWhere(outdated); len(old) > 0 && w.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		c.deleteOne(old)
		return
	}
	wanted := min(w.replicas(), maxReplicas)
	old := ctl.membersWhere(func(m *member) bool { return m.isLive() && outdated(m) })
	fresh := ctl.membersWhere(func(m *member) bool { return m.isLive() && !outdated(m) })
	for range min(wanted, wanted+1-len(old)) - len(fresh) {
		c.createPod(ctl, w, -1, "")
	}
	switch broken := slices.DeleteFunc(slices.Clone(old), (*member).isReady); {
	case len(fresh) > w.replicas():
		c.deleteOne(fresh)
	case len(broken) > 0:
		c.deleteOne(broken)
	case len(ctl.membersWhere(func(m *member) bool { return m.isAvailable() || m.isReady() && outdated(m) })) > wanted:
		c.deleteOne(old)
	}
}

// runDaemonSet keeps a pod on each node. It replaces an outdated one that is broken at once, and any other while all
// are available.
func (c *Cluster) runDaemonSet(ctl *controller, w *workload, outdated func(*member) bool) {
	nodes := c.nodes()
	position := func(m *member) int { return slices.Index(nodes, newKey(nodeResource, "", m.pod.Spec.NodeName)) }
	for _, node := range nodes {
		if !slices.ContainsFunc(ctl.members, func(m *member) bool { return m.pod.Spec.NodeName == node.name }) {
			c.createPod(ctl, w, -1, node.name)
		}
	}
	slices.SortStableFunc(ctl.members, func(a, b *member) int { return cmp.Compare(position(a), position(b)) })
	switch unwanted := ctl.membersWhere(func(m *member) bool { return position(m) < 0 || isFinished(m.pod) }); {
	case len(unwanted) > 0:
		c.deleteOne(unwanted)
	case w.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
	case len(ctl.membersWhere((*member).isAvailable)) == len(nodes):
		c.deleteOne(ctl.membersWhere(outdated))
	default:
		c.deleteOne(ctl.membersWhere(func(m *member) bool { return outdated(m) && !m.isReady() }))
	}
}

func (c *Cluster) replicaStatus(ctl *controller, w *workload) any {
	revision := w.revision()
	//nolint:gosec // a fixture's size
	count := func(matches func(*member) bool) int32 { return int32(len(ctl.membersWhere(matches))) }
	live, ready, available := count((*member).isLive), count((*member).isReady), count((*member).isAvailable)
	updated := count(func(m *member) bool { return m.isLive() && m.revision == revision })
	switch w.Kind {
	case "ReplicaSet":
		return &appsv1.ReplicaSetStatus{
			ObservedGeneration: w.Generation, Replicas: live, ReadyReplicas: ready, AvailableReplicas: available,
		}
	case "StatefulSet":
		status := &appsv1.StatefulSetStatus{
			ObservedGeneration: w.Generation, Replicas: live, UpdatedReplicas: updated, ReadyReplicas: ready,
			AvailableReplicas: available,
		}
		c.nameRevisions(ctl, w, status)
		return status
	case "DaemonSet":
		return &appsv1.DaemonSetStatus{
			ObservedGeneration: w.Generation, DesiredNumberScheduled: int32(len(c.nodes())), //nolint:gosec // likewise
			CurrentNumberScheduled: live, UpdatedNumberScheduled: updated, NumberReady: ready, NumberAvailable: available,
		}
	}
	condition := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable",
	}
	if int(available) < w.replicas() {
		condition.Status, condition.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	return &appsv1.DeploymentStatus{
		ObservedGeneration: w.Generation, Replicas: live, UpdatedReplicas: updated, ReadyReplicas: ready,
		AvailableReplicas: available,
		Conditions:        []appsv1.DeploymentCondition{condition},
	}
}
