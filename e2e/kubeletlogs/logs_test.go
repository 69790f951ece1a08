package kubeletlogs

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	cri "k8s.io/cri-api/pkg/apis"
	criapi "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/cri-client/pkg/logs"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestMain(m *testing.M) {
	testkit.RunManyAtOnce()
	goleak.VerifyTestMain(m, testkit.IgnoreServerWaits()...)
}

var logSeeds = flag.Uint64("log-seeds", testkit.Seeds[uint64](8, 40), "how many random logs to read")

// A writtenLog is what a container has written, and the records in which its runtime has stored that.
type writtenLog struct {
	lines   []string
	records []string
	begun   []time.Time // for each line
}

// randomLog stores lines as containerd does, in pieces of 16 KiB, or as CRI-O does, in a piece for each write.
func randomLog(random *rand.Rand) (log writtenLog) {
	clock, byWrites := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), random.IntN(2) == 0
	tick := func() {
		pauses := []time.Duration{0, 0, 0, 1, time.Millisecond, 700 * time.Millisecond, 4 * time.Second, time.Hour}
		clock = clock.Add(pauses[random.IntN(len(pauses))])
	}
	words := []string{
		"same", "same", "OK", "42%\r", "é\xff", " ", "7", "unable to retrieve container logs", strings.Repeat("x", 9000),
		"2026-01-02T03:04:05.000000000Z ", "2031-01-01T00:00:00.000000000Z ", // as a program's own timestamps look
	}
	for left := []int{0, 1, 3, 20, 80}[random.IntN(5)]; left > 0; left-- {
		var writes []string
		for range []int{0, 1, 1, 1, 2, 5, 30}[random.IntN(7)] {
			writes = append(writes, words[random.IntN(len(words))])
		}
		text := strings.Join(writes, "")
		if strings.HasSuffix(text, "\r") { // which would be part of the line end
			text, writes = text+".", append(writes, ".")
		}
		pieces := writes
		if !byWrites {
			pieces = nil
			for rest := text; rest != ""; rest = rest[min(len(rest), 16<<10):] {
				pieces = append(pieces, rest[:min(len(rest), 16<<10)])
			}
		}
		ended := left > 1 || text == "" || random.IntN(2) == 0
		if ended && (len(pieces) == 0 || byWrites && random.IntN(2) == 0) {
			pieces = append(pieces, "")
		}
		for i, piece := range pieces {
			tag := "P"
			if ended && i == len(pieces)-1 {
				tag, text = "F", text+"\n"
			}
			tick()
			if i == 0 {
				log.begun = append(log.begun, clock)
			}
			log.records = append(log.records, fmt.Sprintf("%s stdout %s %s\n", clock.Format(time.RFC3339Nano), tag, piece))
		}
		log.lines = append(log.lines, text)
	}
	return log
}

// A node serves one container's log with the kubelet's own reader, and cuts some of its answers.
type node struct {
	cri.RuntimeService
	file   *os.File
	exited atomic.Bool
	// cutsAfterOneLine is how many of the next answers without tailLines end, in good order, after their first line.
	cutsAfterOneLine atomic.Int32

	mu     sync.Mutex
	random *rand.Rand
	cuts   int // that are still to come
}

func (n *node) ContainerStatus(context.Context, string, bool) (*criapi.ContainerStatusResponse, error) {
	state := criapi.ContainerState_CONTAINER_RUNNING
	if n.exited.Load() {
		state = criapi.ContainerState_CONTAINER_EXITED
	}
	return &criapi.ContainerStatusResponse{Status: &criapi.ContainerStatus{State: state}}, nil
}

func (n *node) allowCuts(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = count
}

// nextAnswer returns an answer that may end early: in good order, as when the kubelet is killed, or
// by a broken connection.
func (n *node) nextAnswer(w http.ResponseWriter) *answer {
	n.mu.Lock()
	defer n.mu.Unlock()
	a := &answer{to: w, room: -1}
	if n.cuts > 0 && n.random.IntN(2) == 0 {
		n.cuts--
		a.room, a.breaks = 1+n.random.IntN(1<<n.random.IntN(20)), n.random.IntN(2) == 0
		a.atRecord = n.random.IntN(3) == 0
	}
	return a
}

type answer struct {
	to               http.ResponseWriter
	room             int // negative if it is not cut
	breaks, atRecord bool
}

func (a *answer) Write(p []byte) (int, error) {
	defer http.NewResponseController(a.to).Flush()
	if a.room < 0 || len(p) < a.room {
		a.room -= len(p)
		return a.to.Write(p)
	}
	if !a.atRecord {
		p = p[:a.room]
	}
	a.to.Write(p)
	a.room = 0
	return 0, io.ErrClosedPipe
}

func (n *node) serve(w http.ResponseWriter, req *http.Request) bool {
	if !strings.HasSuffix(req.URL.Path, "/log") {
		return false
	}
	query := req.URL.Query()
	options := &logs.LogOptions{Follow: query.Get("follow") == "true", Timestamp: query.Get("timestamps") == "true"}
	options.Since, _ = time.Parse(time.RFC3339, query.Get("sinceTime"))
	if lines, err := strconv.ParseInt(query.Get("tailLines"), 10, 64); err == nil {
		options.TailLines = &lines
	}
	a := n.nextAnswer(w)
	if options.TailLines == nil && n.cutsAfterOneLine.Add(-1) >= 0 {
		a.room, a.atRecord = 1, true
	}
	if err := logs.ReadLogs(klog.NewContext(req.Context(), klog.Logger{}), n.file.Name(), "id", options, n,
		a, a); errors.Is(err, io.ErrClosedPipe) && a.breaks {
		panic(http.ErrAbortHandler)
	}
	return true
}

