//go:build e2e

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

// A bystander is a kstar command that is running when a fault strikes, and must not be harmed by it.
type bystander struct {
	*exec.Cmd
	output buffer
	status int    // with which it must end
	says   string // a pattern for its output
}

// bystanders are waits whose answers are decided only after a fault, and a forward.
type bystanders struct {
	c       *testkit.Cluster
	name    string // of their objects
	waits   []*bystander
	forward *bystander
	address string
}

// startBystanders returns once each is watching, or has served a connection.
func startBystanders(t *testing.T, c *testkit.Cluster, config *rest.Config, name string) *bystanders {
	b := &bystanders{c: c, name: name}
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s-%s}, spec: {suspend: true, backoffLimit: 0,
		template: {spec: {restartPolicy: Never, containers: [{name: main, image: $IMAGE, command: [%[2]q]}]}}}}`
	c.Create(job, name, "true")
	c.Create(job, name, "false")
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {schedulerName: nobody, terminationGracePeriodSeconds: 0,
		containers: [{name: main, image: $IMAGE, command: [sleep, "86400"]}]}}}}`, name)
	start := func(line, begun string, status int, says string) *bystander {
		args := append(strings.Fields(strings.ReplaceAll(line, "NAME", name)), "-v=6", "--transport", *transport)
		one := &bystander{Cmd: command(t, c, config, "kstar", args...), status: status, says: says}
		one.Stdout, one.Stderr = &one.output, &one.output
		testkit.Must(t, one.Start())
		one.output.await(t, begun)
		return one
	}
	b.waits = []*bystander{
		start("wait --for=condition=Complete job/NAME-true --timeout=5m", "/jobs", 0, `job.batch/\S+ condition met`),
		start("wait --for=condition=Complete job/NAME-false --timeout=5m", "/jobs", 1, `will never be Complete`),
		start("wait --for=condition=Ready pod -l app=NAME --timeout=5m", "/pods", 0, `pod/\S+ condition met`),
		start("rollout status deploy/NAME", "Waiting for deployment", 0, `successfully rolled out`),
	}
	b.forward = start("port-forward bb :8080", "Forwarding from 127", 0, "")
	b.address = regexp.MustCompile(`Forwarding from (\S+)`).FindStringSubmatch(b.forward.output.String())[1]
	wantPage(t, b.address)
	return b
}

// release lets the objects go on, as soon as the API server takes that. No wait may have succeeded or failed before.
func (b *bystanders) release(t *testing.T) {
	patch := func(kind, name, patch string) {
		testkit.Eventually(t, "the API server", func() bool {
			_, err := b.c.Resource(kind).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err == nil
		})
	}
	patch("batch/v1/Job", b.name+"-true", `{"metadata": {"labels": {"released": "soon"}}}`)
	for _, one := range b.waits {
		if output := one.output.String(); regexp.MustCompile(one.says).MatchString(output) {
			t.Errorf("%q has answered too early:\n%s", one.Args[1:], output)
		}
	}
	patch("batch/v1/Job", b.name+"-true", `{"spec": {"suspend": false}}`)
	patch("batch/v1/Job", b.name+"-false", `{"spec": {"suspend": false}}`)
	patch("apps/v1/Deployment", b.name, `{"spec": {"template": {"spec": {"schedulerName": "default-scheduler"}}}}`)
}

// check demands the true answer of each wait, and that the forward serves its first connection since the fault.
func (b *bystanders) check(t *testing.T) {
	wantPage(t, b.address)
	testkit.Must(t, b.forward.Process.Kill())
	_ = b.forward.Wait()
	for _, one := range b.waits {
		status := exitStatus(one.Wait())
		if status != one.status || !regexp.MustCompile(one.says).MatchString(one.output.String()) {
			t.Errorf("%q exited with %d, want %d and %s:\n%s", one.Args[1:], status, one.status, one.says, &one.output)
		}
	}
	b.c.Delete("apps/v1/Deployment", b.name)
}
