package sim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The callers of everything in this file hold the lock.

const defaultNode = "node-1"

// schedule gives a pod that has none the first node that is not cordoned, and reports whether it has one.
// If all are cordoned, a pod that tolerates that gets the first.
func (c *Cluster) schedule(k key, pod *corev1.Pod) bool {
	whyNot := corev1.PodReasonSchedulingGated
	switch {
	case pod.Spec.NodeName != "":
		return true
	case len(pod.Spec.SchedulingGates) > 0:
	case pod.Spec.SchedulerName != corev1.DefaultSchedulerName:
		return false
	default:
		pod.Spec.NodeName = c.openNode()
		if pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon) {
			pod.Spec.NodeName = c.nodes()[0].name
		}
		if pod.Spec.NodeName != "" {
			return true
		}
		whyNot, c.unscheduled = corev1.PodReasonUnschedulable, append(c.unscheduled, k)
	}
	if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == whyNot }) {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: whyNot, LastTransitionTime: metav1.Now(),
		}}
		if whyNot == corev1.PodReasonUnschedulable {
			pod.Status.Conditions[0].Message = "every node is cordoned"
		}
		c.write(k, toObject(pod))
	}
	return false
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == corev1.TaintNodeUnschedulable || t.Key == "" && t.Operator == corev1.TolerationOpExists) &&
		(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
}

func (c *Cluster) openNode() string {
	if c.node == "" {
		nodes := c.nodes()
		isOpen := func(k key) bool { return !as[corev1.Node](c.objects[k]).Spec.Unschedulable }
		if i := slices.IndexFunc(nodes, isOpen); i >= 0 {
			c.node = nodes[i].name
		}
	}
	return c.node
}

// nodes makes one if there is none.
func (c *Cluster) nodes() []key {
	if nodes := c.keysOf(nodeResource); len(nodes) > 0 {
		return nodes
	}
	only := newKey(nodeResource, "", defaultNode)
	c.insert(only, toObject(&corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: defaultNode, Labels: map[string]string{corev1.LabelHostname: defaultNode}},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}))
	return []key{only}
}

func (c *Cluster) nodesChanged() {
	waiting := c.unscheduled
	c.node, c.unscheduled = "", nil
	for _, k := range waiting {
		c.podChanged(k)
	}
}
