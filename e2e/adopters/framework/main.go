// Command framework runs a command through Kubernetes' e2e-framework.
package main

import (
	"bytes"
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"

	"github.com/kstar-run/kstar/e2e/adopters/program"
)

func main() { program.Main(run) }

func run(ctx context.Context, config *rest.Config, namespace, pod string, argv []string) (string, string, error) {
	client, err := resources.New(config)
	if err != nil {
		return "", "", err
	}
	var stdout, stderr bytes.Buffer
	err = client.ExecInPod(ctx, namespace, pod, "main", argv, &stdout, &stderr)
	return stdout.String(), stderr.String(), err
}
