package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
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

func newKey(resource schema.GroupResource, namespace, name string) key {
	return key{resource: resource, namespace: namespace, name: name}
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
	expiries  int           // how often the open watches have been made to expire
	// decodedPods are the pods that have been read since their last change. A copy costs far less than decoding.
	decodedPods map[key]*corev1.Pod
}

// maxHistory is how many changes are kept at most. Then the older half goes.
const maxHistory = 20_000

func newStore() store {
	return store{objects: map[key]object{}, decodedPods: map[key]*corev1.Pod{}, compacted: 1, changed: make(chan struct{})}
}

func (s *store) version() int { return s.compacted + len(s.history) }

// write stores after under k at a new version, or with nil deletes what is there.
func (s *store) write(k key, after object) {
	s.history = append(s.history, change{key: k, before: s.objects[k], after: after})
	delete(s.decodedPods, k)
	if after == nil {
		delete(s.objects, k)
	} else {
		after.SetResourceVersion(strconv.Itoa(s.version()))
		s.objects[k] = after
	}
	if len(s.history) > maxHistory {
		s.compacted, s.history = s.compacted+maxHistory/2, slices.Clone(s.history[maxHistory/2:])
	}
	s.notify()
}

// keysOf returns the keys of one resource's objects, in order.
func (s *store) keysOf(resource schema.GroupResource) []key {
	return keysWhere(s.objects, func(k key, _ object) bool { return k.resource == resource })
}

// keysWhere returns the keys of the objects that match, in order.
func keysWhere(objects map[key]object, matches func(key, object) bool) (keys []key) {
	for k, o := range objects {
		if matches(k, o) {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return keys
}

// pod returns a copy of a stored pod, or nil.
func (s *store) pod(k key) *corev1.Pod {
	if s.decodedPods[k] == nil && s.objects[k] != nil {
		s.decodedPods[k] = as[corev1.Pod](s.objects[k])
	}
	return s.decodedPods[k].DeepCopy()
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

// at returns the objects as they were at version. They must not be changed.
func (s *store) at(version int) (map[key]object, error) {
	later, err := s.since(version)
	if err != nil || len(later) == 0 {
		return s.objects, err
	}
	objects := maps.Clone(s.objects)
	for _, change := range slices.Backward(later) {
		objects[change.key] = change.before
		if change.before == nil {
			delete(objects, change.key)
		}
	}
	return objects, nil
}
