// Package program is what the programs of the test modules share. It imports no more of kstar than a project would.
package program

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/remotecommand"
)

// An Exec is a project's own way to run argv in the container "main" of a pod. It returns stdout and stderr.
type Exec func(ctx context.Context, config *rest.Config, namespace, pod string, argv []string) (string, string, error)

// Main takes the arguments KUBECONFIG NAMESPACE POD COMMAND..., and prints the command's outputs and its outcome.
func Main(run Exec) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	var stdout, stderr string
	if err == nil {
		stdout, stderr, err = run(context.Background(), config, os.Args[2], os.Args[3], os.Args[4:])
	}
	outcome := fmt.Sprint(err)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		outcome = fmt.Sprint("code ", exit.Code)
	} else if errors.Is(err, remotecommand.ErrOutcomeUnknown) {
		outcome = "unknown"
	}
	fmt.Printf("%q %q %s", stdout, stderr, outcome)
}
