package e2e

import (
	"strings"
	"testing"
)

const retireVolume = `
def main():
    k8s.scale("sts/db", 0)
    pod.wait(selector = "app=db", until = "deleted", timeout = "1m")
    k8s.delete("pvc/data-db-0", timeout = "1m")
    print("claims:", k8s.list("pvc"))
    k8s.scale("sts/db", 1)
    k8s.wait("sts/db", until = lambda db: db.status.replicas == 1, timeout = "1m")
    print("claims:", [claim.metadata.name for claim in k8s.list("pvc")])
`

func TestARecordedClaimCanBeDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
		selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: {schedulerName: nobody, containers: [{name: main, image: "$IMAGE"}]}},
		volumeClaimTemplates: [{metadata: {name: data},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	expect(t, c, 0, "", "run", "-e", `k8s.wait("sts/db", until = lambda db: db.status.replicas == 1) and None`)
	_, output := wantReplay(t, c, 0, writeScript(t, "retire_volume.star", retireVolume))
	wantEqual(t, strings.Contains(output, "claims: []\nclaims: [\"data-db-0\"]"), true)
}

// awaitTerminating sees the pod again later than the simulator would end it by itself.
const awaitTerminating = `
def main():
    for pause in (5, 0):
        print([(p.name, p.terminating) for p in pod.list()])
        sleep(pause)
    pod.exec("slow", ["touch", "/tmp/go"])
    pod.wait("slow", until = "deleted", timeout = "30s")
    print("left:", pod.list())
`

func TestARecordedPodThatIsTerminatingGoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: slow}, spec: {terminationGracePeriodSeconds: 600, containers:
		[{name: main, image: "$IMAGE", command: [sh, -c, "until [ -e /tmp/go ]; do sleep 1; done; sleep 2"]}]}}`)
	c.AwaitReady("slow")
	c.Delete("v1/Pod", "slow")
	_, output := wantReplay(t, c, 0, writeScript(t, "await_terminating.star", awaitTerminating))
	wantEqual(t, output, "[(\"slow\", True)]\n[(\"slow\", True)]\nleft: []\n")
}
