package core

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
)

// A tailHolder keeps the end of what has been written until more comes, as nginx does with a buffer that is not full.
type tailHolder struct {
	http.ResponseWriter
	held []byte
}

func (w *tailHolder) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	passed := max(0, len(w.held)-10)
	_, err := w.ResponseWriter.Write(w.held[:passed])
	w.held = w.held[passed:]
	return len(p), err
}

func (w *tailHolder) Flush() { w.ResponseWriter.(http.Flusher).Flush() }

func TestAnEventComesThroughAProxyThatHoldsItsEndBack(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	client := hasty(t, c, testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		holder := &tailHolder{ResponseWriter: w}
		c.Sim.ServeHTTP(holder, req)
		w.Write(holder.held)
	})))
	client.api.Timing.WatchTerm, client.api.Timing.WatchGrace = time.Hour, time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	watch, err := client.Watch(ctx, "cm", WatchOptions{SkipInitial: true})
	testkit.Must(t, err)
	defer watch.Close()
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
	if event, open := <-watch.Events(); !open || event.Object.Name != "new" {
		t.Errorf("got %+v and %v", event, watch.Err())
	}
}
