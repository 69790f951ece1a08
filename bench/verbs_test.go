//go:build e2e

package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kstar-run/kstar/internal/testkit"
)

// withEach returns the same line of sh for kstar and for kubectl, which stand for each @ in it.
func withEach(script string, lines int) (contenders []contender) {
	for _, name := range []string{"kstar", "kubectl"} {
		contenders = append(contenders, contender{name: name, argv: sh(strings.ReplaceAll(script, "@", name)), lines: lines})
	}
	return contenders
}

func (v venue) prepare(t *testing.T, script string) {
	cmd, _ := command(t, t.TempDir(), v.direct, sh(script))
	testkit.Must(t, cmd.Run())
}

func TestLargeInput(t *testing.T) {
	const size, count = "268435456", ` -- sh -c 'dd bs=65536 status=none | wc -c'`
	v, input := newVenue(t, 2), filepath.Join(t.TempDir(), "input")
	v.prepare(t, "head -c "+size+" /dev/zero >"+input)
	job{title: "256 MiB from a file", mark: size, contenders: withEach("@ exec -i p0"+count+" <"+input, 1)}.
		compare(t, "direct", v.direct)
	piped := withEach("@ exec p1 -- "+dd+" | @ exec -i p0"+count, 1)
	streamed := kstar(`print(pod.exec("p0", "dd bs=65536 status=none | wc -c", stdin = pod.stream("p1", %q)).stdout)`, dd)
	job{title: "256 MiB from pod to pod", mark: size, contenders: []contender{
		{name: "kstar, a script", argv: streamed, lines: 1}, piped[0], piped[1],
	}}.compare(t, "direct", v.direct)
}

func TestCopy(t *testing.T) {
	v, tree := newVenue(t, 1), t.TempDir()
	for i := range 2000 {
		testkit.Must(t, os.WriteFile(filepath.Join(tree, fmt.Sprint(i, ".txt")), []byte(strings.Repeat("a", 1000)), 0o600))
	}
	v.prepare(t, "kubectl cp "+tree+" p0:/tmp/tree")
	v.onBothRoutes(t, job{
		title: "2,000 small files from a pod", mark: ".txt", repeat: 2,
		contenders: withEach("@ cp p0:/tmp/tree tree 2>&1 && ls tree", 2000),
	})
	v.onBothRoutes(t, job{
		title: "2,000 small files to a pod", repeat: 2, contenders: withEach("@ cp "+tree+" p0:/tmp/copy", 0),
		check: func(string) error {
			v.prepare(t, `kubectl exec p0 -- sh -c 'test $(ls /tmp/copy | wc -l) = 2000 && rm -r /tmp/copy'`)
			return nil
		},
	})
}

func TestFollow(t *testing.T) {
	v := newVenue(t, 0)
	// containerd 1.6 drops the last lines of a container that ends as soon as it has written them.
	v.Create(`{apiVersion: v1, kind: Pod, metadata: {name: talker}, spec: {restartPolicy: Never, containers: [{name: main,
		image: $IMAGE, command: [sh, -c, "seq 100000 | sed 's/.*/request & is done/'; sleep 3"]}]}}`)
	v.prepare(t, "kubectl wait pod/talker --for=jsonpath={.status.phase}=Succeeded")
	job{
		title: "CPU time to follow 100,000 lines", mark: "done", repeat: 2, countsCPU: true,
		contenders: withEach("@ logs -f talker", 100_000),
	}.compare(t, "direct", v.direct)
}

// Both programs watch the same changes.
func TestWatch(t *testing.T) {
	const pods, changes = 100, 10_000
	v := newVenue(t, 0)
	each(pods, func(i int) { v.Create(unscheduledPod, i) })
	watchers := []contender{
		{name: "kstar", argv: strings.Fields("kstar watch pods")},
		{name: "kubectl", argv: strings.Fields("kubectl get pods -w --no-headers")},
	}
	samples := make([][]sample, len(watchers))
	for round := range *rounds {
		var listed, finished sync.WaitGroup
		for i, watcher := range watchers {
			cmd, peak := command(t, t.TempDir(), v.direct, watcher.argv)
			cmd.SysProcAttr, cmd.Stderr = &syscall.SysProcAttr{Setpgid: true}, nil
			stdout, err := cmd.StdoutPipe()
			testkit.Must(t, cmp.Or(err, cmd.Start()))
			listed.Add(1)
			finished.Go(func() {
				lines := bufio.NewScanner(stdout)
				for seen := 1; seen <= pods+changes; seen++ {
					if !lines.Scan() || !strings.Contains(lines.Text(), "Pending") {
						t.Errorf("line %d of %s is %q", seen, watcher.name, lines.Text())
					}
					if seen == pods {
						listed.Done()
					}
				}
				_, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT), cmd.Wait() // which GNU time outlives
				samples[i] = append(samples[i], sample{cpuSeconds(cmd), peak()})
			})
		}
		listed.Wait()
		each(changes, func(i int) {
			v.Patch("v1/Pod", fmt.Sprint("p", i%pods), fmt.Sprintf("{metadata: {labels: {change: n%d-%d}}}", round, i))
		})
		finished.Wait()
	}
	job{title: "CPU time to watch 10,000 changes", contenders: watchers}.print("direct", samples)
}

func TestKeystroke(t *testing.T) {
	v, typists := newVenue(t, 1), withEach("exec @ exec -it p0 -- sh -c 'echo +; cat'", 0)
	samples := make([][]sample, len(typists))
	for i, typist := range typists {
		cmd := exec.CommandContext(t.Context(), typist.argv[0], typist.argv[1:]...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+v.distant)
		terminal, err := pty.Start(cmd)
		testkit.Must(t, err)
		screen := bufio.NewReader(terminal)
		_, err = screen.ReadString('+')
		for range 20 * *rounds {
			pressed := time.Now()
			_, writeErr := terminal.WriteString("x")
			_, readErr := screen.ReadString('x')
			testkit.Must(t, cmp.Or(err, writeErr, readErr))
			samples[i] = append(samples[i], sample{seconds: time.Since(pressed).Seconds()})
		}
		_, err = terminal.WriteString("\r\x04")
		testkit.Must(t, cmp.Or(err, cmd.Wait(), terminal.Close()))
	}
	job{title: "the echo of a keystroke", contenders: typists}.print("30 ms", samples)
}
