package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// matcher returns the test for whether an object, which may be nil, is one that r asks for.
func (r call) matcher() (func(key, object) bool, error) {
	byLabel, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	return func(k key, o object) bool {
		if o == nil || k.resource != r.kind.groupResource() || r.namespace != "" && k.namespace != r.namespace {
			return false
		}
		values := fields.Set{}
		for _, term := range byField.Requirements() {
			values[term.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(term.Field, ".")...)
		}
		return byField.Matches(values) && byLabel.Matches(labels.Set(o.GetLabels()))
	}, nil
}

func (c *Cluster) list(r call) (any, error) {
	matches, err := r.matcher()
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	version, offset := c.version(), 0
	if query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact) {
		version, err = strconv.Atoi(query.Get("resourceVersion"))
	} else if query.Has("continue") {
		_, err = fmt.Sscan(query.Get("continue"), &version, &offset)
	}
	if err != nil {
		return nil, err
	}
	objects, err := c.at(version)
	if err != nil {
		return nil, err
	}

	items := []object{}
	for k, o := range objects {
		if matches(k, o) {
			items = append(items, o)
		}
	}
	slices.SortFunc(items, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	items = items[min(offset, len(items)):]
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && limit < len(items) {
		items, meta.Continue = items[:limit], fmt.Sprint(version, offset+limit)
	}
	return map[string]any{"apiVersion": r.kind.groupVersion().String(), "kind": r.kind.Kind + "List", "metadata": meta, "items": items}, nil
}

func (c *Cluster) serveWatch(w http.ResponseWriter, r call) error {
	matches, err := r.matcher()
	if err != nil {
		return err
	}
	query := r.URL.Query()
	version, err := strconv.Atoi(query.Get("resourceVersion"))
	if err != nil {
		return fmt.Errorf("the simulator watches only from a resource version: %w", err)
	}
	var term <-chan time.Time
	if seconds, err := strconv.Atoi(query.Get("timeoutSeconds")); err == nil {
		term = time.After(time.Duration(seconds) * time.Second)
	}

	w.Header().Set("Content-Type", "application/json")
	send := func(eventType watch.EventType, o any) {
		_ = json.NewEncoder(w).Encode(map[string]any{"type": eventType, "object": o}) // the context tells if the client has gone
	}
	for {
		c.mu.Lock()
		changes, err := c.since(version)
		served := slices.ContainsFunc(c.kinds, func(k kind) bool { return k.groupResource() == r.kind.groupResource() })
		changed := c.changed
		c.mu.Unlock()
		if err != nil {
			send(watch.Error, statusOf(err))
			return nil
		}
		for _, change := range changes {
			version++
			switch was, is := matches(change.key, change.before), matches(change.key, change.after); {
			case was && is:
				send(watch.Modified, change.after)
			case is:
				send(watch.Added, change.after)
			case was: // whether it was deleted or only stopped matching, it is sent as it was
				last := change.before.DeepCopy()
				last.SetResourceVersion(strconv.Itoa(version))
				send(watch.Deleted, last)
			}
		}
		if !served {
			return nil
		}
		_ = http.NewResponseController(w).Flush()

		select {
		case <-changed:
		case <-term:
			if query.Get("allowWatchBookmarks") == "true" {
				send(watch.Bookmark, metav1.PartialObjectMetadata{
					TypeMeta:   metav1.TypeMeta{APIVersion: r.kind.groupVersion().String(), Kind: r.kind.Kind},
					ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(version)},
				})
			}
			return nil
		case <-r.Context().Done():
			return nil
		case <-c.lifetime.Done():
			return nil
		}
	}
}