func (n *node) store(t *testing.T, records ...string) {
	_, err := n.file.WriteString(strings.Join(records, ""))
	testkit.Must(t, err)
}

// startNode returns a node with the running pod "talker", and a client whose warnings fail the test.
func startNode(t *testing.T, random *rand.Rand) (n *node, client *core.Client, exit func()) {
	file, err := os.Create(filepath.Join(t.TempDir(), "0.log"))
	testkit.Must(t, err)
	t.Cleanup(func() { file.Close() })
	n = &node{file: file, random: random}
	c := testkit.Simulated(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: talker}, spec: {schedulerName: nobody, restartPolicy: Never, containers: [{name: main, image: x}]}}`)
	c.Patch("v1/Pod", "talker",
		`{status: {phase: Running, containerStatuses: [{name: main, state: {running: {}}}]}}`, "status")
	client, err = core.New(testkit.Gateway(t, c.Config, n.serve), core.Options{
		Namespace: c.Namespace, Logger: slog.New(slog.NewTextHandler(failOn{t, "may be missing"}, nil)),
	})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	return n, client, func() {
		n.exited.Store(true)
		testkit.Must(t, file.Chmod(0o600)) // which wakes the reader
		c.Patch("v1/Pod", "talker",
			`{status: {phase: Succeeded, containerStatuses: [{name: main, state: {terminated: {exitCode: 0}}}]}}`, "status")
	}
}

type failOn struct {
	t    *testing.T
	part string
}

func (f failOn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), f.part) {
		f.t.Errorf("got the warning %s", p)
	}
	return len(p), nil
}

func withoutEnds(lines []string) (texts []string) {
	for _, line := range lines {
		texts = append(texts, strings.TrimSuffix(line, "\n"))
	}
	return texts
}

func textsOf(t *testing.T, following *core.Following) (texts []string) {
	for line := range following.Lines() {
		texts = append(texts, line.Text)
	}
	if following.Err() != nil {
		t.Error(following.Err())
	}
	return texts
}

// An empty line looks like the end of any other, so two answers that are cut after the same line seem to agree with it.
func TestTwoLikeCutsDoNotHideAnEmptyLastLine(t *testing.T) {
	t.Parallel()
	records := []string{"2026-01-02T03:04:05.000000000Z stdout F a\n", "2026-01-02T03:04:06.000000000Z stdout F b\n",
		"2026-01-02T03:04:07.000000000Z stdout F \n"}
	n, client, _ := startNode(t, nil)
	n.store(t, records...)
	n.cutsAfterOneLine.Store(2)
	text, err := client.Logs(bounded.Context(t), core.Target{Name: "talker"}, core.LogOptions{})
	testkit.Must(t, err)
	testkit.WantLines(t, "Logs", strings.Split(text, "\n"), []string{"a", "b", "", ""})
}

func TestLogsComeBackAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	talker := core.Target{Name: "talker"}
	for seed := range *logSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			log := randomLog(random)
			n, client, exit := startNode(t, rand.New(rand.NewPCG(seed, 2)))

			n.allowCuts(6)
			live, err := client.Follow(bounded.Context(t), core.FollowOptions{Target: talker})
			testkit.Must(t, err)
			defer live.Close()
			followed := make(chan []string, 1)
			go func() { followed <- textsOf(t, live) }()
			for _, record := range log.records {
				n.store(t, record)
			}
			sofar, err := client.Logs(bounded.Context(t), talker, core.LogOptions{})
			testkit.Must(t, err)
			testkit.WantLines(t, "Logs of the running container",
				strings.SplitAfter(sofar, "\n"), strings.SplitAfter(strings.Join(log.lines, ""), "\n"))
			exit()
			testkit.WantLines(t, "Follow of the running container", <-followed, withoutEnds(log.lines))

			if len(log.lines) > 0 {
				since := core.LogRange{SinceTime: log.begun[random.IntN(len(log.begun))].Add(time.Duration(random.IntN(2)))}
				first, _ := slices.BinarySearchFunc(log.begun, since.SinceTime, time.Time.Compare)
				n.allowCuts(3)
				text, err := client.Logs(bounded.Context(t), talker, core.LogOptions{LogRange: since})
				testkit.Must(t, err)
				testkit.WantLines(t, fmt.Sprint("Logs since ", since.SinceTime), strings.SplitAfter(text, "\n"),
					strings.SplitAfter(strings.Join(log.lines[first:], ""), "\n"))
			}

			for _, tail := range []int{0, 1, random.IntN(30), 1000} {
				want := log.lines[max(len(log.lines)-tail, 0):]
				n.allowCuts(3)
				text, err := client.Logs(bounded.Context(t), talker, core.LogOptions{LogRange: core.LogRange{Tail: &tail}})
				testkit.Must(t, err)
				testkit.WantLines(t, fmt.Sprint("Logs with the tail ", tail), strings.SplitAfter(text, "\n"),
					strings.SplitAfter(strings.Join(want, ""), "\n"))

				n.allowCuts(3)
				following, err := client.Follow(bounded.Context(t), core.FollowOptions{Target: talker, LogRange: core.LogRange{Tail: &tail}})
				testkit.Must(t, err)
				testkit.WantLines(t, fmt.Sprint("Follow with the tail ", tail), textsOf(t, following), withoutEnds(want))
			}
		})
	}
}
