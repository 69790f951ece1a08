//go:build e2e && unix

package e2e

import (
	"fmt"
	"testing"
)

// waitingLines have the shapes that public scripts give kubectl wait, rollout and port-forward. They change nothing,
// and run as everydayLines do.
var waitingLines = []string{
	`$K wait --for=condition=Ready pod/bb`,
	`$K wait --for=condition=ready --timeout=5m pod -l app=web -n $NAMESPACE`,
	`$K wait pod/bb --for condition=ready --timeout 60s`,
	`$K wait pods --namespace=$NAMESPACE --selector app=web --timeout=120s --for=condition=Ready`,
	`$K wait -n $NAMESPACE --for=condition=ready pod -l=app=web --timeout=90s`,
	`$K wait --for=condition=Ready pods -l 'app in (web,db)'`,
	`$K wait --for=condition=ContainersReady=true pod bb db-0`,
	`$K wait --for=condition=Ready pod -A --field-selector metadata.namespace=$NAMESPACE,status.phase=Running`,
	`$K wait --for=condition=Ready pod --all -l app=db`,
	`$K --context test -n $NAMESPACE wait --for=condition=available --timeout=600s deployment/web`,
	`$K wait --for=condition=Available deploy --all --timeout=600s`,
	`$K wait deployment.apps/web deploy/idle --for condition=Available=True`,
	`$K wait --for=condition=Ready nodes --all --timeout=-1s`,
	`$K wait --for=condition=Ready pod/bb -o name`,
	`$K wait --for=condition=Ready pod/bb --timeout=0`,
	`$K wait --for=condition=Ready=false pod/bb --timeout=0s`,
	`$K wait --for=condition=Ready pod/absent --timeout=1s`,
	`$K wait --for=condition=Ready pod -l app=absent --timeout=1s`,
	`$K wait --for=condition=complete job/good --timeout=2h`,
	`$K wait --for=condition=failed job/bad`,
	`if $K wait --for=condition=complete job/bad --timeout=1s; then echo done; else echo failed; fi`,
	`$K wait --for=condition=complete job --all --timeout=1s >/dev/null`,
	`$K wait --for=jsonpath='{.status.phase}'=Running pod/bb`,
	`$K wait --for=jsonpath={.status.phase}=Succeeded pod -l job-name=good`,
	`$K wait --for=jsonpath='{.status.readyReplicas}'=1 sts/db`,
	`$K wait --for='jsonpath={.status.conditions[?(@.type=="Ready")].status}=True' pod/bb`,
	`$K wait --for=jsonpath='{.status.containerStatuses[0].ready}'=true pod bb`,
	`$K wait --for=jsonpath='{.spec.clusterIP}' service/web`,
	`$K wait --for=jsonpath=.status.phase=Active namespace/$NAMESPACE`,
	`$K wait --for=jsonpath='{.status.loadBalancer.ingress[0].hostname}' svc/web --timeout=1s`,
	`$K wait --for=jsonpath='{.status.conditions[*].status}'=True pod/bb`,
	`$K wait --for=create serviceaccount/default --timeout=30s`,
	`$K wait --for=delete pod/absent`,
	`$K wait --for=delete pod -l app=absent --timeout=60s`,
	`$K wait --for=delete pod/bb --timeout=1s`,
	`$K wait --for=ready pod/bb`,
	`$K wait --for=condition=Ready pod`,

	`$K rollout status deployment/web`,
	`$K -n $NAMESPACE rollout status deploy web --timeout=5m`,
	`$K rollout status deployment web idle`,
	`$K rollout status deployment -n $NAMESPACE --timeout=0`,
	`$K rollout status --watch --timeout=120s sts/db`,
	`$K rollout status statefulset.apps/db -w`,
	`$K rollout status daemonset/agent --timeout=180s`,
	`$K rollout status deploy,ds -l part=shop`,
	`$K rollout status deploy/web --watch=false`,
	`$K rollout status deploy/web --revision=1`,
	`$K rollout status deploy/web --revision=7`,
	`$K rollout status sts/stuck --timeout=1s`,
	`$K rollout status sts/stuck --watch=false`,
	`$K rollout status deploy/absent`,
	`$K rollout status svc/web`,
	`$K rollout undo deploy/web`,

	`forward svc/web :80; get $port; stop`,
	`forward service/web 0:http -n $NAMESPACE; get $port; get $port; stop`,
	`forward pod/db-0 :8080 --address 127.0.0.1; get $port; stop`,
	`forward deployment/web :web --address=localhost,127.0.0.2 >/dev/null; get $port; stop | grep -v 127.0.0.2`,
	`forward db-0 :8080; stop >/dev/null; forward sts/db $port:8080; get $port; stop`,
	`forward db-0 :8080; $K port-forward db-0 $port:8080; echo $?; stop`,
	`$K port-forward svc/web :81`,
	`$K port-forward pod/absent :80`,
}

