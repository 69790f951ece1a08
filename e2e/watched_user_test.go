package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/testkit"
)

// A watchedUser is one whose requests are known: on the lab from the API server's audit log, and elsewhere from a gateway.
type watchedUser struct {
	*testkit.Cluster
	config *rest.Config
	// requests returns all that have been made so far.
	requests func() []seenRequest
	// mayPoll is set for a script that looks for a process, which takes an exec that kstar's audit log leaves out.
	mayPoll bool
}

type seenRequest struct {
	Verb, RequestURI string
	RequestObject    struct{ DryRun []string }
}

// newWatchedUser returns one who, on a real cluster, has only these roles.
func newWatchedUser(t *testing.T, c *testkit.Cluster, roles string) *watchedUser {
	u := &watchedUser{Cluster: c, config: c.Config}
	if c.Sim == nil {
		var name string
		name, u.config = newServiceAccount(t, c, roles)
		if os.Getenv("KSTAR_E2E_LAB") != "" && os.Getenv("KSTAR_E2E_VIA") == "" {
			u.requests = func() []seenRequest { return auditedRequests(t, name) }
			return u
		}
	}
	var mu sync.Mutex
	var seen []seenRequest
	u.config = testkit.Gateway(t, u.config, func(_ http.ResponseWriter, req *http.Request) bool {
		request := seenRequest{Verb: strings.ToLower(req.Method), RequestURI: req.RequestURI}
		if req.Method == http.MethodDelete {
			body, _ := io.ReadAll(req.Body)
			req.Body = io.NopCloser(bytes.NewReader(body))
			_ = json.Unmarshal(body, &request.RequestObject) // it is then no dry run
		}
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, request)
		return false
	})
	u.requests = func() []seenRequest {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
	return u
}

// auditedRequests reads the lab's audit log. That has a request before it is served, but a deletion's body only after.
func auditedRequests(t *testing.T, user string) (requests []seenRequest) {
	testkit.Eventually(t, "the audit log", func() bool {
		log, err := exec.CommandContext(t.Context(), os.Getenv("KSTAR_E2E_LAB"), "audit", user).Output()
		testkit.Must(t, err)
		requests = nil
		lackingBody := map[string]int{}
		for line := range bytes.Lines(log) {
			var event struct {
				seenRequest
				AuditID, Stage string
			}
			if json.Unmarshal(line, &event) != nil { // it is still being written
				continue
			}
			if index, isLacking := lackingBody[event.AuditID]; isLacking {
				requests[index] = event.seenRequest
				delete(lackingBody, event.AuditID)
			}
			if event.Stage == "RequestReceived" {
				if event.Verb == "delete" {
					lackingBody[event.AuditID] = len(requests)
				}
				requests = append(requests, event.seenRequest)
			}
		}
		return len(lackingBody) == 0
	})
	return requests
}

// mayChange reports whether it is anything but a read, a dry run or a review of rights.
func (r seenRequest) mayChange() bool {
	path, query, _ := strings.Cut(r.RequestURI, "?")
	values, _ := url.ParseQuery(query)
	switch {
	case slices.Contains([]string{"exec", "attach", "portforward"}, filepath.Base(path)):
		return true
	case slices.Contains([]string{"get", "list", "watch"}, r.Verb), strings.HasSuffix(path, "/selfsubjectaccessreviews"),
		strings.HasSuffix(path, "/selfsubjectreviews"):
		return false
	case r.Verb == "delete": // the server ignores the query of one that has a body
		return len(r.RequestObject.DryRun) == 0
	}
	return values.Get("dryRun") != "All"
}

type previewResult struct {
	preview.Report
	stderr string
	ran    []string // what has really been done
}

