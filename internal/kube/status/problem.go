package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// Problem says in one sentence why a pod is not ready or has failed, or returns "".
// It names the earliest cause, and claims nothing that the pod's own fields do not show.
func Problem(pod *corev1.Pod) string { return explain(pod, &diagnosis{}) }

// Diagnose is [Problem] for a caller that has evidence, or could get it. It also says which would help.
func Diagnose(pod *corev1.Pod, evidence Evidence) (string, Needs) {
	d := &diagnosis{Evidence: evidence}
	problem := explain(pod, d)
	return problem, d.needs
}

func explain(pod *corev1.Pod, d *diagnosis) string {
	switch {
	case pod.DeletionTimestamp != nil && (len(pod.Finalizers) > 0 || !HasFinished(pod)):
		return whyTerminating(pod)
	case IsReady(pod) || pod.Status.Phase == corev1.PodSucceeded:
		return ""
	case pod.DeletionTimestamp != nil:
		return whyTerminating(pod) + ": " + whyFailed(pod)
	case pod.Status.Phase == corev1.PodFailed:
		return whyFailed(pod)
	}
	if why := whyUnscheduled(pod, d); why != "" {
		return why
	}
	if why := whyContainers(pod, d); why != "" {
		return why
	}
	return whyNotReady(pod)
}

func whyFailed(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return "the pod has failed (" + pod.Status.Reason + ")" + termtext.Detail(pod.Status.Message)
	}
	// A sidecar is killed when the others are done, so its code is the last thing to blame.
	for _, kind := range []string{Init, App, Sidecar} {
		for _, c := range Containers(pod) {
			if c.Kind == kind && c.hasFailed() {
				return describeContainer(pod, c, &diagnosis{})
			}
		}
	}
	return "the pod has failed, and its status gives no reason; see its events"
}

func whyUnscheduled(pod *corev1.Pod, d *diagnosis) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	if len(pod.Spec.SchedulingGates) > 0 {
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		return "the pod is not scheduled until these gates are removed: " + strings.Join(gates, ", ")
	}
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		problem := "the pod cannot be scheduled" + termtext.Detail(cmp.Or(scheduled.Message, scheduled.Reason))
		if aboutVolumes.MatchString(scheduled.Message) {
			problem += d.describeClaims(pod, true)
		}
		return problem
	}
	if len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) > 0 {
		return ""
	}
	return fmt.Sprintf("the scheduler %s has not placed the pod on a node yet%s",
		cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName), d.describeClaims(pod, false))
}

func whyContainers(pod *corev1.Pod, d *diagnosis) string {
	initialized := holds(pod, corev1.PodInitialized)
	var unready []Container
	for _, c := range Containers(pod) {
		switch {
		case c.Kind == Ephemeral, c.Kind == Init && (initialized || c.ExitCode == 0):
		case c.Kind == Init || !c.Ready || c.State != Running:
			unready = append(unready, c)
		}
	}
	if len(unready) == 0 {
		return ""
	}
	// One that is broken explains more than one that waits its turn, and an init container goes first.
	rank := func(c Container) int {
		broken := c.hasFailed() || c.State == Waiting && !c.IsStarting()
		return slices.Index([]bool{broken, c.Kind == Init && c.State == Running, c.State == Running, true}, true)
	}
	return describeContainer(pod, slices.MinFunc(unready, func(a, b Container) int {
		return cmp.Compare(rank(a), rank(b))
	}), d)
}

func describeContainer(pod *corev1.Pod, c Container, d *diagnosis) string {
	subject, spec := "container "+c.Name, SpecOf(pod, c.Name)
	if c.Kind != App {
		subject = c.Kind + " " + subject
	}
	switch {
	case c.State == Terminated && c.ExitCode == 0 && !MayRestart(pod, c) && len(runningApps(pod)) > 0:
		return subject + " exited with code 0, and the pod does not finish while these containers run: " +
			strings.Join(runningApps(pod), ", ")
	case c.State == Terminated:
		return subject + " " + describeEnd(c.Reason, c.ExitCode, c.Message, "its log") + whyKilled(spec, c, d)
	case c.State == Running && c.Kind == Init:
		return subject + " is still running, and the pod waits for it; see its log"
	case c.State == Running && !c.started:
		return subject + " is running, but has not passed its startup probe" +
			describeProbe(spec.StartupProbe, d.probeFailure(c, "Startup"))
	case c.State == Running:
		return subject + " is running, but is not passing its readiness probe" +
			describeProbe(spec.ReadinessProbe, d.probeFailure(c, "Readiness"))
	case c.IsStarting():
		return describeStart(pod, subject, d)
	case c.Reason == "CrashLoopBackOff" && c.ranBefore:
		return fmt.Sprintf("%s keeps ending (restarts: %d): its last run %s%s", subject, c.Restarts,
			describeEnd(c.LastReason, c.LastExitCode, "", "its previous log"), whyKilled(spec, c, d))
	case strings.Contains(c.Reason, "Image"):
		return fmt.Sprintf("%s cannot get its image %s (%s)%s", subject, c.Image, c.Reason, termtext.Detail(c.Message))
	}
	return fmt.Sprintf("%s cannot start (%s)%s", subject, c.Reason, termtext.Detail(c.Message))
}

