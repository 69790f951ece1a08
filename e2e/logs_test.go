package e2e

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// withLogs returns a client whose log responses pass through change, which is told their number from 1.
func withLogs(
	t *testing.T, c *testkit.Cluster, change func(number int, req *http.Request, body io.Reader) io.Reader,
) (*core.Client, *buffer) {
	var requests atomic.Int32
	config := rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusOK && strings.HasSuffix(req.URL.Path, "/log") {
				resp.Body = struct {
					io.Reader
					io.Closer
				}{change(int(requests.Add(1)), req, resp.Body), resp.Body}
			}
			return resp, err
		})
	})
	return connectWithLog(t, c, config)
}

func startTalker(t *testing.T, c *testkit.Cluster, script string) core.Target {
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: talker}, spec: {restartPolicy: Never, containers: [{name: main, image: "$IMAGE", command: [sh, -c, %q]}]}}`, script)
	target := core.Target{Name: "talker"}
	_, err := connect(t, c, c.Config).WaitPod(bounded.Context(t), target,
		core.Until[*core.Status]{Func: func(s *core.Status) (bool, error) {
			return s.Containers[0].State != core.StateWaiting, nil
		}})
	testkit.Must(t, err)
	return target
}

func followAll(t *testing.T, client *core.Client, target core.Target) string {
	following, err := client.Follow(bounded.Context(t), core.FollowOptions{Target: target})
	testkit.Must(t, err)
	defer following.Close()
	var text strings.Builder
	for line := range following.Lines() {
		text.WriteString(line.Text + "\n")
	}
	testkit.Must(t, following.Err())
	return text.String()
}

// A cut that looks like the log's end is what a killed kubelet gives.
func TestCutsAmongIdenticalLinesLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) {
		c := newCluster(t)
		target, want := startTalker(t, c, "yes same | head -n 1000; sleep 5"), strings.Repeat("same\n", 1000)
		cutting := func(number int, _ *http.Request, body io.Reader) io.Reader {
			if number <= 3 {
				return io.LimitReader(body, int64(number)*7001)
			}
			return body
		}
		client, log := withLogs(t, c, cutting)
		wantEqual(t, followAll(t, client, target), want)
		for line := range strings.Lines(log.String()) {
			if !strings.Contains(line, "holds streams back") { // as nginx does
				t.Errorf("it has logged %s", line)
			}
		}
		client, _ = withLogs(t, c, cutting)
		text, err := client.Logs(bounded.Context(t), target, core.LogOptions{})
		testkit.Must(t, err)
		wantEqual(t, text, want)
	})
}

func TestWhatTheNodeNoLongerHasIsSaid(t *testing.T) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) {
		c := newCluster(t)
		target := startTalker(t, c, "echo 1; sleep 1; echo 2; sleep 1; echo 3")
		_, err := connect(t, c, c.Config).WaitPod(bounded.Context(t), target, core.Until[*core.Status]{State: "finished"})
		testkit.Must(t, err)
		var rotated atomic.Bool
		client, log := withLogs(t, c, func(_ int, req *http.Request, body io.Reader) io.Reader {
			all, _ := io.ReadAll(body)
			lines := bytes.SplitAfter(all, []byte("\n"))
			if rotated.Load() {
				return bytes.NewReader(lines[len(lines)-2])
			}
			rotated.Store(!req.URL.Query().Has("tailLines")) // that only asks where the log ends
			return bytes.NewReader(lines[0])
		})
		wantEqual(t, followAll(t, client, target), "1\n3\n")
		wantEqual(t, strings.Count(log.String(), "lines of talker/main may be missing"), 1)

		client, _ = withLogs(t, c, func(int, *http.Request, io.Reader) io.Reader {
			return strings.NewReader("unable to retrieve container logs for containerd://0123")
		})
		_, err = client.Logs(bounded.Context(t), target, core.LogOptions{})
		wantError(t, err, core.KindNotFound, "the node has no such log")
	})
}
