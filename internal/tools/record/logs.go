package record

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// A recordedLog is all that the readings of one log have brought, each line once. The recorder's lock guards it.
type recordedLog struct {
	namespace, pod, container string
	previous                  bool
	lines                     map[time.Time][]string // several may share a timestamp
	newest                    time.Time
}

func (r *Recorder) tapLog(request api.Request, body io.ReadCloser) io.ReadCloser {
	r.mu.Lock()
	defer r.mu.Unlock()
	log := &recordedLog{
		namespace: request.Namespace, pod: request.Name, container: request.Query.Get("container"),
		previous: request.Query.Get("previous") == "true", lines: map[time.Time][]string{},
	}
	i := slices.IndexFunc(r.logs, func(l *recordedLog) bool {
		return l.namespace == log.namespace && l.pod == log.pod && l.container == log.container && l.previous == log.previous
	})
	tap := &logTap{ReadCloser: body, recorder: r, log: log, read: map[time.Time][]string{}}
	if i >= 0 {
		tap.log, tap.newestBefore = r.logs[i], new(r.logs[i].newest)
	} else {
		r.logs = append(r.logs, log)
	}
	return tap
}

// A logTap is one reading, which kstar always asks for with timestamps.
type logTap struct {
	io.ReadCloser
	recorder *Recorder
	log      *recordedLog
	read     map[time.Time][]string
	unended  []byte
	// newestBefore is the time of the last line that earlier readings have brought, or nil for the first reading.
	newestBefore *time.Time
}

func (t *logTap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	for piece := range bytes.Lines(p[:n]) {
		t.unended = append(t.unended, piece[:min(len(piece), maxHeld-len(t.unended))]...)
		if piece[len(piece)-1] == '\n' {
			t.endLine()
		}
	}
	if err == io.EOF {
		t.endLine()
	}
	return n, err
}

// endLine keeps, for each timestamp, the lines of the reading that has had the most of them.
func (t *logTap) endLine() {
	stamp, text, _ := strings.Cut(string(t.unended), " ")
	t.unended = t.unended[:0]
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil { // the end of a line that began before the reading, or the kubelet's words
		return
	}
	at = at.UTC()
	if t.newestBefore != nil && at.After(*t.newestBefore) {
		t.recorder.notReplayed("how a log grew")
	}
	if at.After(t.log.newest) {
		t.log.newest = at
	}
	lines, known := t.read[at], t.log.lines[at]
	lines = append(lines, text)
	isMore := len(lines) > len(known) || len(lines) == len(known) && len(text) > len(known[len(known)-1])
	if isMore && !t.recorder.hasRoomFor(len(stamp)+len(text)) {
		return
	}
	t.read[at] = lines
	if isMore {
		t.log.lines[at] = lines
	}
}

func (l *recordedLog) masked(secrets *secret.Set) recording.Log {
	var stamps []string
	var whole strings.Builder
	for _, at := range slices.SortedFunc(maps.Keys(l.lines), time.Time.Compare) {
		for _, line := range l.lines[at] {
			if whole.Len() == 0 || strings.HasSuffix(whole.String(), "\n") {
				stamps = append(stamps, at.Format(time.RFC3339Nano))
			}
			whole.WriteString(line)
		}
	}
	// A secret may span lines, so the stamps go in afterwards. The lines after such a one get slightly early ones.
	var text strings.Builder
	number := 0
	for line := range strings.Lines(secret.RedactCommand(whole.String(), secrets)) {
		text.WriteString(stamps[number] + " " + line)
		number++
	}
	return recording.Log{
		Pod: l.pod, Container: l.container, Previous: l.previous, Timestamps: true, Text: recording.Text(text.String()),
	}
}
