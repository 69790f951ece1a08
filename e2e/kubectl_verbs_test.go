//go:build e2e && unix

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// everydayLines run under bash, once with kubectl for $K and once with kstar. $RUN differs between the two.
var everydayLines = []string{
	`$K exec bb -- true`,
	`$K exec bb -- false`,
	`$K exec bb -- sh -c 'echo out; echo err >&2; exit 7'`,
	`$K exec bb -- sh -c 'exit 255'`,
	`$K exec bb -- sh -c 'kill -9 $$'`,
	`$K exec bb -- sh -c 'echo only >&2' 2>&1`,
	`$K exec bb -- printf '%s|' 'a b' '' '$HOME' '*' -- -n é`,
	`$K exec bb -- sh -c 'env | sort'`,
	`$K exec bb -- sh -c 'pwd; id -u; umask'`,
	`$K exec bb -- ls -d /absent /etc`,
	`$K exec pod/bb -- hostname`,
	`$K exec pods/bb -c main -- hostname`,
	`$K exec -c main bb -- hostname`,
	`$K exec --container=main -q bb -- hostname`,
	`$K -n $NAMESPACE exec bb -- hostname`,
	`$K --context test exec --namespace $NAMESPACE bb --request-timeout=30s -v=0 -- hostname`,
	`$K exec bb -s $SERVER -- hostname`,
	`$K exec deploy/web -- sh -c 'echo $WHO'`,
	`$K exec deployment.apps/web -c side --pod-running-timeout=5s -- sh -c 'echo $WHO'`,
	`$K exec svc/web -- hostname`,
	`$K exec bb -- head -c 3000000 /dev/zero`,
	`$K exec bb -- sh -c '(sleep 1; echo late) & echo early'`,
	`$K exec bb -- seq 1000000 | head -n 1; echo ${PIPESTATUS[0]}`,
	`$K exec bb -- echo nowhere >&-`,
	`echo unread | $K exec bb -- cat`,
	`echo piped | $K exec -i bb -- cat`,
	`$K exec bb -i -- cat <binary`,
	`$K exec --stdin bb -- md5sum <binary`,
	`$K exec -i bb -- cat </dev/null`,
	`$K exec -i bb -- cat <&-`,
	`printf 'echo a\nexit 9\n' | $K exec -i bb -- sh`,
	`echo no terminal | $K exec -it bb -- cat`,
	`$K exec -t bb -- echo a`,
	`$K exec -ic main bb -- echo idle < <(sleep 5 2>&-)`,
	`while read -r word; do $K exec bb -- echo $word; done <<<$'a\nb'`,
	`tar c -C tree . | $K exec -i bb -- sh -c "mkdir /tmp/$RUN && tar x -C /tmp/$RUN && cd /tmp/$RUN && find . | sort"`,
	`$K exec bb -- tar c -C /tmp given | tar x`,
	`$K exec absent -- true`,

	`$K logs talker`,
	`$K logs talker main`,
	`$K logs pod/talker --tail 3`,
	`$K logs --tail=0 talker`,
	`$K logs talker --timestamps --prefix`,
	`$K logs -f talker`,
	`$K logs talker -f --tail=2 --timestamps=true`,
	`$K logs talker -c setup`,
	// kubectl takes the containers in any order, and runs a last line with no end into the next log.
	`$K logs talker --all-containers --prefix | sed 's/no end\[/no end\n[/' | sort`,
	`$K logs -l app=talker`,
	`$K logs -l app=talker --tail=-1`,
	`$K logs talker --since 1h`,
	`$K logs talker --since-time 2020-01-01T00:00:00Z`,
	`$K logs talker --since-time 2099-01-01T00:00:00Z`,
	`$K logs deploy/web -c side`,
	`$K logs -f restarted -c setup`,
	`$K logs -p restarted`,
	`$K logs -p bb`,
	`$K logs talker -c absent`,
	`$K logs deploy/web --all-pods -c side`,
	`$K logs talker --all-pods --prefix=false`,
	`$K logs -f talker --all-containers --max-log-requests 1`,
	`$K logs -f talker --max-log-requests 0`,
	`$K logs -l app=talker --max-log-requests 1`,
	`$K logs talker --ignore-errors`,
	`$K logs -p bb --ignore-errors >/dev/null`, // kubectl puts the error there
	`$K logs talker -c absent --ignore-errors`,
	`$K logs absent --ignore-errors`,

	// For a path that starts with a slash, kubectl passes a remark of tar's on to stdout. kstar does not.
	`$K cp bb:/tmp/given/file got >/dev/null`,
	`$K cp bb:tmp/given/file got`,
	`$K cp $NAMESPACE/bb:tmp/given got -c main`,
	`$K cp bb:tmp/given tree`,
	`$K cp binary bb:/tmp/$RUN && $K exec bb -- cat /tmp/$RUN`,
	`$K cp tree bb:/tmp/$RUN && $K cp bb:tmp/$RUN back`,
	`$K exec bb -- mkdir /tmp/$RUN && $K cp tree bb:/tmp/$RUN && $K cp binary bb:/tmp/$RUN/ && $K cp bb:tmp/$RUN back`,
	`$K exec bb -- mkdir /tmp/$RUN && $K cp tree/. bb:/tmp/$RUN && $K cp bb:tmp/$RUN back`,
	`$K cp absent bb:/tmp/$RUN`,
}

func TestVerbsDoWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 0, containers: [
			{name: main, image: $IMAGE, command: [sleep, "86400"], env: [{name: WHO, value: main}]},
			{name: side, image: $IMAGE, command: [sh, -c, "echo side; sleep 86400"], env: [{name: WHO, value: side}]}]}}}}`)
	c.Create(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: talker, labels: {app: talker}}, spec: {restartPolicy: Never,
		initContainers: [{name: setup, image: $IMAGE, command: [echo, set up]}], containers: [{name: main, image: $IMAGE,
		command: [sh, -c, 'seq 20; printf "a\r\n\n\377\000b\rc\nno end"']}]}}`)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: restarted}, spec: {terminationGracePeriodSeconds: 0,
		initContainers: [{name: setup, image: $IMAGE, command: [echo, set up]}],
		volumes: [{name: v, emptyDir: {}}], containers: [{name: main, image: $IMAGE, volumeMounts: [{name: v, mountPath: /v}],
		command: [sh, -c, '[ -e /v/ran ] && exec sleep 86400; touch /v/ran; echo first run; exit 1']}]}}`)
	c.StartShellPod("bb")
	expect(t, c, 0, ``, "run", "-e", `
load("@std/rollout.star", "wait")
wait("deploy/web")
pod.wait("talker", "succeeded")
pod.wait("restarted", lambda p: p.ready and p.restarts)
pod.exec("bb", "mkdir -p /tmp/given/sub /tmp/given/empty; head -c 100000 /dev/urandom >/tmp/given/file; echo a >'/tmp/given/sub/a b'")`)

	for i, line := range everydayLines {
		t.Run(line, func(t *testing.T) {
			want := runLine(t, c, "kubectl", fmt.Sprint("theirs", i), line)
			got := runLine(t, c, "kstar", fmt.Sprint("ours", i), line)
			for _, part := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(
				slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got)))))) {
				if mine, exists := got[part]; !exists || mine != want[part] {
					t.Errorf("%s: got %.200q (%t), and from kubectl %.200q", part, mine, exists, want[part])
				}
			}
		})
	}
}

// runLine runs a line of bash in a new folder, and returns its stdout, its status and each file that is then there.
func runLine(t *testing.T, c *testkit.Cluster, program, run, line string) map[string]string {
	dir, binary := t.TempDir(), make([]byte, 300_000)
	rand.NewChaCha8([32]byte{}).Read(binary)
	testkit.Must(t, os.MkdirAll(filepath.Join(dir, "tree/sub"), 0o755))
	for _, name := range []string{"binary", "tree/one", "tree/sub/two words"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), binary, 0o644))
	}
	cmd := exec.CommandContext(bounded.Context(t), "bash", "-c", line)
	cmd.Dir, cmd.Env = dir, command(t, c, c.Config, "kstar").Env
	cmd.Env = append(cmd.Env, "K="+program, "RUN="+run, "NAMESPACE="+c.Namespace,
		"SERVER="+c.Config.Host, "PATH="+binDir+":"+os.Getenv("PATH"), "KUBECACHEDIR="+binDir+"/cache", "KUBERC=off")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	parts := map[string]string{"the status": fmt.Sprint(exitStatus(cmd.Run())), "stdout": stdout.String()}
	t.Logf("%s said: %s", program, &stderr)
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		parts["the file ."+strings.TrimPrefix(path, dir)] = "holds " + string(content)
		return err
	}))
	return parts
}

// The container takes rsync and git from the node, which in the lab is this machine.
func TestRsyncAndGitWorkThroughExec(t *testing.T) {
	needsLab(t)
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: tools}, spec: {terminationGracePeriodSeconds: 0,
		volumes: [{name: usr, hostPath: {path: /usr}}], containers: [{name: main, image: $IMAGE,
		volumeMounts: [{name: usr, mountPath: /tools/usr, readOnly: true}],
		command: [sh, -c, 'cd /tools; ln -s usr/bin usr/lib usr/lib64 .; mkdir dev; mknod dev/null c 1 3; mknod dev/urandom c 1 9; touch /ready; sleep 86400'],
		readinessProbe: {exec: {command: [test, -e, /ready]}, periodSeconds: 1}}]}}`)
	c.AwaitReady("tools")
	parts := runLine(t, c, "kstar", "", `set -e
printf '#!/bin/sh\npod=$1; shift; exec kstar exec -i "$pod" -- chroot /tools "$@"\n' >rsh; chmod +x rsh
rsync -a -e ./rsh tree/ tools:/tree
echo changed >tree/one
rsync -a -e ./rsh tree/ tools:/tree
rsync -a -e ./rsh tools:/tree/ back
diff -r tree back

export GIT_CONFIG_GLOBAL=/dev/null
git() { command git -c protocol.ext.allow=always -c user.name=test -c user.email=test@example.org "$@"; }
remote='ext::kstar exec -i tools -- chroot /tools git %s /repo.git'
kstar exec tools -- chroot /tools git init -q --bare -b main /repo.git
git -C tree init -q -b main
git -C tree add .
git -C tree commit -qm first
git -C tree push -q "$remote" main
git clone -q "$remote" clone
diff -r -x .git tree clone
echo same`)
	wantEqual(t, parts["stdout"], "same\n")
}

