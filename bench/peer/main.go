// Command peer does the benchmark's jobs with client-go alone, unthrottled and over SPDY.
//
//	peer exec TIMES POD[,POD...] COMMAND...    in all the pods at once, so many times in a row
//	peer list
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
)

func main() {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := loader.ClientConfig()
	check(err)
	namespace, _, err := loader.Namespace()
	check(err)
	config.QPS = -1
	client, err := typed.NewForConfig(config)
	check(err)

	if os.Args[1] == "list" {
		pods, err := client.Pods(namespace).List(context.Background(), metav1.ListOptions{})
		check(err)
		for i := range pods.Items {
			fmt.Println(pods.Items[i].Name, pods.Items[i].Status.Phase)
		}
		return
	}
	times, err := strconv.Atoi(os.Args[2])
	check(err)
	var running sync.WaitGroup
	for pod := range strings.SplitSeq(os.Args[3], ",") {
		running.Go(func() {
			for range times {
				check(execute(config, client.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod), os.Args[4:]))
			}
		})
	}
	running.Wait()
}

func execute(config *rest.Config, pod *rest.Request, command []string) error {
	options := &corev1.PodExecOptions{Command: command, Stdout: true, Stderr: true}
	request := pod.SubResource("exec").VersionedParams(options, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, request.URL())
	if err != nil {
		return err
	}
	return executor.StreamWithContext(context.Background(),
		remotecommand.StreamOptions{Stdout: os.Stdout, Stderr: os.Stderr})
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
