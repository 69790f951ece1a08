// Command cloudnativepg runs a command through CloudNativePG, which runs it again if its error has words such as
// "connection reset".
package main

import (
	"context"
	"time"

	"github.com/cloudnative-pg/cloudnative-pg/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/e2e/adopters/program"
)

func main() { program.Main(run) }

func run(ctx context.Context, config *rest.Config, namespace, name string, argv []string) (string, string, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return "", "", err
	}
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	return utils.ExecCommand(ctx, client, config, pod, "main", new(10*time.Minute), argv...)
}
