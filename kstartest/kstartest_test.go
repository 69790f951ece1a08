package kstartest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/kstartest"
)

// inBubble runs a test as an embedder would, with the pod web-0. The bubble fails it if anything is left running.
func inBubble(t *testing.T, test func(*testing.T, *kstartest.Cluster, *core.Client)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := kstartest.New(kstartest.Options{})
		defer cluster.Close()
		testkit.Must(t, cluster.AddFixture("../testdata/fixtures/web.yaml"))
		client, err := core.New(cluster.Config(), core.Options{})
		testkit.Must(t, err)
		defer client.Close()
		test(t, cluster, client)
	})
}

func TestAWatchSeesEveryChange(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *kstartest.Cluster, client *core.Client) {
		watch, err := client.Watch(t.Context(), "pods",
			core.WatchOptions{Selection: core.Selection{Labels: "app=web"}, Timeout: time.Hour})
		testkit.Must(t, err)
		defer watch.Close()
		web := kstartest.Target{Name: "web-0"}
		testkit.Must(t, errors.Join(cluster.SetReady(web, false),
			cluster.Crash(web, kstartest.Crash{ExitCode: 137, Reason: "OOMKilled"})))
		time.Sleep(time.Minute)
		cluster.ExpireWatches()
		testkit.Must(t, cluster.Patch(web, "metadata: {labels: null}"))
		time.Sleep(time.Minute)
		testkit.Must(t, errors.Join(cluster.Patch(web, "metadata: {labels: {app: web}}"), cluster.Delete(web)))

		var seen []string
		for event := range watch.Events() {
			seen = append(seen, fmt.Sprint(event.Type, " ", event.Status.Status, " ", event.Status.Ready))
		}
		want := "ADDED Running true, MODIFIED Running false, MODIFIED OOMKilled false, MODIFIED Running true, " +
			"UNMATCHED Running true, ADDED Running true, MODIFIED Terminating false, MODIFIED Completed false, " +
			"DELETED Completed false"
		if got := strings.Join(seen, ", "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestCloseEndsWhatStillRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *kstartest.Cluster, client *core.Client) {
		testkit.Must(t, cluster.Refuse(kstartest.Refusal{Resource: "pods/exec", Times: 1}))
		defer time.AfterFunc(time.Hour, cluster.Close).Stop()
		for _, want := range []string{"forbidden", "lost"} {
			if _, err := client.Exec(t.Context(), core.Target{Name: "web-0"},
				core.ExecOptions{Script: "sleep infinity"}); fault.KindOf(err) != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func TestARefusalCanBeForOneUser(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *kstartest.Cluster, _ *core.Client) {
		testkit.Must(t, cluster.Refuse(kstartest.Refusal{Resource: "pods/exec", User: "bob"}))
		for user, isRefused := range map[string]bool{"alice": false, "bob": true, "": false} {
			config := cluster.Config()
			config.Impersonate.UserName = user
			client, err := core.New(config, core.Options{})
			testkit.Must(t, err)
			defer client.Close()
			_, err = client.Exec(t.Context(), core.Target{Name: "web-0"}, core.ExecOptions{Script: "true"})
			if isRefused != (err != nil) || isRefused && !strings.Contains(err.Error(), `User "bob" cannot create`) {
				t.Errorf("%q got %v", user, err)
			}
			review, err := kubernetes.NewForConfigOrDie(config).AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(),
				&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
					ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "exec"},
				}}, metav1.CreateOptions{})
			if err != nil || review.Status.Allowed == isRefused {
				t.Errorf("the review for %q says %v, %v", user, review.Status, err)
			}
		}
	})
}

func TestARequestInFlightEndsWithTheCluster(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *kstartest.Cluster, client *core.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Microsecond)
		defer cancel()
		if _, err := client.Status(ctx, core.Target{Name: "web-0"}); fault.KindOf(err) != core.KindTimeout {
			t.Errorf("got %v", err)
		}
	})
}

func TestClientGoWorksOrIsToldWhatIsNotImitated(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *kstartest.Cluster, _ *core.Client) {
		clientset, err := kubernetes.NewForConfig(cluster.Config())
		testkit.Must(t, err)
		pods := clientset.CoreV1().Pods("default")
		_, err = pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "a", Image: "a", Command: []string{"seq", "3"}}},
		}}, metav1.CreateOptions{})
		testkit.Must(t, err)
		time.Sleep(time.Second)
		if log, err := pods.GetLogs("job",
			&corev1.PodLogOptions{TailLines: new(int64(2))}).DoRaw(t.Context()); string(log) != "2\n3\n" {
			t.Errorf("got the log %q and %v", log, err)
		}

		for _, err := range []error{
			pods.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}),
			pods.Bind(t.Context(), &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "job"}}, metav1.CreateOptions{}),
		} {
			if err == nil || !strings.Contains(err.Error(), "the simulator does not imitate") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestErrTellsOfAProgramWhoseLackWasHidden(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *kstartest.Cluster, client *core.Client) {
		web := core.Target{Name: "web-0"}
		if _, err := client.Exec(t.Context(), web, core.ExecOptions{Script: "awk"}); err == nil || cluster.Err() != nil {
			t.Errorf("got %v and %v, want only the command to fail", err, cluster.Err())
		}
		_, err := client.Exec(t.Context(), web, core.ExecOptions{Script: "echo ERROR | awk /ERROR/ | wc -l"})
		if err != nil || cluster.Err() == nil || !strings.Contains(cluster.Err().Error(), "awk") {
			t.Errorf("got %v and %v, want only the cluster to tell of awk", err, cluster.Err())
		}
	})
}
