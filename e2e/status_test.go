//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func minorVersion(t *testing.T, c *testkit.Cluster) uint {
	info, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerVersion()
	testkit.Must(t, err)
	return version.MustParseGeneric(info.GitVersion).Minor()
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomContainerStatus(random *rand.Rand, name string) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: name, Image: "image", Ready: pick(random, true, true, false),
		Started: pick(random, nil, new(true), new(true), new(false)), RestartCount: pick[int32](random, 0, 0, 1, 7),
	}
	switch random.IntN(7) {
	case 0, 1:
		status.State.Running = &corev1.ContainerStateRunning{}
	case 2:
		status.State.Waiting = &corev1.ContainerStateWaiting{
			Reason: pick(random, "", "PodInitializing", "CrashLoopBackOff", "ErrImagePull"),
		}
	case 3, 4:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: pick(random, "Completed", "Completed", "")}
	case 5:
		status.State.Terminated = &corev1.ContainerStateTerminated{
			ExitCode: pick[int32](random, 1, 137), Signal: pick[int32](random, 0, 9),
			Reason: pick(random, "", "Error", "OOMKilled"),
		}
	}
	return status
}

// randomPod returns a pod that no scheduler will place, so that its status stays as it is written.
func randomPod(random *rand.Rand, name string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: corev1.PodSpec{SchedulerName: "nobody"},
	}
	pod.Name = name
	for i := range random.IntN(4) {
		container := corev1.Container{Name: fmt.Sprint("init-", i), Image: "image", RestartPolicy: pick(random,
			nil, new(corev1.ContainerRestartPolicyAlways))}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses,
			randomContainerStatus(random, container.Name))
	}
	for i := range 1 + random.IntN(3) {
		container := corev1.Container{Name: fmt.Sprint("app-", i), Image: "image"}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
		if random.IntN(10) > 0 {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, randomContainerStatus(random, container.Name))
		}
	}
	pod.Status.Phase = pick(random, corev1.PodPending, corev1.PodRunning, corev1.PodRunning,
		corev1.PodSucceeded, corev1.PodFailed)
	pod.Status.Reason = pick(random, "", "", "", "", "Evicted", "NodeLost")
	for _, conditionType := range []corev1.PodConditionType{corev1.PodReady, corev1.PodInitialized} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: conditionType, Status: pick(random, corev1.ConditionTrue, corev1.ConditionFalse),
		})
	}
	if random.IntN(10) == 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
		})
	}
	if random.IntN(6) == 0 {
		pod.Finalizers = []string{"example.com/hold"}
	}
	return pod
}

func TestStatusEqualsTheServersTable(t *testing.T) {
	t.Parallel()
	const count = 600 // more than one page of a list
	c := newCluster(t)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range count {
		pod := randomPod(random, fmt.Sprintf("pod-%03d", i))
		manifest, err := json.Marshal(pod)
		testkit.Must(t, err)
		status, err := json.Marshal(map[string]any{"status": pod.Status})
		testkit.Must(t, err)
		c.Create("%s", manifest)
		c.Patch("v1/Pod", pod.Name, string(status), "status")
		if len(pod.Finalizers) > 0 {
			c.Delete("v1/Pod", pod.Name)
			t.Cleanup(func() { c.Patch("v1/Pod", pod.Name, "{metadata: {finalizers: null}}") })
		}
	}

	// A controller fails the pods that are being deleted, so compare only rows of one version.
	client, server := connect(t, c, c.Config), discovery.NewDiscoveryClientForConfigOrDie(c.Config).RESTClient()
	compared, words := map[string]bool{}, map[string]bool{}
	testkit.Eventually(t, "every pod to be compared", func() bool {
		raw, err := server.Get().AbsPath("/api/v1/namespaces", c.Namespace, "pods").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(bounded.Context(t))
		testkit.Must(t, err)
		var table struct {
			Rows []struct {
				Cells  []any
				Object metav1.PartialObjectMetadata
			}
		}
		testkit.Must(t, json.Unmarshal(raw, &table))
		statuses, err := client.ListPods(bounded.Context(t), core.Selection{})
		testkit.Must(t, err)
		wantEqual(t, len(statuses), count)
		for i, s := range statuses {
			if row := table.Rows[i]; row.Object.ResourceVersion == s.Object.ResourceVersion {
				compared[s.Object.Name], words[s.Status] = true, true
				want := fmt.Sprintf("%s %s %s", row.Cells[1], row.Cells[2], strings.Fields(fmt.Sprint(row.Cells[3]))[0])
				got := fmt.Sprintf("%d/%d %s %d", s.ReadyCount, s.ContainerCount, s.Status, s.Restarts)
				isFine := s.Ready || s.Phase == corev1.PodSucceeded && !s.Terminating // each of those has a finalizer
				if got != want || s.Terminating && s.Ready || (s.Problem == "") != isFine {
					t.Errorf("%s: got %s (ready %t, problem %q), want %s", s.Object.Name, got, s.Ready, s.Problem, want)
				}
			}
		}
		return len(compared) == count
	})
	t.Logf("%d pods, with %d different words for STATUS", count, len(words))
}
