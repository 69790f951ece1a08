package read

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// EvidenceTimeout bounds the reading of evidence for a problem, which is true without it too.
const EvidenceTimeout = 5 * time.Second

// Problems returns the problem of each pod, with the cause that its events or claims give. One list of each serves all
// of the pods, and none is made unless a pod needs it. If it fails, the problems say what the pods themselves show.
func Problems(ctx context.Context, c *api.Client, pods []*corev1.Pod) []string {
	var needEvents, needClaims []*corev1.Pod
	var needNormalEvents bool
	for _, pod := range pods {
		_, needs := status.Diagnose(pod, status.Evidence{})
		if needs.Warnings {
			needEvents = append(needEvents, pod)
		}
		if needs.Claims {
			needClaims = append(needClaims, pod)
		}
		needNormalEvents = needNormalEvents || needs.NormalEvents
	}
	ctx, cancel := context.WithTimeout(ctx, EvidenceTimeout)
	defer cancel()
	events, claims := eventsByPod(ctx, c, needEvents, needNormalEvents), unboundClaims(ctx, c, needClaims)

	problems := make([]string, len(pods))
	for i, pod := range pods {
		uid := kubeletUID(&pod.ObjectMeta)
		isOfAnotherPod := func(e Event) bool { return e.About.UID != "" && string(e.About.UID) != uid }
		evidence := status.Evidence{UnboundClaims: claims[pod.Namespace]}
		for _, e := range events[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] {
			if !isOfAnotherPod(e) {
				evidence.Events = append(evidence.Events,
					status.Event{Reason: e.Reason, Message: e.Message, FieldPath: e.About.FieldPath, Time: e.Time})
			}
		}
		problems[i], _ = status.Diagnose(pod, evidence)
	}
	return problems
}

// eventsByPod returns the warnings about pods, or all of their events. It may return those of other pods too.
func eventsByPod(ctx context.Context, c *api.Client, pods []*corev1.Pod, all bool) map[types.NamespacedName][]Event {
	if len(pods) == 0 {
		return nil
	}
	wanted := fields.Set{"involvedObject.kind": kinds.Pods.Kind}
	if !all {
		wanted["type"] = corev1.EventTypeWarning
	}
	if len(pods) == 1 {
		wanted["involvedObject.name"] = pods[0].Name
	}
	events, _ := SelectEvents(ctx, c, api.Selection{Namespace: namespaceOf(pods), Fields: wanted.String()})
	byPod := map[types.NamespacedName][]Event{}
	for _, e := range events {
		key := types.NamespacedName{Namespace: e.Object.Namespace, Name: e.About.Name}
		byPod[key] = append(byPod[key], e)
	}
	return byPod
}

// unboundClaims returns the names of the claims that have no volume, for each namespace of pods.
func unboundClaims(ctx context.Context, c *api.Client, pods []*corev1.Pod) map[string][]string {
	if len(pods) == 0 {
		return nil
	}
	objects, _ := api.SelectAs(ctx, c, kinds.VolumeClaims, api.Selection{Namespace: namespaceOf(pods)}, api.Unconverted)
	unbound := map[string][]string{}
	for _, object := range objects {
		var claim corev1.PersistentVolumeClaim
		if object.Decode(&claim) == nil && claim.Status.Phase != corev1.ClaimBound {
			unbound[claim.Namespace] = append(unbound[claim.Namespace], claim.Name)
		}
	}
	return unbound
}

// namespaceOf returns the narrowest scope of a list that covers pods, of which there is at least one.
func namespaceOf(pods []*corev1.Pod) string {
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace != pods[0].Namespace }) {
		return api.AllNamespaces
	}
	return pods[0].Namespace
}
