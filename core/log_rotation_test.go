package core

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// logFile returns lines as a kubelet sends them. The text of each is the minute at which it was written.
func logFile(minutes ...int) (text string) {
	for _, minute := range minutes {
		text += fmt.Sprintf("2026-01-02T03:%02d:00Z %d\n", minute, minute)
	}
	return text
}

// withKubelet returns a client for the running pod "talker", whose log requests go to serve.
func withKubelet(t *testing.T, serve func(w http.ResponseWriter, req *http.Request)) (*Client, *testkit.Cluster) {
	c := testkit.Simulated(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: talker}, spec: {schedulerName: nobody, restartPolicy: Never, containers: [{name: main, image: x}]}}`)
	c.Patch("v1/Pod", "talker", `{status: {phase: Running, containerStatuses: [{name: main, state: {running: {}}}]}}`, "status")
	client := hastyWith(t, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/log") {
			serve(w, req)
			return true
		}
		return false
	}), Options{Namespace: c.Namespace})
	return client, c
}

func followTalker(t *testing.T, client *Client) *Following {
	following, err := client.Follow(bounded.Context(t), FollowOptions{Target: Target{Name: "talker"}})
	testkit.Must(t, err)
	t.Cleanup(following.Close)
	return following
}

func nextTexts(following *Following, count int) (texts []string) {
	for range count {
		texts = append(texts, (<-following.Lines()).Text)
	}
	return texts
}

func textsOf(t *testing.T, following *Following) (texts []string) {
	for line := range following.Lines() {
		texts = append(texts, line.Text)
	}
	if following.Err() != nil {
		t.Error(following.Err())
	}
	return texts
}

// A kubelet whose reader is two rotations behind passes over a file, and sends the newest twice.
func TestAStreamThatFallsBehindRepeatsNothingAndTellsOfItsGap(t *testing.T) {
	t.Parallel()
	var looks atomic.Int32
	looked := make(chan struct{})
	client, _ := withKubelet(t, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Query().Get("follow") == "true":
			io.WriteString(w, logFile(1, 2)+logFile(21, 22)+logFile(21, 22, 23))
			http.NewResponseController(w).Flush()
			<-req.Context().Done()
		case looks.Add(1) == 1:
			io.WriteString(w, logFile(11, 12))
		default:
			if looks.Load() == 2 {
				close(looked) // so the first look has been taken in
			}
			io.WriteString(w, logFile(21, 22))
		}
	})
	following := followTalker(t, client)
	bounded.Receive(t, "a second look at the log", looked)
	testkit.WantLines(t, "Follow", nextTexts(following, 5), []string{"1", "2", "21", "22", "23"})
	if gaps := following.Gaps(); len(gaps) != 1 || gaps[0].After.Minute() != 2 {
		t.Errorf("got the gaps %v", gaps)
	}
}

// A stream that a killed kubelet has cut looks like that of a container which has ended.
func TestAPodThatIsDeletedWhileItsNodeIsAwayLeavesAGap(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	var gone atomic.Bool
	client, c := withKubelet(t, func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case requests.Add(1) == 1:
			io.WriteString(w, logFile(1))
		case gone.Load():
			http.Error(w, "no such pod", http.StatusNotFound)
		default:
			http.Error(w, "connection refused", http.StatusInternalServerError)
		}
	})
	following := followTalker(t, client)
	testkit.WantLines(t, "Follow", nextTexts(following, 1), []string{"1"})
	testkit.Eventually(t, "a request to have failed", func() bool { return requests.Load() > 2 })
	gone.Store(true)
	c.Delete("v1/Pod", "talker")
	testkit.WantLines(t, "Follow", textsOf(t, following), nil)
	if gaps := following.Gaps(); len(gaps) != 1 {
		t.Errorf("got the gaps %v", gaps)
	}
}

func TestALogThatIsRemovedAfterItsEndLeavesNoGap(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	client, c := withKubelet(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			io.WriteString(w, logFile(1))
		} else {
			io.WriteString(w, `failed to try resolving symlinks in path "0.log": lstat 0.log: no such file or directory`)
		}
	})
	following := followTalker(t, client)
	testkit.WantLines(t, "Follow", nextTexts(following, 1), []string{"1"})
	testkit.Eventually(t, "the log to have been missed", func() bool { return requests.Load() > 2 })
	c.Delete("v1/Pod", "talker")
	testkit.WantLines(t, "Follow", textsOf(t, following), nil)
	if gaps := following.Gaps(); len(gaps) != 0 {
		t.Errorf("got the gaps %v", gaps)
	}
}

func TestANodeThatCannotWatchFilesIsAskedAgain(t *testing.T) {
	t.Parallel()
	const words = "failed to create fsnotify watcher: too many open files"
	var requests atomic.Int32
	client, _ := withKubelet(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 5 {
			io.WriteString(w, logFile(1)+words)
		} else {
			io.WriteString(w, logFile(1, 2)+words)
		}
	})
	client.api.Timing.Outage = time.Nanosecond
	testkit.WantLines(t, "Follow", nextTexts(followTalker(t, client), 2), []string{"1", "2"})
}

func TestTheNodeIsToldTheTimeSinceWhichLinesAreWanted(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var queries []url.Values
	client, _ := withKubelet(t, func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		queries = append(queries, req.URL.Query())
		io.WriteString(w, logFile(30))
	})
	since := LogRange{SinceTime: time.Date(2026, 1, 2, 3, 20, 0, 5, time.UTC)}
	text, err := client.Logs(bounded.Context(t), Target{Name: "talker"}, LogOptions{LogRange: since})
	testkit.Must(t, err)
	following, err := client.Follow(bounded.Context(t), FollowOptions{Target: Target{Name: "talker"}, LogRange: since})
	testkit.Must(t, err)
	testkit.WantLines(t, "the log", append(nextTexts(following, 1), text), []string{"30", "30\n"})
	following.Close()
	mu.Lock()
	defer mu.Unlock()
	for _, query := range queries {
		if !query.Has("tailLines") && query.Get("sinceTime") < "2026-01-02T03:19:00Z" {
			t.Errorf("got the query %s", query.Encode())
		}
	}
}
