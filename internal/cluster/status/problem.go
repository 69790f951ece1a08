package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/termtext"
)

// Problem says in one sentence why a pod is not ready or has failed, or returns "".
// It names the earliest cause, and claims nothing that the pod's own fields do not show.
func Problem(pod *corev1.Pod) string { return explain(pod, &evidence{}) }

// Diagnose is [Problem] for a caller that has the pod's warnings, the oldest first, or could get them.
// It reports whether the problem is one whose cause only they hold.
func Diagnose(pod *corev1.Pod, warnings []Warning) (problem string, needsEvents bool) {
	events := &evidence{warnings: warnings}
	problem = explain(pod, events)
	return problem, events.wanted
}

func explain(pod *corev1.Pod, events *evidence) string {
	switch {
	case IsReady(pod) || pod.Status.Phase == corev1.PodSucceeded:
		return ""
	case pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp != nil:
		return "the pod is being deleted, and has stopped: " + whyFailed(pod)
	case pod.Status.Phase == corev1.PodFailed:
		return whyFailed(pod)
	case pod.DeletionTimestamp != nil:
		return whyTerminating(pod)
	}
	if why := whyUnscheduled(pod); why != "" {
		return why
	}
	if why := whyContainers(pod, events); why != "" {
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
				return describeContainer(pod, c, &evidence{})
			}
		}
	}
	return "the pod has failed, and its status gives no reason; see its events"
}

func whyTerminating(pod *corev1.Pod) string {
	problem := "the pod is being deleted, with a grace period until " + pod.DeletionTimestamp.UTC().Format(time.RFC3339)
	if disruption := condition(pod, corev1.DisruptionTarget); disruption.Status == corev1.ConditionTrue {
		problem += " (" + disruption.Reason + ")"
	}
	if len(pod.Finalizers) > 0 {
		problem += ", and stays until these finalizers are removed: " + strings.Join(pod.Finalizers, ", ")
	}
	return problem
}

func whyUnscheduled(pod *corev1.Pod) string {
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
		return "the pod cannot be scheduled" + termtext.Detail(cmp.Or(scheduled.Message, scheduled.Reason))
	}
	if len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) > 0 {
		return ""
	}
	return fmt.Sprintf("the scheduler %s has not placed the pod on a node yet",
		cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName))
}

func whyContainers(pod *corev1.Pod, events *evidence) string {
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
	}), events)
}

func describeContainer(pod *corev1.Pod, c Container, events *evidence) string {
	subject, spec := "container "+c.Name, SpecOf(pod, c.Name)
	if c.Kind != App {
		subject = c.Kind + " " + subject
	}
	switch {
	case c.State == Terminated:
		return subject + " " + describeEnd(c.Reason, c.ExitCode, c.Message, "its log") + killingProbe(spec, c, events)
	case c.State == Running && c.Kind == Init:
		return subject + " is still running, and the pod waits for it; see its log"
	case c.State == Running && !c.started:
		return subject + " is running, but has not passed its startup probe" +
			describeProbe(spec.StartupProbe, events.ofProbe(c, c.began, "Startup"))
	case c.State == Running:
		return subject + " is running, but is not passing its readiness probe" +
			describeProbe(spec.ReadinessProbe, events.ofProbe(c, c.began, "Readiness"))
	case c.IsStarting():
		return describeStart(pod, subject, events)
	case c.Reason == "CrashLoopBackOff" && c.ranBefore:
		return fmt.Sprintf("%s keeps ending (restarts: %d): its last run %s%s", subject, c.Restarts,
			describeEnd(c.LastReason, c.LastExitCode, "", "its previous log"), killingProbe(spec, c, events))
	case strings.Contains(c.Reason, "Image"):
		return fmt.Sprintf("%s cannot get its image %s (%s)%s", subject, c.Image, c.Reason, termtext.Detail(c.Message))
	}
	return fmt.Sprintf("%s cannot start (%s)%s", subject, c.Reason, termtext.Detail(c.Message))
}

func describeStart(pod *corev1.Pod, subject string, events *evidence) string {
	const remedy = " yet; if that lasts, the pod's events say why"
	hasSandbox := holds(pod, corev1.PodReadyToStartContainers) // and so what held that up is over
	if !hasSandbox {
		if cause := events.ofSetUp(); cause != "" {
			return fmt.Sprintf("node %s has not set up the pod%s", pod.Spec.NodeName, termtext.Detail(cause))
		}
	}
	if LacksSandbox(pod) {
		return fmt.Sprintf("node %s has not set up the pod's volumes%s or network%s",
			pod.Spec.NodeName, describeSources(pod), remedy)
	}
	return fmt.Sprintf("%s has not been started on node %s%s", subject, pod.Spec.NodeName, remedy)
}

// killingProbe tells of a probe that has failed in the container's last run, for which the node may have killed it.
func killingProbe(spec corev1.Container, c Container, events *evidence) string {
	if spec.LivenessProbe == nil && spec.StartupProbe == nil {
		return ""
	}
	if failure := events.ofProbe(c, c.began, "Liveness", "Startup"); failure != "" {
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
