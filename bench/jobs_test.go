//go:build e2e

package bench

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.ForgetUserSettings()
	bin, err := os.MkdirTemp("", "kstar-bench")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if out, err := exec.Command("go", "build", "-o", bin, "../cmd/kstar", "./peer").CombinedOutput(); err != nil {
		panic(string(out))
	}
	if err := testkit.BuildSwapped(context.Background(), "peer/main.go", filepath.Join(bin, "swapped-peer")); err != nil {
		panic(err)
	}
	os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	os.Setenv("KUBECACHEDIR", filepath.Join(bin, "cache"))
	printHeader()
	m.Run()
}

// A venue is a namespace, with a kubeconfig for each route to it.
type venue struct {
	*testkit.Cluster
	direct, distant string
}

func newVenue(t *testing.T, pods int) venue {
	if os.Getenv("KSTAR_E2E_KUBECONFIG") == "" {
		t.Fatal("set KSTAR_E2E_KUBECONFIG, or use make bench")
	}
	c := testkit.Real(t, os.Getenv("KSTAR_E2E_KUBECONFIG"),
		testkit.Images{Image: cmp.Or(os.Getenv("KSTAR_E2E_IMAGE"), core.DefaultDebugImage)})
	t.Cleanup(func() { // now, or it would weigh on the next job
		for range 5 { // the server ends a request after a minute
			if c.Resource("v1/Pod").DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}) == nil {
				return
			}
		}
	})
	each(pods, func(i int) { c.StartShellPod(fmt.Sprint("p", i)) })
	return venue{c, testkit.WriteKubeconfig(t, c.Kubeconfig(c.Config)), testkit.WriteKubeconfig(t,
		c.Kubeconfig(delayed(t, c.Config)))}
}

func each(count int, do func(int)) {
	const workers = 16
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for i := first; i < count; i += workers {
				do(i)
			}
		})
	}
	running.Wait()
}

func (v venue) onBothRoutes(t *testing.T, j job) {
	j.compare(t, "direct", v.direct)
	j.compare(t, "30 ms", v.distant)
}

func kstar(format string, args ...any) []string {
	return []string{"kstar", "run", "-e", fmt.Sprintf(format, args...)}
}

func sh(script string) []string { return []string{"sh", "-c", script} }

// The small command is echo, and not true, so that its output proves that it ran.
const echo = `print(pod.exec(%s, ["echo", "done"]).lines[0])`

func peerEcho(times int, pods string) contender {
	return contender{name: "client-go", argv: []string{
		"peer", "exec", strconv.Itoa(times), pods, "echo", "done",
	}, lines: times * (strings.Count(pods, ",") + 1)}
}

func TestOneCommand(t *testing.T) {
	v := newVenue(t, 1)
	v.onBothRoutes(t, job{title: "a script that runs one command", mark: "done", repeat: 10, contenders: []contender{
		{name: "kstar", argv: kstar(echo, `"p0"`), lines: 1},
		{name: "kubectl", argv: strings.Fields("kubectl exec p0 -- echo done"), lines: 1},
		peerEcho(1, "p0"),
	}})
	v.onBothRoutes(t, job{title: "the same with kstar exec", mark: "done", repeat: 10, contenders: []contender{
		{name: "kstar", argv: strings.Fields("kstar exec p0 -- echo done"), lines: 1}, peerEcho(1, "p0"),
	}})
}

func TestCommandsInARow(t *testing.T) {
	newVenue(t, 1).onBothRoutes(t, job{title: "30 commands in a row", mark: "done", contenders: []contender{
		{name: "kstar", argv: kstar("for _ in range(30): "+echo, `"p0"`), lines: 30},
		{name: "kubectl", argv: sh("for i in $(seq 30); do kubectl exec p0 -- echo done; done"), lines: 30},
		peerEcho(30, "p0"),
	}})
}

func TestLockAndSteps(t *testing.T) {
	const part = "def part():\n    for _ in range(3): " + echo + "\n"
	job{title: "30 commands with a lock and ten steps", mark: "done", contenders: []contender{
		{name: "kstar", argv: kstar(part+"lock('bench')\nfor i in range(10): step(str(i), part)", `"p0"`), lines: 30},
		{name: "kstar, with neither", argv: kstar(part+"for _ in range(10): part()", `"p0"`), lines: 30},
	}}.compare(t, "30 ms", newVenue(t, 1).distant)
}

func TestExecutors(t *testing.T) {
	v := newVenue(t, 1)
	for title, times := range map[string]int{"one command through an executor": 1, "30 in a row, each through a new one": 30} {
		theirs := peerEcho(times, "p0")
		ours := contender{name: "kstar", argv: append([]string{"swapped-peer"}, theirs.argv[1:]...), lines: times}
		v.onBothRoutes(t, job{title: title, mark: "done", repeat: max(2, 10/times), contenders: []contender{ours, theirs}})
	}
}

func onASession(name string, commands int) contender {
	return contender{name, kstar("s = pod.session('p0')\nfor _ in range(%d): "+echo, commands, "s"), commands, commands}
}

