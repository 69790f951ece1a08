package read

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A Usage is the latest sample of what a pod uses. Package core documents its fields.
type Usage struct {
	Namespace, Pod string
	Time           time.Time
	Containers     []ContainerUsage
}

// A ContainerUsage is in cores and bytes.
type ContainerUsage struct {
	Name   string
	CPU    float64
	Memory int64
}

// Top returns the usage of the selected pods that the metrics API has a sample of.
func Top(ctx context.Context, c *discovery.Client, selection api.Selection) ([]Usage, error) {
	if err := c.Policy.PermitRead(c.PodsIn(ctx, selection.Namespace).Target()); err != nil {
		return nil, err
	}
	selection, err := c.ResolveWorkload(ctx, selection)
	if err != nil {
		return nil, err
	}
	res, err := c.ResolveKind(ctx, "pods.metrics.k8s.io")
	if fault.Is(err, fault.NotFound) {
		return nil, fault.New(fault.NotFound, "the cluster has no metrics API").WithHint("metrics-server provides it")
	} else if err != nil {
		return nil, err
	}
	byLabels := api.Selection{Namespace: selection.Namespace, Labels: selection.Labels, Name: selection.Name}
	all, err := api.SelectAs(ctx, c.Client, res, byLabels, usageIn)
	if err != nil || selection.Owner == nil && selection.Fields == "" {
		return all, err
	}
	// A sample has its pod's labels, but neither its owner nor its other fields.
	selected := map[[2]string]bool{}
	pods, err := api.SelectAs(ctx, c.Client, kinds.Pods, selection, api.Unconverted)
	for _, pod := range pods {
		selected[[2]string{pod.Namespace, pod.Name}] = true
	}
	return slices.DeleteFunc(all, func(u Usage) bool { return !selected[[2]string{u.Namespace, u.Pod}] }), err
}

func usageIn(object *api.Object) (Usage, error) {
	var sample struct {
		Timestamp  metav1.Time `json:"timestamp"`
		Containers []struct {
			Name  string              `json:"name"`
			Usage corev1.ResourceList `json:"usage"`
		} `json:"containers"`
	}
	err := object.Decode(&sample)
	usage := Usage{Namespace: object.Namespace, Pod: object.Name, Time: sample.Timestamp.Time}
	for _, c := range sample.Containers {
		const nanocores = 1e9 // as a division gives the nearest float, which 250 * 0.001 need not be
		cores := float64(c.Usage.Cpu().ScaledValue(resource.Nano)) / nanocores
		memory := c.Usage.Memory().Value()
		usage.Containers = append(usage.Containers, ContainerUsage{Name: c.Name, CPU: cores, Memory: memory})
	}
	return usage, err
}
