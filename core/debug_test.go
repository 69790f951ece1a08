package core

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func debugThrough(
	t *testing.T, script string, filter func(*testkit.Cluster, http.ResponseWriter, *http.Request) bool,
) (*Result, error) {
	c := testkit.Simulated(t)
	c.StartBarePod("bare")
	client := hasty(t, c, testkit.Gateway(t, c.Config,
		func(w http.ResponseWriter, req *http.Request) bool { return filter(c, w, req) }))
	return client.Debug(bounded.Context(t), Target{Name: "bare"}, DebugOptions{Command: []string{"sh", "-c", script}})
}

// rewriteLogs answers each request for a log that exists with an edited copy of it.
// Those that follow the log have the number 0, and the others count from 1.
func rewriteLogs(
	edit func(request int, log string) string,
) func(*testkit.Cluster, http.ResponseWriter, *http.Request) bool {
	var requests atomic.Int32
	return func(c *testkit.Cluster, w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, "/log") {
			return false
		}
		recorder := httptest.NewRecorder()
		if c.Sim.ServeHTTP(recorder, req); recorder.Code != http.StatusOK {
			return false
		}
		number := 0
		if req.URL.Query().Get("follow") != "true" {
			number = int(requests.Add(1))
		}
		io.WriteString(w, edit(number, recorder.Body.String()))
		return true
	}
}

func TestALogThatIsCutInSilenceIsReadAgain(t *testing.T) {
	t.Parallel()
	for _, keep := range []int{0, 10, 35, 100, 170} {
		result, err := debugThrough(t, "yes same | head -n 5; printf tail", rewriteLogs(func(request int, log string) string {
			if request <= 1 {
				return log[:min(keep, len(log))]
			}
			return log
		}))
		if err != nil || result.Stdout != strings.Repeat("same\n", 5)+"tail" {
			t.Errorf("with the first reading cut at %d, got %+v and %v", keep, result, err)
		}
	}
}

func TestTheKubeletsWordsAreNotOutput(t *testing.T) {
	t.Parallel()
	result, err := debugThrough(t, "echo hi", rewriteLogs(func(int, string) string {
		return "unable to retrieve container logs for containerd://1"
	}))
	wantKind(t, err, KindLost)
	if result.Stdout != "" || result.ExitCode != 0 || !strings.Contains(err.Error(), "unable to retrieve") {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestALogThatWasRotatedIsAnError(t *testing.T) {
	t.Parallel()
	_, err := debugThrough(t, "true", rewriteLogs(func(request int, _ string) string {
		return fmt.Sprintf("2026-01-01T00:00:%02dZ line\n", min(request, 2))
	}))
	wantKind(t, err, KindLimit)
}

func TestAWriteThatAddedNothingIsNoSuccess(t *testing.T) {
	t.Parallel()
	_, err := debugThrough(t, "true", func(c *testkit.Cluster, w http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodPatch {
			return false
		}
		req.Body = io.NopCloser(strings.NewReader("{}"))
		c.Sim.ServeHTTP(w, req)
		return true
	})
	wantKind(t, err, KindFailed)
}

func TestAWriteWithNoAnswerIsLostAndNamesTheContainer(t *testing.T) {
	t.Parallel()
	result, err := debugThrough(t, "true", func(_ *testkit.Cluster, _ http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodPatch {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	wantKind(t, err, KindLost)
	if !strings.Contains(err.Error(), result.Container+" may have been added") {
		t.Error(err)
	}
}

func TestAPodThatIsDeletedUnderADebugContainer(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartBarePod("bare")
	result, err := hasty(t, c, c.Config).Debug(bounded.Context(t), Target{Name: "bare"}, DebugOptions{
		Command: []string{"sh", "-c", "echo so far; sleep 600"},
		Echo:    testkit.OnOutput(func() { c.Delete("v1/Pod", "bare") }),
	})
	wantKind(t, err, KindLost)
	if result.Stdout != "so far\n" || result.ExitCode != -1 {
		t.Errorf("got %+v", result)
	}
}