// changingLines have objects of their own for each program.
var changingLines = []string{
	`kubectl create cm $RUN >&2; (sleep 1; kubectl delete cm $RUN >&2) & $K wait --for=delete cm $RUN | sed s/$RUN//`,
	`(sleep 1; kubectl create secret generic $RUN >&2) & $K wait --for=create secret/$RUN | sed s/$RUN//`,
	`own; { $K rollout restart deployment/$RUN && $K rollout status deploy/$RUN | tail -n 1; } | sed s/$RUN//`,
	`own; $K rollout restart deployment -l app=$RUN | sed s/$RUN//`,
	`own; kubectl set image deploy/$RUN '*=b' >&2; kubectl rollout status deploy/$RUN >&2
	 $K rollout undo deployment $RUN | sed s/$RUN//; kubectl get deploy $RUN -o jsonpath='{..image}'`,
	`own; $K rollout undo deploy/$RUN --to-revision=1 | sed s/$RUN//`,
	`own; $K rollout undo deploy/$RUN --to-revision 5`,
}

// lineFunctions are what the lines call. stop prints what the forward has, with N for its local port.
const lineFunctions = `set -o pipefail
own() { kubectl create deployment $RUN --image a --replicas 0 >&2; kubectl rollout status deploy/$RUN >&2; }
forward() {
	: >out; $K port-forward "$@" >out & pid=$!
	until port=$(sed -n 's/^Forwarding from 127.0.0.1:\([0-9]*\) .*/\1/p' out); [ -n "$port" ]; do
		kill -0 $pid || exit; sleep 0.05
	done
	gets=0
}
get() {
	exec 3<>/dev/tcp/127.0.0.1/$1; printf 'GET /page HTTP/1.0\r\n\r\n' >&3; grep -m 1 hello <&3; exec 3<&-
	gets=$((gets + 1))
}
stop() {
	until [ $(grep -c Handling out) -ge $gets ]; do sleep 0.05; done
	kill $pid; wait $pid 2>/dev/null
	sed -E 's/:[0-9]+ ->/:N ->/; s/for [0-9]+$/for N/' out
}
`

func TestWaitsRolloutsAndForwardsDoWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const workload = `{apiVersion: apps/v1, kind: %s, metadata: {name: %s, labels: {part: shop}}, spec: {%s
		selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s
		terminationGracePeriodSeconds: 0, containers: [{name: main, image: $IMAGE, ports: [{name: web, containerPort: 8080}],
		command: [sh, -c, "cd /tmp; echo hello >page; exec httpd -f -p 8080"],
		readinessProbe: {exec: {command: [test, -s, /tmp/page]}, periodSeconds: 1}}]}}}}`
	c.Create(workload, "Deployment", "web", "", "")
	c.Create(workload, "Deployment", "idle", "replicas: 0,", "")
	c.Create(workload, "StatefulSet", "db", "", "")
	c.Create(workload, "StatefulSet", "stuck", "", "schedulerName: nobody,")
	c.Create(workload, "DaemonSet", "agent", "", "")
	for name, program := range map[string]string{"good": "true", "bad": "false"} {
		c.Create(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {spec: {
			restartPolicy: Never, containers: [{name: main, image: $IMAGE, command: [%q]}]}}}}`, name, program)
	}
	c.Create(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web},
		ports: [{name: http, port: 80, targetPort: web}]}}`)
	c.StartShellPod("bb")
	expect(t, c, 0, ``, "run", "-e", `
load("@std/rollout.star", "wait")
parallel(wait, ["deploy/web", "deploy/idle", "sts/db", "ds/agent"])
k8s.wait("job/good", "Complete")
k8s.wait("job/bad", "Failed")`)

	for i, line := range append(waitingLines, changingLines...) {
		t.Run(line, func(t *testing.T) {
			want := runLine(t, c, "kubectl", fmt.Sprint("theirs", i), lineFunctions+line)
			got := runLine(t, c, "kstar", fmt.Sprint("ours", i), lineFunctions+line)
			if got["stdout"] != want["stdout"] || (got["the status"] == "0") != (want["the status"] == "0") {
				t.Errorf("got %q and the status %s, and from kubectl %q and %s",
					got["stdout"], got["the status"], want["stdout"], want["the status"])
			}
			t.Logf("both printed %q, and kstar exited with %s", got["stdout"], got["the status"])
		})
	}
}
