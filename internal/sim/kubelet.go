package sim

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// The callers of everything in this file hold the lock.

const (
	// startDelay is how long a pod that a client creates is seen as ContainerCreating.
	startDelay = 200 * time.Millisecond
	// noticeDelay is how long a container that will be restarted is seen as terminated.
	noticeDelay = time.Second

	// As in the kubelet, the first restart has no back-off, and a long run forgives the past.
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	forgiveAfter = 10 * time.Minute
)

// A sandbox is what the kubelet has for a pod.
type sandbox struct {
	key key
	// adopted is whether the pod was loaded with a status. Its containers then stay as that says,
	// and those that run do nothing, until something is done to them.
	adopted bool
	// loaded is whether the pod came with a fixture. It then has no probes to pass, and is available as soon as ready.
	loaded   bool
	open     bool // containers may start
	stopping bool
	runs     map[string]*containerRun // the latest of each container
	volumes  map[string]*shell.File
}

func (b *sandbox) kill() {
	for _, r := range b.runs {
		r.machine.Kill()
	}
}

func (b *sandbox) isEmpty() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(b.runs)), func(r *containerRun) bool { return !r.ended })
}

// editPod changes the pod of a sandbox, unless that has gone.
func (c *Cluster) editPod(box *sandbox, edit func(*corev1.Pod)) {
	pod := c.pod(box.key)
	if pod == nil || c.sandboxes[pod.UID] != box || c.lifetime.Err() != nil {
		return
	}
	before := pod.DeepCopy()
	edit(pod)
	if !equality.Semantic.DeepEqual(before, pod) {
		c.commit(box.key, toObject(pod))
	}
}

// editContainer is editPod for one of the pod's containers.
func (c *Cluster) editContainer(box *sandbox, name string, edit func(container)) {
	c.editPod(box, func(pod *corev1.Pod) {
		if found, ok := containerNamed(pod, name); ok {
			edit(found)
		}
	})
}

func (c *Cluster) newSandbox(k key, pod *corev1.Pod) *sandbox {
	box := &sandbox{key: k, runs: map[string]*containerRun{}, volumes: map[string]*shell.File{}}
	c.sandboxes[pod.UID] = box
	return box
}

// place has a pod start after delay, if it can be scheduled.
func (c *Cluster) place(k key, delay time.Duration) {
	pod := c.pod(k)
	if !c.schedule(k, pod) {
		return
	}
	// No two pods are placed at one version.
	number := c.version()
	//nolint:gosec // its low bytes
	pod.Status.PodIP = netip.AddrFrom4([4]byte{10, byte(number >> 16), byte(number >> 8), byte(number)}).String()
	pod.Status.StartTime = new(metav1.Now())
	summarize(pod)
	c.write(k, toObject(pod))

	box := c.newSandbox(k, pod)
	box.loaded = delay == 0
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		c.after(secondsToDuration(*seconds), func() { c.exceedDeadline(box) })
	}
	open := func() {
		box.open = true
		c.sync(box)
	}
	if delay == 0 {
		open()
	} else {
		c.after(delay, open)
	}
}

// secondsToDuration does not overflow, whatever a manifest says.
func secondsToDuration(seconds int64) time.Duration {
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}

// exceedDeadline fails a pod that has been on its node for activeDeadlineSeconds, and ends its containers.
func (c *Cluster) exceedDeadline(box *sandbox) {
	c.editPod(box, func(pod *corev1.Pod) {
		if !isFinished(pod) {
			pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "DeadlineExceeded"
			pod.Status.Message = "Pod was active on the node longer than the specified deadline"
		}
	})
	c.podChanged(box.key)
}

// adopt takes on a pod that was loaded with a status, and changes nothing in it.
func (c *Cluster) adopt(k key) {
	pod := c.pod(k)
	box := c.newSandbox(k, pod)
	box.adopted, box.loaded, box.open = true, true, true
	for _, container := range containersOf(pod) {
		if container.status().State.Running != nil {
			c.startContainer(box, container, true)
		}
	}
}

// podChanged follows up a write that the kubelet did not make.
func (c *Cluster) podChanged(k key) {
	pod := c.pod(k)
	if pod == nil {
		return
	}
	switch box := c.sandboxes[pod.UID]; {
	case box != nil && (isFinished(pod) || pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0):
		c.stop(box, *pod.Spec.TerminationGracePeriodSeconds)
	case box != nil:
		c.sync(box)
	case pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending && len(pod.Spec.SchedulingGates) == 0 &&
		(pod.Spec.SchedulerName == corev1.DefaultSchedulerName || pod.Spec.NodeName != ""):
		c.place(k, startDelay)
	}
}

