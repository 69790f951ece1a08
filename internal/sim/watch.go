package sim

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// A watcher is one watch request.
type watcher struct {
	call
	out      http.ResponseWriter
	matches  func(key, object) bool
	version  int // up to which changes have been sent
	expiries int // the store's, when it began
}

func (c *Cluster) serveWatch(out http.ResponseWriter, r call) error {
	matches, err := r.matcher()
	if err != nil {
		return err
	}
	w := &watcher{call: r, out: out, matches: matches}
	query := r.URL.Query()
	if query.Has("sendInitialEvents") { // client-go then lists first
		return notImitated("streaming lists")
	}
	var initial []object
	c.mu.Lock()
	c.watches++
	// On a test's clock, this makes two watches hear of a change in the same order each time.
	lag := time.Duration(1+c.watches%50) * time.Microsecond
	w.expiries = c.expiries
	if query.Get("resourceVersion") == "" || query.Get("resourceVersion") == "0" {
		w.version, initial = c.version(), selected(c.objects, w.matches)
	} else {
		w.version, err = strconv.Atoi(query.Get("resourceVersion"))
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	var term <-chan time.Time
	if seconds, err := strconv.Atoi(query.Get("timeoutSeconds")); err == nil && seconds > 0 {
		term = time.After(time.Duration(seconds) * time.Second)
	}

	out.Header().Set("Content-Type", runtime.ContentTypeJSON)
	for _, o := range initial {
		w.send(watch.Added, o)
	}
	for changed := c.catchUp(w); changed != nil; changed = c.catchUp(w) {
		select {
		case <-changed:
			c.pause(lag)
		case <-term:
			if query.Get("allowWatchBookmarks") == "true" {
				w.send(watch.Bookmark, metav1.PartialObjectMetadata{
					TypeMeta:   metav1.TypeMeta{APIVersion: r.kind.GroupVersion().String(), Kind: r.kind.Kind},
					ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(w.version)},
				})
			}
			return nil
		case <-r.Context().Done():
			return nil
		case <-c.lifetime.Done():
			return nil
		}
	}
	return nil
}

// catchUp sends the changes that a watcher has not had. It returns the channel that tells of the
// next, or nil if the watch is over.
func (c *Cluster) catchUp(w *watcher) <-chan struct{} {
	c.mu.Lock()
	changes, err := c.since(w.version)
	if w.expiries != c.expiries {
		err = apierrors.NewResourceExpired("too old resource version: " + strconv.Itoa(w.version))
	}
	_, served := c.kinds.find(func(k kind) bool { return k.GroupResource() == w.kind.GroupResource() })
	changed := c.changed
	c.mu.Unlock()
	if err != nil {
		w.send(watch.Error, statusOf(err))
		return nil
	}
	for _, change := range changes {
		w.version++
		switch was, is := w.matches(change.key, change.before), w.matches(change.key, change.after); {
		case was && is:
			w.send(watch.Modified, change.after)
		case is:
			w.send(watch.Added, change.after)
		case was: // whether it was deleted or only stopped matching, it is sent as it was
			last := change.before.DeepCopy()
			last.SetResourceVersion(strconv.Itoa(w.version))
			w.send(watch.Deleted, last)
		}
	}
	if !served {
		return nil
	}
	_ = http.NewResponseController(w.out).Flush() // the context tells if the client has gone
	return changed
}

func (w *watcher) send(eventType watch.EventType, o any) {
	_ = json.NewEncoder(w.out).Encode(map[string]any{"type": eventType, "object": o}) // likewise
}
