package sim

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

var metricsResource = schema.GroupResource{Group: "metrics.k8s.io", Resource: "pods"}

func metricsKind() kind {
	k := kinds.New(metricsResource.Group+"/v1beta1", "PodMetrics", true)
	k.Resource = metricsResource.Resource
	return k
}

// SetUsage says what the metrics API reports for a running container, until that restarts. It takes quantities such
// as "250m" and "1Gi".
func (c *Cluster) SetUsage(pod Target, container, cpuUsed, memoryUsed string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	cpu, badCPU := resource.ParseQuantity(cpuUsed)
	memory, badMemory := resource.ParseQuantity(memoryUsed)
	r, err := c.running(pod, container)
	err = errors.Join(err, badCPU, badMemory)
	if err == nil {
		r.usage = corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}
	}
	return err
}

type podMetrics struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Timestamp                    metav1.Time        `json:"timestamp"`
	Containers                   []containerMetrics `json:"containers"`
}

type containerMetrics struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

// withSamples adds a sample for each running pod that no fixture has given one. Those of a recording get none, as the
// cluster had none. The caller holds the lock.
func (c *Cluster) withSamples(objects map[key]object) map[key]object {
	objects = maps.Clone(objects)
	for _, box := range c.sandboxes {
		k := newKey(metricsResource, box.key.namespace, box.key.name)
		if objects[k] != nil || c.objects[box.key] == nil || c.originOf(box.key) == recorded {
			continue
		}
		sample := &podMetrics{Timestamp: metav1.Now()}
		sample.SetGroupVersionKind(metricsKind().GroupVersionKind())
		sample.Namespace, sample.Name, sample.Labels = k.namespace, k.name, c.objects[box.key].GetLabels()
		for _, name := range slices.Sorted(maps.Keys(box.runs)) {
			usage := box.runs[name].usage
			if usage == nil {
				usage = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"),
					corev1.ResourceMemory: resource.MustParse("1Mi")}
			}
			if !box.runs[name].ended {
				sample.Containers = append(sample.Containers, containerMetrics{Name: name, Usage: usage})
			}
		}
		if len(sample.Containers) > 0 {
			objects[k] = toObject(sample)
		}
	}
	return objects
}