func TestDebugWithInputAndOnANode(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	for line, want := range map[string]string{
		`md5sum <binary >sum; $K debug -i bare --image $RUN -- sh -c 'md5sum; exit 5' <binary | diff - sum; echo ${PIPESTATUS[@]}`: "5 0\n",
		`$K debug -i bare --image $RUN -- echo unread </dev/null`:                                                                  "unread\n",
		`$K debug ` + nodeOf(t, c) + ` --image $RUN -- sh -c 'ls -d /host/proc; ps | grep -q kube[l]et'; echo $?`:                  "/host/proc\n0\n",
		`$K debug ` + nodeOf(t, c) + ` --image $RUN --profile baseline -- ls /host >/dev/null; echo $?`:                            "1\n",
	} {
		wantEqual(t, runLine(t, c, "kstar", c.Image, line)["stdout"], want)
	}
}

func TestACopyIsNoEndpointOfTheService(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.StartShellPod("bb")
	c.Create(`{apiVersion: v1, kind: Service, metadata: {name: bb}, spec: {selector: {app: bb}, ports: [{port: 80}]}}`)
	// Even with the labels back, as a webhook might put them, it is not a ready one.
	expect(t, c, 0, `^\[\("bb", True\), \("copy", False\)\]\n$`, "run", "-e", `
copy = pod.debug_session("bb", copy = True).pod
if pod.status(copy).labels:
    fail("the copy has labels")
pod.wait(copy, lambda p: p.containers[0].ready and p.ip)
k8s.patch("pod", copy, {"metadata": {"labels": {"app": "bb"}}})
for event in k8s.watch("endpointslices", timeout = "3m"):
    if len(event.object.endpoints) == 2:
        print(sorted([(e.targetRef.name.replace(copy, "copy"), e.conditions.ready) for e in event.object.endpoints]))
        break`)
}