func TestSession(t *testing.T) {
	v, peer := newVenue(t, 1), peerEcho(20, "p0")
	peer.share = peer.lines
	v.onBothRoutes(t, job{
		title: "each command on a session", mark: "done", contenders: []contender{onASession("kstar, 200", 200), peer},
	})
}

func TestSessionGrowth(t *testing.T) {
	growth := job{title: "each command on a long session", mark: "done", contenders: []contender{
		onASession("kstar, 10,000", 10_000), onASession("kstar, 1,000", 1000),
	}}
	defer func(usual int) { *rounds = usual }(*rounds)
	*rounds = 1 // it is a mean of thousands
	growth.compare(t, "direct", newVenue(t, 1).direct)
}

func TestManyPods(t *testing.T) {
	var names []string
	for i := range 32 {
		names = append(names, fmt.Sprint("p", i))
	}
	newVenue(t, 32).onBothRoutes(t,
		job{title: "one command in each of 32 pods", mark: "done", repeat: 2, contenders: []contender{
			{name: "kstar", argv: kstar("parallel(lambda i: "+echo+", range(32))", `"p%d" % i`), lines: 32},
			{name: "kubectl", argv: sh("seq 0 31 | xargs -P 32 -I {} kubectl exec p{} -- echo done"), lines: 32},
			peerEcho(1, strings.Join(names, ",")),
		}})
}

const dd = "dd if=/dev/zero bs=1048576 count=256 status=none"

func TestLargeOutput(t *testing.T) {
	toFile := func(verify string) []string {
		return kstar(`pod.exec("p0", %q.split(), stdout_file = "stdout", verify = %s)`, dd, verify)
	}
	v, kubectl := newVenue(t, 1), contender{name: "kubectl", argv: strings.Fields("kubectl exec p0 -- " + dd)}
	peer := contender{name: "client-go", argv: strings.Fields("peer exec 1 p0 " + dd)}
	whole := func(folder string) error {
		if info, err := os.Stat(folder + "/stdout"); err != nil || info.Size() != 256<<20 {
			return fmt.Errorf("the output is not whole: %v, %w", info, err)
		}
		return nil
	}
	job{title: "256 MiB to a pipe", pipedBytes: 256 << 20, contenders: []contender{
		{name: "kstar", argv: kstar(`pod.exec("p0", %q.split(), stdout_file = "-")`, dd)},
		{name: "kstar exec", argv: strings.Fields("kstar exec p0 -- " + dd)}, kubectl, peer,
	}}.compare(t, "direct", v.direct)
	job{title: "256 MiB to a file", check: whole, contenders: []contender{
		{name: "kstar", argv: toFile("None")}, kubectl, peer,
	}}.compare(t, "direct", v.direct)
	job{
		title: "the same, verified", check: whole, contenders: []contender{{name: "kstar", argv: toFile("True")}, peer},
	}.compare(t, "direct", v.direct)
}

const unscheduledPod = "{apiVersion: v1, kind: Pod, metadata: {name: p%d, labels: {app: web}}, spec: " +
	"{schedulerName: nobody, containers: [{name: main, image: $IMAGE}]}}"

func TestList(t *testing.T) {
	v, existing := newVenue(t, 0), 0
	for _, count := range []int{1000, 10_000} {
		each(count-existing, func(i int) { v.Create(unscheduledPod, existing+i) })
		existing = count
		v.onBothRoutes(t, job{title: fmt.Sprintf("the STATUS of %d pods", count), mark: "Pending", repeat: 3, contenders: []contender{
			{name: "kstar", argv: kstar("for p in pod.list(): print(p.name, p.status)"), lines: count},
			{name: "kubectl", argv: strings.Fields("kubectl get pods"), lines: count},
			{name: "client-go", argv: []string{"peer", "list"}, lines: count},
		}})
	}
}

const countDepartures = `
seen = {"ADDED": 0, "UNMATCHED": 0}
for event in k8s.watch("cm", "watched", timeout = "5m"):
    seen[event.type] += 1
    if seen[event.type] == 1000:
        print(event.type)
    if seen["UNMATCHED"] == 1000:
        break
`

// The time runs from the answer to the last change. The peers cannot do this job.
func TestDepartures(t *testing.T) {
	v := newVenue(t, 0)
	each(1000, func(i int) { v.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}", i) })
	label := func(labels string) {
		each(1000, func(i int) { v.Patch("v1/ConfigMap", fmt.Sprint("c", i), "{metadata: {labels: "+labels+"}}") })
	}
	var samples []sample
	for range *rounds {
		label("{watched: a}")
		cmd, peak := command(t, t.TempDir(), v.distant, kstar(countDepartures))
		stdout, err := cmd.StdoutPipe()
		testkit.Must(t, cmp.Or(err, cmd.Start()))
		lines := bufio.NewScanner(stdout)
		lines.Scan()
		label("null")
		changed := time.Now()
		if lines.Scan(); lines.Text() != "UNMATCHED" {
			t.Fatalf("got %q", lines.Text())
		}
		seconds := time.Since(changed).Seconds()
		testkit.Must(t, cmd.Wait())
		samples = append(samples, sample{seconds, peak()})
	}
	printRow("1,000 objects lose their label", "30 ms", "kstar", samples, "| |")
}