func (c *Cluster) retryLater(box *sandbox) {
	if !slices.Contains(c.unconfigured, box) {
		c.unconfigured = append(c.unconfigured, box)
	}
}

// retryConfiguration gives the containers that lacked a ConfigMap, a Secret or an image another try.
func (c *Cluster) retryConfiguration() {
	stuck := c.unconfigured
	c.unconfigured = nil
	for _, box := range stuck {
		c.sync(box)
	}
}

// sync starts the containers whose turn has come.
func (c *Cluster) sync(box *sandbox) {
	if !box.open || box.stopping {
		return
	}
	c.editPod(box, func(pod *corev1.Pod) {
		heldUp, changed := false, false
		for _, container := range containersOf(pod) {
			previous, isNew := box.runs[container.Name], container.list == ephemeralList && !hasStatus(container)
			switch {
			case isFinished(pod), box.adopted && previous == nil && !isNew:
				continue
			case isNew, previous == nil && !heldUp && container.status().State.Waiting != nil, previous != nil && previous.due:
				c.startContainer(box, container, box.adopted && !isNew)
				changed = changed || container.list != ephemeralList
			}
			heldUp = heldUp || container.holdsUpTheRest()
		}
		if changed {
			summarize(pod)
		}
	})
}

func hasStatus(c container) bool {
	return slices.ContainsFunc(c.pod.Status.EphemeralContainerStatuses,
		func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
}

// containerEnded records the end of a run, and sets going what follows from it.
func (c *Cluster) containerEnded(box *sandbox, name string, r *containerRun, ended *corev1.ContainerStateTerminated) {
	r.ended = true
	c.notify()
	if c.lifetime.Err() != nil {
		return
	}
	c.editContainer(box, name, func(container container) {
		status := container.status()
		status.Ready = container.list == initList && !container.isSidecar() && ended.ExitCode == 0
		status.Started, status.State = new(false), corev1.ContainerState{Terminated: ended}
		if container.list != ephemeralList {
			summarize(container.pod)
		}
		if !container.isOver() {
			c.after(noticeDelay, func() { c.backOff(box, name, r) })
		}
	})
	if pod := c.pod(box.key); pod != nil && c.sandboxes[pod.UID] == box && (isFinished(pod) || box.stopping) {
		c.stop(box, *pod.Spec.TerminationGracePeriodSeconds)
	}
	c.sync(box)
}

func (c *Cluster) backOff(box *sandbox, name string, r *containerRun) {
	restart := func() {
		r.due = true
		c.sync(box)
	}
	if time.Since(r.began) > forgiveAfter {
		r.backOff = 0
	}
	if r.backOff == 0 || box.stopping {
		restart()
		return
	}
	c.after(r.backOff, restart)
	c.editContainer(box, name, func(container container) {
		status := container.status()
		status.LastTerminationState = status.State
		status.State = waiting("CrashLoopBackOff", "back-off "+r.backOff.String()+" restarting failed container="+name)
	})
}

// deletePod marks a pod, and returns it as marked.
func (c *Cluster) deletePod(k key, graceSeconds *int64) object {
	pod := c.pod(k)
	box := c.sandboxes[pod.UID]
	grace := max(*cmp.Or(graceSeconds, pod.Spec.TerminationGracePeriodSeconds), 0)
	if box == nil || isFinished(pod) {
		grace = 0
	}
	marked := c.objects[k]
	if earlier := pod.DeletionGracePeriodSeconds; earlier == nil || grace < *earlier {
		marked = marked.DeepCopy()
		marked.SetDeletionTimestamp(new(metav1.NewTime(time.Now().Add(time.Duration(grace) * time.Second))))
		marked.SetDeletionGracePeriodSeconds(&grace)
		c.commit(k, marked)
	}
	c.finalizeLater(k)
	if box != nil {
		box.stopping = false // a shorter grace period counts
		c.stop(box, grace)
	}
	return marked
}

// stop asks a pod's containers to end, and kills them after the grace period. Once none is left,
// it lets the deletion go ahead, if there is one.
func (c *Cluster) stop(box *sandbox, graceSeconds int64) {
	if !box.stopping {
		box.stopping = true
		for _, r := range box.runs {
			r.machine.Terminate()
		}
		c.after(time.Duration(graceSeconds)*time.Second, box.kill)
	}
	if !box.isEmpty() {
		return
	}
	c.editPod(box, func(pod *corev1.Pod) {
		if pod.DeletionTimestamp == nil {
			return
		}
		if !isFinished(pod) { // a container was waiting
			pod.Status.Phase = corev1.PodFailed
		}
		pod.DeletionGracePeriodSeconds = new(int64(0))
	})
}
