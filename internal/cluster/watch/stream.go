package watch

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

const (
	// heldBack is how long an answer may take to begin, or to go on with an event, before a proxy is suspected of
	// holding it back.
	heldBack = time.Second
	// shortTerm is the length of a request through such a proxy. The server sends a
	// bookmark 2 s before a request's end, without which a quiet watch would fall behind.
	shortTerm = 3 * time.Second
)

// follow reads one watch request. It returns nil if the next may follow at once.
func (t *tracker) follow(ctx context.Context, retry *api.Retrier) error {
	term, isShort := t.client.Timing.WatchTerm, t.suspectsBuffering || t.client.IsBuffered()
	if isShort {
		term = min(term, shortTerm)
	}
	t.suspectsBuffering = false

	// HTTP/1.1 has no pings. If the server does not end the request when it was asked to, the connection is dead.
	timeout := term + t.client.Timing.WatchGrace
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(timeout, cancel)
	defer silence.Stop()
	broken := func(err error) error {
		if requestCtx.Err() != nil && ctx.Err() == nil {
			t.client.DropIdleConnections()
			return fault.New(fault.Unavailable, "the connection was silent for %s", timeout)
		}
		return err
	}

	began, late := time.Now(), time.AfterFunc(heldBack, cancel)
	if isShort {
		late.Stop()
	}
	body, err := t.client.Open(requestCtx, t.watchRequest(term))
	if err == nil {
		defer body.Close()
	}
	if !late.Stop() && !isShort {
		t.suspectsBuffering = true // a short request will tell
		return nil
	}
	select {
	case t.firstAnswer <- err:
	default:
	}
	if err != nil {
		return broken(err)
	}
	answered := time.Now()
	t.cutOff = nil
	defer retry.Connected(ctx)()
	events := &stallReader{body: body, onStall: cancel}
	if isShort {
		events.onStall = func() {} // the rest comes at the end of the term
	}
	for decoder := json.NewDecoder(events); ; silence.Reset(timeout) {
		var change struct {
			Type   string
			Object json.RawMessage
		}
		err := decoder.Decode(&change)
		silence.Stop() // a slow consumer is not a silent server
		if errors.Is(err, io.EOF) {
			// A slow server's answer would begin late too, but would then last for its term.
			beganAtEnd := answered.Sub(began) > term/2 && time.Since(answered) < term/2
			resumedAtEnd := events.hasStalled() && time.Since(events.resumed) < heldBack/2
			if isShort && (beganAtEnd || resumedAtEnd) {
				t.client.NoteBuffering(ctx)
			}
			retry.Progressed()
			return nil
		}
		if err != nil && !isShort && events.hasStalled() {
			t.suspectsBuffering = true
			return nil
		}
		if err != nil {
			return broken(fault.New(fault.Unavailable, "the connection was cut: %w", err))
		}
		t.client.Policy.NoteSecrets(ctx, change.Object, t.resource.Is(kinds.Secrets))
		if err := t.apply(ctx, change.Type, change.Object); err != nil {
			return err
		}
		retry.Progressed()
	}
}

// watchRequest asks for the changes since the tracker's version, for as long as term.
func (t *tracker) watchRequest(term time.Duration) api.Request {
	r := t.selector.Request
	r.Query = maps.Clone(r.Query)
	r.Query.Set("watch", "true")
	r.Query.Set("allowWatchBookmarks", "true")
	r.Query.Set("resourceVersion", t.version)
	r.Query.Set("timeoutSeconds", strconv.Itoa(int(math.Ceil(term.Seconds()))))
	return r
}

// A stallReader reads a watch's answer, and notices a silence in the middle of an event. The server writes each event
// whole, with a line end. nginx passes on only the buffers that are full, and holds the rest until more comes.
type stallReader struct {
	body    io.Reader
	onStall func() // called on another goroutine

	inEvent bool
	resumed time.Time // when the last stall ended, or zero if there was none
}

func (r *stallReader) Read(p []byte) (int, error) {
	var stall *time.Timer
	if r.inEvent {
		stall = time.AfterFunc(heldBack, r.onStall)
	}
	n, err := r.body.Read(p)
	if stall != nil && !stall.Stop() {
		r.resumed = time.Now()
	}
	if n > 0 {
		r.inEvent = p[n-1] != '\n'
	}
	return n, err
}

func (r *stallReader) hasStalled() bool { return !r.resumed.IsZero() }
