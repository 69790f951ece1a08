package logs

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// delays has what was last said of each pod in which a container that is followed has not started.
type delays map[types.UID]string

// explain says which of the wanted containers have no log yet, and why, unless it has just said the same.
func (d delays) explain(ctx context.Context, c *api.Client, event watch.Event, wanted []status.Container) {
	pod := event.Pod
	var names []string
	for _, container := range wanted {
		if !container.HasRun() {
			names = append(names, pod.Name+"/"+container.Name)
		}
	}
	if len(names) == 0 || event.Left() {
		delete(d, pod.UID)
		return
	}
	say, format := c.Inform, "waiting for %s to start"
	if status.HasFinished(pod) {
		say, format = c.Warn, "there is no log of %s, as the pod has ended first"
	}
	message := fmt.Sprintf(format, strings.Join(names, ", "))
	if problem := status.Problem(pod); problem != "" {
		message += ": " + problem
	}
	if message != d[pod.UID] {
		d[pod.UID] = message
		say(ctx, "%s", message)
	}
}
