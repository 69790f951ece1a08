package forward

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// mapServicePort turns the port of a Service into that of its pods.
func (f *Forward) mapServicePort(ctx context.Context) error {
	if kind, _ := f.target.Workload(); !kind.Is(kinds.Services) {
		return nil
	}
	object, err := f.client.GetIn(ctx, kinds.Services, f.target.Ref())
	var service corev1.Service
	if err == nil {
		err = object.Decode(&service)
	}
	if err != nil {
		return err
	}
	var offered []string
	for _, port := range service.Spec.Ports {
		switch number := intstr.FromInt32(port.Port); {
		case !isTCP(port.Protocol):
		case f.port != number && f.port != intstr.FromString(port.Name):
			offered = append(offered, strings.TrimSpace(number.String()+" "+port.Name))
		default:
			f.port, f.servicePort = cmp.Or(port.TargetPort, number), int(port.Port)
			return nil
		}
	}
	return fault.New(fault.NotFound, "service %s has no TCP port %s", service.Name, &f.port).
		WithHint("its ports are: %s", strings.Join(offered, ", "))
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }

func portOf(pod *corev1.Pod, port intstr.IntOrString) (int, error) {
	if port.Type == intstr.Int {
		return port.IntValue(), nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, declared := range container.Ports {
			if declared.Name == port.StrVal && isTCP(declared.Protocol) {
				return int(declared.ContainerPort), nil
			}
		}
	}
	return 0, fault.New(fault.NotFound, "pod %s has no TCP port named %q", pod.Name, port.StrVal).
		WithHint("give its number")
}
