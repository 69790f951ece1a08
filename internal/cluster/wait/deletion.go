package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// describeDeletion says why an object still exists.
func describeDeletion(ctx context.Context, c *api.Client, event watch.Event) string {
	meta := event.Object.Metadata()
	switch {
	case meta.DeletionTimestamp == nil:
		return "no one has deleted it"
	case event.Pod != nil && status.Problem(event.Pod) != "":
		return status.Problem(event.Pod)
	}
	description := "it is being deleted" + status.DescribeFinalizers(meta.Finalizers)
	if slices.Contains(meta.Finalizers, status.ClaimProtection) {
		if users := usersOf(ctx, c, event.Object); len(users) > 0 {
			description += "; it is used by these pods" + termtext.Detail(strings.Join(users, ", "))
		}
	}
	if event.Object.APIVersion == "v1" && event.Object.Kind == "Namespace" {
		description += describeNamespace(event.Object)
	}
	return description
}

// describeNamespace ends a sentence with what holds a namespace, which has that in its conditions and its spec.
func describeNamespace(object *api.Object) string {
	var namespace corev1.Namespace
	_ = object.Decode(&namespace) // then there is nothing to add
	var description strings.Builder
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			fmt.Fprintf(&description, "; %s%s", condition.Type, termtext.Detail(condition.Message))
		}
	}
	if description.Len() == 0 && len(namespace.Spec.Finalizers) > 0 {
		return fmt.Sprintf("; its spec has the finalizers %s", namespace.Spec.Finalizers)
	}
	return description.String()
}

// usersOf returns the names of the pods that keep a claim from being deleted, if they can be listed.
func usersOf(ctx context.Context, c *api.Client, claim *api.Object) []string {
	ctx, cancel := afterTimeout(ctx)
	defer cancel()
	names, _ := api.SelectPods(ctx, c, api.Selection{Namespace: claim.Namespace},
		func(_ *api.Object, pod *corev1.Pod) (string, error) {
			if pod.Spec.NodeName == "" || !slices.Contains(status.Claims(pod), claim.Name) {
				return "", nil
			}
			return pod.Name, nil
		})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
