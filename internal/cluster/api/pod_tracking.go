package api

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A TrackedPod learns, with no request of its own, when any call of the client finds its pod gone or replaced.
// That matters to a connection that stays open, because a container can outlive its pod's forced deletion.
type TrackedPod struct {
	all  *trackedPods
	name types.NamespacedName
	uid  types.UID
	gone atomic.Bool
}

type trackedPods struct {
	mu     sync.Mutex
	byName map[types.NamespacedName][]*TrackedPod
}

// TrackPod tracks a pod until [TrackedPod.Release].
func (c *Client) TrackPod(pod Location) *TrackedPod {
	all := &c.trackedPods
	t := &TrackedPod{all: all, name: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, uid: pod.UID}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName == nil {
		all.byName = map[types.NamespacedName][]*TrackedPod{}
	}
	all.byName[t.name] = append(all.byName[t.name], t)
	return t
}

// Gone reports whether the pod has been found deleted, or replaced by another of its name.
func (t *TrackedPod) Gone() bool { return t.gone.Load() }

// Release ends the tracking.
func (t *TrackedPod) Release() {
	t.all.mu.Lock()
	defer t.all.mu.Unlock()
	t.all.byName[t.name] = slices.DeleteFunc(t.all.byName[t.name], func(other *TrackedPod) bool { return other == t })
	if len(t.all.byName[t.name]) == 0 {
		delete(t.all.byName, t.name)
	}
}

// NoteSeen tells the tracked pods which object has a name, or with an empty UID that none has.
func (c *Client) NoteSeen(res kinds.Resource, namespace, name string, uid types.UID) {
	if !res.Is(kinds.Pods) {
		return
	}
	c.trackedPods.mu.Lock()
	defer c.trackedPods.mu.Unlock()
	for _, t := range c.trackedPods.byName[types.NamespacedName{Namespace: namespace, Name: name}] {
		if t.uid != uid {
			t.gone.Store(true)
		}
	}
}
