package e2e

import (
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestFollowingSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var stdout, stderr buffer
	follow := command(t, c, c.Config, "kstar", "logs", "-f", "-l", "app=late")
	follow.Stdout, follow.Stderr = &stdout, &stderr
	testkit.Must(t, follow.Start())
	t.Cleanup(func() { follow.Wait() })
	stderr.await(t, "matches app=late; waiting for one")

	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: late, labels: {app: late}}, spec: {
		restartPolicy: Never, schedulingGates: [{name: example.org/hold}],
		containers: [{name: main, image: "$IMAGE", command: [echo, here]}]}}`)
	stderr.await(t, "waiting for late/main to start: ")
	stderr.await(t, "example.org/hold")
	c.Patch("v1/Pod", "late", `{"metadata": {"annotations": {"changes": "nothing"}}}`)
	c.Patch("v1/Pod", "late", `{"spec": {"schedulingGates": null}}`)
	stdout.await(t, "here\n")
	wantEqual(t, strings.Count(stderr.String(), "example.org/hold"), 1)
}
