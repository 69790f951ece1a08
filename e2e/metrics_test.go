//go:build e2e && metrics

package e2e

import (
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestTopAgreesWithKubectl(t *testing.T) {
	w := twins{t, withPods(t)}
	w.cluster.Create(`{apiVersion: v1, kind: Pod, metadata: {name: busy}, spec: {terminationGracePeriodSeconds: 0, containers: [
		{name: a, image: "$IMAGE", command: [sh, -c, 'x=$(yes | head -c 30000000); while usleep 5000; do :; done']},
		{name: b, image: "$IMAGE", command: [sleep, "86400"]}]}}`)
	w.output("kstar", "run", "-e", `wait_until(lambda: len(pod.top()) == 3 and pod.top()[2].memory > k8s.quantity("20Mi"))`)
	testkit.Eventually(t, "both to read the same sample", func() bool {
		ours := strings.ReplaceAll(w.output("kstar", "run", "-e", "exit(0, pod.top())"), w.cluster.Namespace, "")
		theirs := w.output("kubectl", "top", "pods", "--no-headers")
		t.Log(ours, theirs)
		return strings.Join(strings.Fields(ours)[4:], " ") == strings.Join(strings.Fields(theirs), " ")
	})
	wantEqual(t, w.output("kstar", "run", "-e", `print([u.name for u in pod.top("app=bb")])`), "[\"bb\"]\n")
}