func runningApps(pod *corev1.Pod) (names []string) {
	for _, c := range Containers(pod) {
		if c.Kind == App && c.State == Running {
			names = append(names, c.Name)
		}
	}
	return names
}

// describeStart says why a container has not been started, although nothing is known to be wrong with it.
//
// Before Kubernetes 1.37 a node reports on a pod only once it has tried to start all of the containers that are due.
// So the pod still seems to lack its sandbox while an image is being pulled, and while a postStart hook runs.
func describeStart(pod *corev1.Pod, subject string, d *diagnosis) string {
	const remedy = "; if that lasts, the pod's events say why"
	node := pod.Spec.NodeName
	d.needs.Warnings, d.needs.NormalEvents = true, true
	if cause := d.setUpFailure(); cause != "" && !holds(pod, corev1.PodReadyToStartContainers) {
		return fmt.Sprintf("node %s has not set up the pod%s", node, termtext.Detail(cause))
	}
	step := d.lastStep()
	spec := SpecOf(pod, step.container())
	isPending := slices.ContainsFunc(Containers(pod), func(c Container) bool {
		return c.Name == spec.Name && c.IsStarting()
	})
	switch {
	case isPending && step.Reason == "Pulling":
		return fmt.Sprintf("node %s is pulling the image %s of container %s", node, spec.Image, spec.Name)
	case isPending && step.Reason == "Started" && hasPostStartHook(spec):
		return fmt.Sprintf("container %s has started, and node %s has not reported the end of its postStart hook",
			spec.Name, node)
	case step.Reason == "" && slices.ContainsFunc(pod.Spec.Containers, hasPostStartHook):
		return fmt.Sprintf("node %s has not reported that %s runs, which it does only after the postStart hook%s",
			node, subject, remedy)
	case step.Reason == "" && LacksSandbox(pod):
		return fmt.Sprintf("node %s has not set up the pod's volumes%s or network yet, or is still pulling an image%s",
			node, describeSources(pod), remedy)
	}
	return fmt.Sprintf("%s has not been started on node %s yet%s", subject, node, remedy)
}

// whyKilled tells of a hook or a probe that has failed in the container's last run, for which the node may have
// killed it.
func whyKilled(spec corev1.Container, c Container, d *diagnosis) string {
	if hasPostStartHook(spec) && d.hookHasFailed(c) {
		return "; in that run its postStart hook failed"
	}
	if spec.LivenessProbe == nil && spec.StartupProbe == nil {
		return ""
	}
	if failure := d.probeFailure(c, "Liveness", "Startup"); failure != "" {
		return "; in that run: " + failure
	}
	return ""
}

// describeProbe leaves a probe's command and query out, as they may hold a password. failure may be empty.
func describeProbe(probe *corev1.Probe, failure string) string {
	remedy := "; the pod's events say why it fails"
	if failure != "" {
		remedy = ": " + failure
	}
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		path, _, _ := strings.Cut(probe.HTTPGet.Path, "?")
		return fmt.Sprintf(" (GET %s on port %s)%s", path, probe.HTTPGet.Port.String(), remedy)
	case probe.TCPSocket != nil:
		return fmt.Sprintf(" (TCP port %s)%s", probe.TCPSocket.Port.String(), remedy)
	}
	return remedy
}

// describeSources names the objects that a pod's volumes need, one of which is often missing.
func describeSources(pod *corev1.Pod) string {
	var sources []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Secret != nil:
			sources = append(sources, "Secret "+volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			sources = append(sources, "ConfigMap "+volume.ConfigMap.Name)
		case volume.PersistentVolumeClaim != nil:
			sources = append(sources, "claim "+volume.PersistentVolumeClaim.ClaimName)
		}
	}
	if len(sources) == 0 {
		return ""
	}
	return " (from " + strings.Join(sources, ", ") + ")"
}

func describeEnd(reason string, code int, message, log string) string {
	switch reason {
	case "OOMKilled":
		return "was killed for lack of memory (OOMKilled); raise its memory limit, or find what grows"
	case "StartError", "ContainerCannotRun":
		return "could not start (" + reason + ")" + cmp.Or(termtext.Detail(message), "; check its command")
	}
	if code == UnknownCode {
		return fmt.Sprintf("ended with a code that the runtime does not know%s; see %s", termtext.Detail(message), log)
	}
	return fmt.Sprintf("exited with code %d%s; see %s", code, termtext.Detail(message), log)
}

func whyNotReady(pod *corev1.Pod) string {
	for _, gate := range pod.Spec.ReadinessGates {
		if !holds(pod, gate.ConditionType) {
			return fmt.Sprintf("the containers are ready, but the readiness gate %s is not met%s",
				gate.ConditionType, termtext.Detail(condition(pod, gate.ConditionType).Message))
		}
	}
	ready := condition(pod, corev1.PodReady)
	return fmt.Sprintf(
		"the containers were last reported ready, but the pod is not%s; check whether node %s is still reporting",
		termtext.Detail(cmp.Or(pod.Status.Message, ready.Message, ready.Reason)), pod.Spec.NodeName)
}
