package forward

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A destination is where a forward's target and port lead at one moment.
type destination struct {
	pod         *corev1.Pod
	port        intstr.IntOrString // of the pod
	servicePort int                // zero unless the target is a Service
}

// findDestination takes a Service's port and its selector from one reading of it, as either may change.
func (f *Forward) findDestination(ctx context.Context) (destination, error) {
	if kind, _ := f.target.Workload(); !kind.Is(kinds.Services) {
		pod, err := lookup.PodByUID(ctx, f.client, f.target)
		return destination{pod: pod, port: f.port}, err
	}
	object, err := f.client.GetIn(ctx, kinds.Services, f.target.Ref())
	var service corev1.Service
	if err == nil {
		err = object.Decode(&service)
	}
	if err != nil {
		return destination{}, err
	}
	port, err := portOfService(&service, f.port)
	if err != nil {
		return destination{}, err
	}
	_, pod, err := lookup.BestPod(ctx, f.client, object)
	inPod := cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
	return destination{pod: pod, port: inPod, servicePort: int(port.Port)}, err
}

func portOfService(service *corev1.Service, wanted intstr.IntOrString) (corev1.ServicePort, error) {
	var offered []string
	for _, port := range service.Spec.Ports {
		switch number := intstr.FromInt32(port.Port); {
		case !isTCP(port.Protocol):
		case wanted == number || wanted == intstr.FromString(port.Name):
			return port, nil
		default:
			offered = append(offered, strings.TrimSpace(number.String()+" "+port.Name))
		}
	}
	return corev1.ServicePort{}, fault.New(fault.NotFound, "service %s has no TCP port %s", service.Name, &wanted).
		WithHint("its ports are: %s", strings.Join(offered, ", "))
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }

// number returns that of the port in the pod.
func (d destination) number() (int, error) {
	if d.port.Type == intstr.Int {
		return d.port.IntValue(), nil
	}
	for _, container := range slices.Concat(d.pod.Spec.Containers, d.pod.Spec.InitContainers) {
		for _, declared := range container.Ports {
			if declared.Name == d.port.StrVal && isTCP(declared.Protocol) {
				return int(declared.ContainerPort), nil
			}
		}
	}
	hint := "give the number of a TCP port"
	if d.servicePort != 0 {
		hint = "correct the Service's targetPort, or forward to the pod"
	}
	return 0, fault.New(fault.NotFound, "pod %s has no TCP port named %q", d.pod.Name, d.port.StrVal).WithHint("%s", hint)
}
