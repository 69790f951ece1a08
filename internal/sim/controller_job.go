package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// A jobRecord is what a Job's controller must remember of pods that may be gone.
type jobRecord struct {
	running                    map[types.UID]bool // false for a pod that has been counted
	succeeded, failed, ignored int32
	verdict                    string // why the podFailurePolicy fails the Job, if it does
	notBefore                  time.Time
	deadline                   time.Time // at which the controller is going to be enqueued
}

// runJob returns the Job's new status. The caller holds the lock.
func (c *Cluster) runJob(ctl *controller, w *workload) *batchv1.JobStatus {
	job := as[batchv1.Job](c.objects[ctl.key])
	status, active := &job.Status, ctl.membersWhere((*member).isLive)
	ended := slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
	if ended || isTrue(job.Spec.Suspend) {
		if !ended { // its deadline counts anew once it is resumed
			status.StartTime = nil
		}
		c.deleteOne(active)
		return status
	}
	status.StartTime = cmp.Or(status.StartTime, new(metav1.Now().Rfc3339Copy()))
	isOverdue := c.awaitDeadline(ctl, job)
	failuresBefore := ctl.job.failed + ctl.job.ignored
	ctl.countOutcomes(job)
	status.Succeeded, status.Failed = ctl.job.succeeded, ctl.job.failed
	if failures := ctl.job.failed + ctl.job.ignored; failures > failuresBefore {
		delay := min(firstBackOff<<min(failures-1, 10), maxBackOff)
		ctl.job.notBefore = time.Now().Add(delay)
		c.after(delay, func() { c.enqueue(ctl) })
	}
	var restarts int32
	for _, m := range active {
		for _, container := range slices.Concat(m.pod.Status.InitContainerStatuses, m.pod.Status.ContainerStatuses) {
			restarts += container.RestartCount
		}
	}
	end := func(as batchv1.JobConditionType, reason, message string) {
		status.Conditions = append(status.Conditions, batchv1.JobCondition{
			Type: as, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
		})
		c.enqueue(ctl)
	}
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	limit := ptr.Deref(job.Spec.BackoffLimit, 6)
	remaining := ptr.Deref(job.Spec.Completions, parallelism) - status.Succeeded
	status.Active = 0
	switch {
	case ctl.job.verdict != "":
		end(batchv1.JobFailed, batchv1.JobReasonPodFailurePolicy, ctl.job.verdict)
	case status.Failed > limit || restarts >= max(limit, 1):
		end(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case isOverdue:
		end(batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline")
	case remaining <= 0 && parallelism > 0:
		status.CompletionTime = new(metav1.Now())
		end(batchv1.JobComplete, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	default:
		status.Active = int32(len(active)) //nolint:gosec // a fixture's size
		most := min(parallelism, remaining, maxReplicas)
		for ; status.Active < most && !time.Now().Before(ctl.job.notBefore); status.Active++ {
			c.createPod(ctl, w, -1, "")
		}
	}
	return status
}

// awaitDeadline has the controller act when a Job's activeDeadlineSeconds are over, and reports whether they are.
func (c *Cluster) awaitDeadline(ctl *controller, job *batchv1.Job) bool {
	if job.Spec.ActiveDeadlineSeconds == nil {
		return false
	}
	deadline := job.Status.StartTime.Add(secondsToDuration(*job.Spec.ActiveDeadlineSeconds))
	if !deadline.Equal(ctl.job.deadline) {
		ctl.job.deadline = deadline
		c.after(time.Until(deadline), func() { c.enqueue(ctl) })
	}
	return !time.Now().Before(deadline)
}

// countOutcomes counts each pod once. One that is deleted before it has succeeded has failed.
func (ctl *controller) countOutcomes(job *batchv1.Job) {
	before := ctl.job.running
	ctl.job.running = map[types.UID]bool{}
	for _, m := range ctl.members {
		wasRunning, isKnown := before[m.uid]
		delete(before, m.uid)
		isCounted := isKnown && !wasRunning
		ctl.job.running[m.uid] = m.isLive() && !isCounted
		switch action, why := judgeFailure(job.Spec.PodFailurePolicy, m.pod); {
		case m.isLive(), isCounted:
		case m.pod.Status.Phase == corev1.PodSucceeded && m.pod.DeletionTimestamp == nil:
			ctl.job.succeeded++
		case action == batchv1.PodFailurePolicyActionIgnore:
			ctl.job.ignored++
		case action == batchv1.PodFailurePolicyActionFailJob:
			ctl.job.verdict = cmp.Or(ctl.job.verdict, why)
			ctl.job.failed++
		default:
			ctl.job.failed++
		}
	}
	for _, wasRunning := range before { // those that have gone
		if wasRunning {
			ctl.job.failed++
		}
	}
}

// judgeFailure returns the action of the first rule about exit codes that a failed pod matches, and the words with
// which the real controller says so. With no such rule the failure counts.
func judgeFailure(policy *batchv1.PodFailurePolicy, pod *corev1.Pod) (batchv1.PodFailurePolicyAction, string) {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range policy.Rules {
		for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
			if matchesExitCodes(rule.OnExitCodes, status) {
				return rule.Action, fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d matching %s rule at index %d",
					status.Name, pod.Namespace, pod.Name, status.State.Terminated.ExitCode, rule.Action, i)
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func matchesExitCodes(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, status corev1.ContainerStatus) bool {
	ended := status.State.Terminated
	if codes == nil || ended == nil || ended.ExitCode == 0 ||
		codes.ContainerName != nil && *codes.ContainerName != status.Name {
		return false
	}
	return slices.Contains(codes.Values, ended.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
}
