// Package lookup finds the pod and the container that a caller means by a name such as "web-0" or "deploy/web".
package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A Target names one pod, or a workload's best pod. Package core documents its fields.
type Target struct {
	Namespace, Name string
	UID             types.UID
}

// Split returns the kind and the name in the target. Without a slash it is a pod's name.
func (t Target) Split() (kind, name string) {
	if kind, name, qualified := strings.Cut(t.Name, "/"); qualified {
		return kind, name
	}
	return kinds.Pods.Resource, t.Name
}

// Ref returns the pod or the workload that the target names.
func (t Target) Ref() api.Ref {
	kind, name := t.Split()
	return api.Ref{Kind: kind, Namespace: t.Namespace, Name: name, UID: t.UID}
}

// Workload returns the kind of the workload that the target names, if it names one.
func (t Target) Workload() (_ kinds.Resource, isWorkload bool) {
	kind, _ := t.Split()
	return kinds.Find(kinds.Workloads, kind)
}

// Find returns the pod that has the target's name now, whatever its UID.
func Find(ctx context.Context, c *api.Client, target Target) (*api.Object, *corev1.Pod, error) {
	namespace := c.Scope(ctx, kinds.Pods, target.Namespace)
	kind, name := target.Split()
	res, known := kinds.Find(append([]kinds.Resource{kinds.Pods}, kinds.Workloads...), kind)
	switch {
	case namespace == "":
		return nil, nil, fault.New(fault.Invalid, "%q needs one namespace, not %q", target.Name, api.AllNamespaces).
			WithHint("name its namespace, or pass a pod that a list returned")
	case name == "":
		return nil, nil, fault.New(fault.Invalid, "the target %q has no name", target.Name)
	case strings.Contains(name, "="):
		return nil, nil, fault.New(fault.Invalid, "the target %q is a selector, not a name", target.Name).
			WithHint("%s", caller.Words{
				Go: "pick a pod from Client.ListPods", Script: "pick a pod from pod.list(selector)",
				CommandLine: "pass it after -l",
			}.For(ctx))
	case !known:
		return nil, nil, fault.New(fault.Invalid, "the target %q is not a pod or a workload", target.Name).
			WithHint("write NAME, or one of pod/, deploy/, sts/, ds/, rs/, rc/, job/ and svc/ before the name")
	}
	object, err := c.GetObject(ctx, api.Location{Resource: res, Namespace: namespace, Name: name})
	if err != nil {
		return nil, nil, err
	}
	if !res.Is(kinds.Pods) {
		return BestPod(ctx, c, object)
	}
	pod, err := object.Pod()
	return object, pod, err
}

// PodByName is Find for a call that goes on, with a warning, if another pod has taken the target's name.
func PodByName(ctx context.Context, c *api.Client, target Target) (*corev1.Pod, error) {
	_, pod, err := Find(ctx, c, target)
	if err == nil && target.UID != "" && pod.UID != target.UID {
		c.Warn(ctx, "pod %s has been replaced since it was looked up; this call goes to the new pod of that name", pod.Name)
	}
	return pod, err
}

// PodByUID is Find for a call that must fail if another pod has taken the target's name.
func PodByUID(ctx context.Context, c *api.Client, target Target) (*corev1.Pod, error) {
	_, pod, err := FindByUID(ctx, c, target)
	return pod, err
}

// FindByUID is [PodByUID] for a caller that needs the pod's JSON too.
func FindByUID(ctx context.Context, c *api.Client, target Target) (*api.Object, *corev1.Pod, error) {
	object, pod, err := Find(ctx, c, target)
	if err == nil && target.UID != "" && pod.UID != target.UID {
		return nil, nil, fault.New(fault.NotFound, "pod %s is gone, and another has taken its name", pod.Name).
			WithHint("to mean whichever pod has the name, %s", caller.Words{
				Go: "leave the Target's UID empty", Script: "pass the name alone, as in p.name",
				CommandLine: "run the command again",
			}.For(ctx))
	}
	return object, pod, err
}

// Locate returns where the target's pod is, or would be, with no request. It refuses a workload.
func Locate(ctx context.Context, c *api.Client, target Target) (api.Location, error) {
	kind, name := target.Split()
	if !kinds.Pods.IsSpelt(kind) || name == "" || strings.Contains(name, "=") {
		return api.Location{}, fault.New(fault.Invalid, "the target %q is not the name of one pod", target.Name).
			WithHint("for the pods of a workload, %s",
				caller.Words{Go: "use Client.WaitPods", Script: `pass selector=k8s.get("deploy/NAME")`}.For(ctx))
	}
	return c.LocateIn(ctx, kinds.Pods, api.Ref{Namespace: target.Namespace, Name: name, UID: target.UID})
}

// ErrNoPods marks the error for a workload that has none.
var ErrNoPods = errors.New("has no pods")

// BestPod returns one of a workload's. It prefers ready to running, puts terminating last, and among equals takes the
// newest.
func BestPod(ctx context.Context, c *api.Client, owner *api.Object) (*api.Object, *corev1.Pod, error) {
	selection, err := api.PodsOf(owner)
	if err != nil {
		return nil, nil, err
	}
	type candidate struct {
		object  *api.Object
		rank    int
		created time.Time
	}
	candidates, err := api.SelectAs(ctx, c, kinds.Pods, selection, func(object *api.Object) (candidate, error) {
		pod, err := object.Pod()
		if err != nil {
			return candidate{}, err
		}
		staying := pod.DeletionTimestamp == nil
		preferences := []bool{status.IsReady(pod), staying && pod.Status.Phase == corev1.PodRunning, staying, true}
		return candidate{object: object, rank: slices.Index(preferences, true), created: pod.CreationTimestamp.Time}, nil
	})
	if err != nil {
		return nil, nil, err
	}
	if len(candidates) == 0 {
		return nil, nil, fault.New(fault.Unavailable, "%s %q %w: none of its own matches %s",
			strings.ToLower(owner.Kind), owner.Name, ErrNoPods, selection.Labels)
	}
	best := slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), b.created.Compare(a.created))
	})
	if len(candidates) > 1 {
		announce(ctx, c, owner, best.object, len(candidates))
	}
	pod, err := best.object.Pod()
	return best.object, pod, err
}

// announce says that one pod stands for a workload, whose pods the caller may have meant as a whole. A run is told
// once for each such pod.
func announce(ctx context.Context, c *api.Client, owner, pod *api.Object, count int) {
	type choice struct{ owner, pod types.UID }
	state, chosen := run.From(ctx), choice{owner: owner.UID, pod: pod.UID}
	if !state.Remembers(chosen) {
		state.Remember(chosen)
		c.Inform(ctx, "%s %q has %d pods; using only %s", strings.ToLower(owner.Kind), owner.Name, count, pod.Name)
	}
}
