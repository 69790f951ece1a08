package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// The callers of everything in this file hold the lock.

// reactionDelay is how long a controller takes to act on a change. It is odd, so as to meet no other timer.
const reactionDelay = 20*time.Millisecond + 7*time.Microsecond

// A controller keeps the pods of one workload.
type controller struct {
	key        key
	uid        types.UID
	generation int64
	members    []*member
	made       int // how many numbers its pods have used
	// One that is resting leaves what was loaded as it is, until its spec changes or it loses a pod.
	resting, hasStatus bool
	job                jobRecord
}

// A member is a pod of a controller's, whatever becomes of its labels.
type member struct {
	key      key
	uid      types.UID
	revision string
	pod      *corev1.Pod // as last seen
	// availableAt is when it will have been ready for minReadySeconds, if it is ready.
	availableAt time.Time
}

// controllers are all of them, and which are due to act.
type controllers struct {
	byKey      map[key]*controller
	byPod      map[types.UID]*controller
	due        []*controller
	woken      bool // whether their next turn has been scheduled
	orphans    map[key]orphans
	finalizing []key         // the objects that Kubernetes' own finalizers hold back
	placing    time.Duration // how long the next pod takes to start; zero during a load
}

// write stores a change, and tells whom it concerns.
func (c *Cluster) write(k key, after object) {
	before := c.objects[k]
	subject := cmp.Or(after, before)
	c.store.write(k, after)
	if after == nil { // another of that name need not be like it
		delete(c.origins, k)
		maps.DeleteFunc(c.loadedLogs, func(of logKey, _ *containerLog) bool { return of.pod == k })
	}
	if len(c.controllers.finalizing) > 0 {
		c.wakeControllers()
	}
	switch ctl := c.controllers.byKey[k]; {
	case k.resource == nodeResource:
		c.nodesChanged()
	case k.resource == podResource:
		if owner := c.controllers.byPod[subject.GetUID()]; owner != nil {
			owner.resting = owner.resting && after != nil && after.GetDeletionTimestamp() == nil
			c.enqueue(owner)
		}
		if after == nil { // a StatefulSet may be waiting for the name
			set := newKey(statefulSetResource, k.namespace, k.name[:max(strings.LastIndex(k.name, "-"), 0)])
			if waiting := c.controllers.byKey[set]; waiting != nil {
				c.enqueue(waiting)
			}
		}
	case after == nil && ctl != nil:
		delete(c.controllers.byKey, k)
		c.enqueue(ctl)
	case after == nil:
	case before == nil && isControlled(after):
		ctl = &controller{key: k, uid: after.GetUID(), generation: after.GetGeneration()}
		c.controllers.byKey[k] = ctl
		c.enqueue(ctl)
	case ctl != nil && ctl.generation != after.GetGeneration():
		ctl.generation, ctl.resting = after.GetGeneration(), false
		c.noteTemplates(before, after)
		c.enqueue(ctl)
	case ctl != nil && awaitsDependents(after):
		c.enqueue(ctl)
	}
}

// enqueue has a controller reconcile in the next turn.
func (c *Cluster) enqueue(ctl *controller) {
	c.controllers.due = append(c.controllers.due, ctl)
	c.wakeControllers()
}

func (c *Cluster) wakeControllers() {
	if !c.controllers.woken {
		c.controllers.woken = true
		c.after(reactionDelay, func() { c.runControllers(startDelay) })
	}
}

func (c *Cluster) runControllers(podDelay time.Duration) {
	due, done := c.controllers.due, map[*controller]bool{}
	c.controllers.due, c.controllers.woken, c.controllers.placing = nil, false, podDelay
	c.finalize() // first, so that a claim has gone before its StatefulSet makes the next pod
	for _, ctl := range due {
		if !done[ctl] {
			done[ctl] = true
			c.reconcile(ctl)
		}
	}
}

// takeOver gives the workloads that have just been loaded the pods that seem to be theirs, or else new ones.
func (c *Cluster) takeOver(loaded []key) {
	free := map[key][]object{} // by namespace and the name of their owner's workload, if any
	for _, k := range c.keysOf(podResource) {
		if pod := c.objects[k]; c.controllers.byPod[pod.GetUID()] == nil {
			home := key{namespace: k.namespace, name: workloadOf(pod)}
			free[home] = append(free[home], pod)
		}
	}
	for _, k := range loaded {
		ctl := c.controllers.byKey[k]
		if ctl == nil {
			continue
		}
		w := as[workload](c.objects[k])
		selector, _ := metav1.LabelSelectorAsSelector(w.Spec.Selector) // it has been admitted
		for _, pod := range slices.Concat(free[key{namespace: k.namespace, name: k.name}],
			free[key{namespace: k.namespace}]) {
			if c.controllers.byPod[pod.GetUID()] == nil && selector.Matches(labels.Set(pod.GetLabels())) {
				c.addMember(ctl, pod, c.revisionOfLoaded(w, pod))
			}
		}
		status, _ := c.objects[k].Object["status"].(map[string]any)
		ctl.hasStatus = len(status) > 0
		ctl.resting = len(ctl.members) > 0 || w.Kind == "Job" && ctl.hasStatus || c.origins[k] == recorded
	}
	c.runControllers(0)
}

