package sim

import (
	"maps"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An object that has been stored is never changed.
type object = *unstructured.Unstructured

type key struct {
	resource        schema.GroupResource
	namespace, name string
}

// A change is one write. before is nil for a creation, and after for a deletion.
type change struct {
	key
	before, after object
}

// A store is the objects and their history. The cluster's lock guards it.
type store struct {
	objects   map[key]object
	compacted int           // the oldest version that can still be read
	history   []change      // the one at index i made version compacted+i+1
	changed   chan struct{} // closed, and replaced, at each change
}

func newStore() store {
	return store{objects: map[key]object{}, compacted: 1, changed: make(chan struct{})}
}

func (s *store) version() int { return s.compacted + len(s.history) }

// write stores after under k at a new version, or with nil deletes what is there.
func (s *store) write(k key, after object) {
	s.history = append(s.history, change{k, s.objects[k], after})
	if after == nil {
		delete(s.objects, k)
	} else {
		after.SetResourceVersion(strconv.Itoa(s.version()))
		s.objects[k] = after
	}
	s.notify()
}

func (s *store) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// since returns the changes after version.
func (s *store) since(version int) ([]change, error) {
	if version < s.compacted {
		return nil, apierrors.NewResourceExpired("too old resource version: " + strconv.Itoa(version))
	}
	if version > s.version() {
		return nil, apierrors.NewBadRequest("resource version from the future: " + strconv.Itoa(version))
	}
	return s.history[version-s.compacted:], nil
}

// at returns the objects as they were at version.
func (s *store) at(version int) (map[key]object, error) {
	later, err := s.since(version)
	if err != nil {
		return nil, err
	}
	objects := maps.Clone(s.objects)
	for _, change := range slices.Backward(later) {
		if objects[change.key] = change.before; change.before == nil {
			delete(objects, change.key)
		}
	}
	return objects, nil
}

// Compact drops the history, so that a request for any earlier version gets 410 Gone.
func (c *Cluster) Compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compacted, c.history = c.version(), nil
}
