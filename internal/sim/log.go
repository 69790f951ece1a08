package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// maxLog is the size at which a node rotates a log, and no longer serves what was in it.
const maxLog = 10 << 20

// A containerLog holds what one run of a container has written.
type containerLog struct {
	mu      sync.Mutex
	pieces  []logPiece
	rotated int // pieces that have gone
	size    int
	midLine bool
	closed  bool
	changed chan struct{} // closed, and replaced, at each change
}

type logPiece struct {
	stamp string // with its space; empty if the piece goes on with a line
	text  string
	at    time.Time // of its line
}

func newContainerLog() *containerLog { return &containerLog{changed: make(chan struct{})} }

func (l *containerLog) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *containerLog) close() { l.change(func() { l.closed = true }) }

func (l *containerLog) Write(p []byte) (int, error) {
	l.writeAt(time.Now(), p)
	return len(p), nil
}

func (l *containerLog) writeAt(now time.Time, p []byte) {
	l.change(func() {
		if l.size > maxLog {
			l.rotated, l.pieces, l.size, l.midLine = l.rotated+len(l.pieces), nil, 0, false
		}
		stamp := now.UTC().Format(time.RFC3339Nano) + " " // one for all lines of a write, as in CRI-O
		for line := range bytes.Lines(p) {
			text := strings.Replace(string(line), "\r\n", "\n", 1) // as containerd does
			piece := logPiece{stamp: stamp, text: text, at: now}
			if l.midLine {
				piece.stamp, piece.at = "", l.pieces[len(l.pieces)-1].at
			}
			l.pieces, l.size, l.midLine = append(l.pieces, piece), l.size+len(stamp)+len(line), line[len(line)-1] != '\n'
		}
	})
}

// from returns the pieces from a position on, the position after them, and the channel that tells
// of more, which is nil if there will be none.
func (l *containerLog) from(position int) ([]logPiece, int, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pieces, next := l.pieces[max(position-l.rotated, 0):], l.rotated+len(l.pieces)
	if l.closed {
		return pieces, next, nil
	}
	return pieces, next, l.changed
}

func (c *Cluster) serveLog(w http.ResponseWriter, r call) error {
	query := r.URL.Query()
	if query.Has("limitBytes") {
		return notImitated("the log option limitBytes")
	}
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime")) // or else it is zero
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since = time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	log, err := c.logFor(r)
	if err != nil {
		return err
	}
	pieces, position, more := log.from(0)
	if lines, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		pieces = lastLines(pieces, lines)
	}
	for {
		for _, piece := range pieces {
			if piece.at.Before(since) {
				continue
			}
			if query.Get("timestamps") != "true" {
				piece.stamp = ""
			}
			_, _ = io.WriteString(w, piece.stamp+piece.text) // the context tells if the client has gone
		}
		if more == nil || query.Get("follow") != "true" {
			return nil
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-more:
			pieces, position, more = log.from(position)
		case <-r.Context().Done():
			return nil
		}
	}
}

func lastLines(pieces []logPiece, lines int) []logPiece {
	start := len(pieces)
	for start > 0 && lines > 0 {
		start--
		if pieces[start].stamp != "" {
			lines--
		}
	}
	return pieces[start:]
}

// A logKey names a log that has been given, and that no run of a container here has written.
type logKey struct {
	pod       key
	container string
	previous  bool
}

// writableLog returns the log of a container that exists, and makes one if need be. The caller holds the lock.
func (c *Cluster) writableLog(pod key, container string, previous bool) *containerLog {
	spec, latest, _ := c.runOf(pod, container) // the caller has found it
	var log *containerLog
	if latest != nil && previous {
		log = latest.previous
	} else if latest != nil {
		log = latest.log
	}
	k := logKey{pod: pod, container: spec.Name, previous: previous}
	log = cmp.Or(log, c.loadedLogs[k])
	if log == nil {
		log = newContainerLog()
		log.close()
	}
	c.loadedLogs[k] = log
	return log
}

// WriteLog adds text to the log of a container, or of its previous run, whatever its state.
func (c *Cluster) WriteLog(pod Target, container string, previous bool, text string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	k, err := c.findPod(pod)
	if err == nil {
		_, _, err = c.runOf(k, container)
	}
	if err == nil {
		c.writableLog(k, container, previous).writeAt(time.Now(), []byte(text))
	}
	return err
}

func (c *Cluster) logFor(r call) (*containerLog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec, latest, err := c.runOf(r.key(), r.URL.Query().Get("container"))
	previous := r.URL.Query().Get("previous") == "true"
	loaded := c.loadedLogs[logKey{pod: r.key(), container: spec.Name, previous: previous}]
	switch {
	case err != nil:
		return nil, err
	case loaded != nil && (latest == nil || latest.previous == nil):
		return loaded, nil
	case c.origins[r.key()] == recorded && spec.list != ephemeralList && (latest == nil || latest.previous == nil) &&
		(!previous || spec.status().RestartCount > 0):
		return nil, fmt.Errorf("the recording has no such log of %s/%s", r.name, spec.Name)
	case latest == nil && (spec.status().State.Terminated != nil || spec.status().RestartCount > 0):
		return nil, notImitated("the logs of a container that ran before it was loaded")
	case latest == nil:
		return nil, fmt.Errorf("container %q in pod %q is waiting to start", spec.Name, r.name)
	case !previous || spec.status().State.Waiting != nil:
		return latest.log, nil
	case latest.previous == nil:
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", spec.Name, r.name)
	}
	return latest.previous, nil
}

// runOf finds a pod's container, and its latest run, which may be nil. The caller holds the lock.
func (c *Cluster) runOf(k key, name string) (container, *containerRun, error) {
	pod := c.pod(k)
	if pod == nil {
		return container{}, nil, apierrors.NewNotFound(podResource, k.name)
	}
	spec, found := containerNamed(pod, name)
	if !found {
		return spec, nil, fmt.Errorf("container %s is not valid for pod %s", name, pod.Name)
	}
	if box := c.sandboxes[pod.UID]; box != nil {
		return spec, box.runs[spec.Name], nil
	}
	return spec, nil, nil
}