// preview runs kstar run --dry-run, and checks that it has changed nothing. It may have run commands only if kstar's own
// audit log has them, and the caller checks which those are.
func (u *watchedUser) preview(t *testing.T, args ...string) (result previewResult) {
	t.Helper()
	log, earlier := filepath.Join(t.TempDir(), "audit"), len(u.requests())
	cmd := command(t, u.Cluster, u.config, "kstar",
		append([]string{"run", "--dry-run", "-o", "json", "--audit", log}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if json.Unmarshal(out, &result.Report) != nil || exitStatus(err) != result.ExitCode {
		t.Fatalf("%q: got %v and\n%s%s", args, err, out, &stderr)
	}
	result.stderr, result.ran = stderr.String(), readActions(t, log)
	requests := u.requests()[earlier:]
	if len(requests) == 0 {
		t.Fatalf("%q: no request was seen\n%s", args, &stderr)
	}
	for _, request := range requests {
		isAccountedFor := (len(result.ran) > 0 || u.mayPoll) && strings.Contains(request.RequestURI, "/exec?")
		if request.mayChange() && !isAccountedFor {
			t.Errorf("%q: the preview has sent %+v", args, request)
		}
	}
	for _, action := range result.ran {
		isRead := strings.Contains(action, " read ") || strings.Contains(action, " download ")
		if !isRead && (!strings.Contains(action, " exec ") || !saysReadOnly(t, action)) {
			t.Errorf("%q: the preview has done %s", args, action)
		}
	}
	return result
}

// saysReadOnly looks at the line of the script that an action begins with.
func saysReadOnly(t *testing.T, action string) bool {
	var file string
	var line int
	_, err := fmt.Sscan(action, &file, &line)
	testkit.Must(t, err)
	script, err := os.ReadFile(file)
	testkit.Must(t, err)
	return strings.Contains(strings.Split(string(script), "\n")[line-1], "read_only = True")
}

// run is a real run. It returns what that has done.
func (u *watchedUser) run(t *testing.T, status int, pattern string, args ...string) []string {
	t.Helper()
	log := filepath.Join(t.TempDir(), "audit")
	cmd := command(t, u.Cluster, u.config, "kstar", append([]string{"run", "--audit", log}, args...)...)
	expectOf(t, cmd, status, pattern)
	return readActions(t, log)
}

func describeAction(file string, line int, action string, argv []string) string {
	return fmt.Sprintf("%s %d %s %q", file, line, action, argv)
}

// unlisted are the actions that a preview has no entry for: the lock's, and what only reads a process or ends a session.
var unlisted = []string{"lock", "unlock", "wait", "close"}

// readActions returns the others of kstar's audit log.
func readActions(t *testing.T, path string) (actions []string) {
	log, err := os.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		testkit.Must(t, err)
	}
	for line := range bytes.Lines(log) {
		var record struct {
			Stage, Action string
			Command       []string
			Target        struct{ Name string }
			Script        struct {
				File string
				Line int
			}
		}
		testkit.Must(t, json.Unmarshal(line, &record))
		endsACopy := record.Action == "delete" && strings.Contains(record.Target.Name, "-debug-")
		if record.Stage == "before" && !slices.Contains(unlisted, record.Action) && !endsACopy {
			actions = append(actions, describeAction(record.Script.File, record.Script.Line, record.Action, record.Command))
		}
	}
	return actions
}

// wantListed compares what a real run has done in the cluster with the preview. After a read of the unchanged cluster, of
// which the summary tells, a line may run more or less often.
func (r previewResult) wantListed(t *testing.T, done []string) {
	t.Helper()
	listed := slices.Clone(r.ran)
	for _, entry := range r.Entries {
		isOutside := entry.Namespace == "" && !strings.Contains(entry.Target, "/") || strings.Contains(entry.Action, ".")
		if !isOutside && entry.State != preview.Assumed && !slices.Contains(unlisted, entry.Action) {
			listed = append(listed, describeAction(entry.File, entry.Line, entry.Action, entry.Command))
		}
	}
	count := func(actions []string) map[string]int {
		counts := map[string]int{}
		for _, action := range actions {
			if len(r.StaleReads) == 0 || counts[action] == 0 {
				counts[action]++
			}
		}
		return counts
	}
	if !maps.Equal(count(listed), count(done)) {
		t.Errorf("the preview has\n%s\nand the real run\n%s", strings.Join(listed, "\n"), strings.Join(done, "\n"))
	}
}

func actionsOf(report preview.Report) string {
	var actions []string
	for _, entry := range report.Entries {
		actions = append(actions, entry.Action)
	}
	return strings.Join(actions, " ")
}
