package debug

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Try implements [command.Trier]. The server's admission gets to see the container, or the pod, in a dry run.
func (r *runner) Try(ctx context.Context) (detail string, _ error) {
	if err := r.checkAccess(ctx); err != nil {
		return "", err
	}
	if err := r.client.Require(ctx, r.call.Container.PodLocation(), "", "list", "watch"); err != nil {
		return "", err
	}
	request := r.creation()
	if r.ownsPod() {
		i := slices.IndexFunc(r.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == r.name })
		detail = "in a pod of its own"
		if i >= 0 {
			detail = "with the image " + r.pod.Spec.Containers[i].Image + ", " + detail
		}
	} else {
		request, detail = r.addition(r.pod), "with the image "+r.container.Image
	}
	_, err := r.client.Do(ctx, request.AsDryRun())
	return detail, err
}
