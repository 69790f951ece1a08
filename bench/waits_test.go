//go:build e2e

package bench

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
)

// withServer returns a venue with the Deployment web, whose one pod serves a small file and a large one.
func withServer(t *testing.T) venue {
	v := newVenue(t, 0)
	v.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main,
		image: $IMAGE, command: [sh, -c, "cd /tmp; echo >small; truncate -s 256M large; exec httpd -f -p 8080"]}]}}}}`)
	v.prepare(t, "kubectl rollout status deploy/web")
	return v
}

func TestWaits(t *testing.T) {
	v := withServer(t)
	v.StartShellPod("p0")
	for _, j := range []struct{ title, mark, arguments string }{
		{"wait for a pod that is ready", "condition met", "wait --for=condition=Ready pod/p0"},
		{"rollout status of a finished rollout", "rolled out", "rollout status deploy/web"},
	} {
		var contenders []contender
		for _, name := range []string{"kstar", "kubectl"} {
			contenders = append(contenders, contender{name: name, argv: strings.Fields(name + " " + j.arguments), lines: 1})
		}
		v.onBothRoutes(t, job{title: j.title, mark: j.mark, repeat: 10, contenders: contenders})
	}
}

// Each program's forward lasts for all rounds, and the time is its client's.
func TestForward(t *testing.T) {
	v, forwarders := withServer(t), []contender{{name: "kstar"}, {name: "kubectl"}}
	for _, route := range [][2]string{{"direct", v.direct}, {"30 ms", v.distant}} {
		addresses := []string{startForward(t, "kstar", route[1]), startForward(t, "kubectl", route[1])}
		for _, j := range []struct {
			title, file       string
			connections, size int64
		}{
			{"256 MiB through port-forward", "large", 1, 256 << 20},
			{"200 short connections through port-forward", "small", 200, 1},
		} {
			samples := make([][]sample, len(forwarders))
			for round := range *rounds {
				for turn := range forwarders {
					i, began := (round+turn)%len(forwarders), time.Now()
					for range j.connections {
						fetch(t, "http://"+addresses[i]+"/"+j.file, j.size)
					}
					samples[i] = append(samples[i], sample{seconds: time.Since(began).Seconds()})
				}
			}
			job{title: j.title, contenders: forwarders}.print(route[0], samples)
		}
	}
}

// startForward returns the address at which a program listens until the end of the test.
func startForward(t *testing.T, program, kubeconfig string) string {
	cmd := exec.CommandContext(t.Context(), program, "port-forward", "deploy/web", ":8080")
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig), os.Stderr
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, cmp.Or(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	lines := bufio.NewReader(stdout)
	first, err := lines.ReadString('\n')
	testkit.Must(t, err)
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return strings.Fields(first)[2]
}

// fetch makes a connection of its own.
func fetch(t *testing.T, url string, size int64) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	if got, err := io.Copy(io.Discard, response.Body); err != nil || got != size {
		t.Fatalf("got %d bytes and %v, want %d", got, err, size)
	}
}