func workloadOf(pod object) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return ""
	}
	return strings.TrimSuffix(owner.Name, "-"+pod.GetLabels()["pod-template-hash"])
}

func (c *Cluster) addMember(ctl *controller, pod object, revision string) {
	c.controllers.byPod[pod.GetUID()] = ctl
	ctl.members = append(ctl.members,
		&member{key: newKey(podResource, pod.GetNamespace(), pod.GetName()), uid: pod.GetUID(), revision: revision})
}

// reconcile deletes one pod at most, so that no two end at one instant. That brings it back for the next.
func (c *Cluster) reconcile(ctl *controller) {
	current := c.objects[ctl.key]
	if current == nil || current.GetUID() != ctl.uid || awaitsDependents(current) {
		c.refresh(ctl)
		c.deleteOne(ctl.members)
		return
	}
	if current.GetDeletionTimestamp() != nil { // its pods stay for as long as a finalizer holds it
		return
	}
	w := as[workload](current)
	c.adoptOrphans(ctl, w)
	if h, _ := c.historyOf(w); w.Kind == "StatefulSet" {
		h.add(current)
	}
	if ctl.resting && ctl.hasStatus {
		return
	}
	c.refresh(ctl)
	c.noteAvailability(ctl, w)
	var status any
	if w.Kind == "Job" {
		status = c.runJob(ctl, w)
	} else {
		if !ctl.resting {
			c.replicate(ctl, w)
		}
		status = c.replicaStatus(ctl, w)
	}
	updated := current.DeepCopy()
	updated.Object["status"] = toObject(status).Object
	if !equality.Semantic.DeepEqual(current.Object, updated.Object) {
		c.write(ctl.key, updated)
	}
}

// refresh reads the members anew, and lets go of those that are gone.
func (c *Cluster) refresh(ctl *controller) {
	ctl.members = slices.DeleteFunc(ctl.members, func(m *member) bool {
		if pod := c.pod(m.key); pod != nil && pod.UID == m.uid {
			m.pod = pod
			return false
		}
		delete(c.controllers.byPod, m.uid)
		return true
	})
}

// noteAvailability works out when each member that has become ready is available, and has the controller act then.
func (c *Cluster) noteAvailability(ctl *controller, w *workload) {
	for _, m := range ctl.members {
		switch box := c.sandboxes[m.uid]; {
		case !m.isReady():
			m.availableAt = time.Time{}
		case m.availableAt.IsZero() && w.Spec.MinReadySeconds > 0 && box != nil && !box.loaded:
			delay := secondsToDuration(int64(w.Spec.MinReadySeconds))
			m.availableAt = time.Now().Add(delay)
			c.after(delay, func() { c.enqueue(ctl) })
		}
	}
}

// deleteOne deletes the last member that is not being deleted yet.
func (c *Cluster) deleteOne(members []*member) {
	for _, m := range slices.Backward(members) {
		if m.pod.DeletionTimestamp == nil {
			m.pod = as[corev1.Pod](c.deletePod(m.key, nil))
			return
		}
	}
}

// createPod makes a pod, unless its name is taken. With a negative number it gets the next that is free.
func (c *Cluster) createPod(ctl *controller, w *workload, number int, node string) {
	taken := func(number int) bool { return c.objects[newKey(podResource, w.Namespace, w.podName(number))] != nil }
	for ; number < 0; ctl.made++ {
		if !taken(ctl.made) {
			number = ctl.made
		}
	}
	if taken(number) {
		return
	}
	pod := w.newPod(number)
	c.labelRevision(w, pod)
	pod.Spec.NodeName = cmp.Or(node, pod.Spec.NodeName)
	if c.controllers.placing == 0 {
		pod.CreationTimestamp = w.CreationTimestamp
	} else {
		c.controllers.placing += time.Microsecond // pods start in order
	}
	created := toObject(pod)
	setPodDefaults(created)
	c.insertNewPod(newKey(podResource, pod.Namespace, pod.Name), created, c.controllers.placing)
	c.addMember(ctl, created, w.revision())
	ctl.members[len(ctl.members)-1].pod = pod
	c.enqueue(ctl)
}

func (ctl *controller) membersWhere(matches func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(ctl.members), func(m *member) bool { return !matches(m) })
}

func (m *member) isLive() bool  { return m.pod.DeletionTimestamp == nil && !isFinished(m.pod) }
func (m *member) isReady() bool { return isHealthy(m.pod) }

func (m *member) isAvailable() bool { return m.isReady() && !time.Now().Before(m.availableAt) }
