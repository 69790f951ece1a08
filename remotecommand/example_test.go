package remotecommand_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/remotecommand" // was "k8s.io/client-go/tools/remotecommand"
)

// This is client-go's usual way to run a command. Only the import has changed.
func Example() {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	if err := cluster.Add(webPod); err != nil {
		log.Panic(err)
	}
	config := cluster.Config()

	request := coreclient.NewForConfigOrDie(config).RESTClient().Post().
		Namespace("default").Resource("pods").Name("web-0").SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Command: []string{"sh", "-c", "echo hello; exit 7"}, Stdout: true,
		}, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(config, "POST", request.URL())
	if err == nil {
		err = executor.StreamWithContext(context.Background(), remotecommand.StreamOptions{Stdout: os.Stdout})
	}
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		fmt.Println("the code is", exit.Code)
	}
	// Output:
	// hello
	// the code is 7
}

const webPod = `{apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: main, image: busybox}]}}`
