package command

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// openShells lets a shell learn, with no request of its own, when any call of the client finds its pod gone or
// replaced. Its connection does not show that, because a container can outlive its pod's forced deletion.
type openShells struct {
	mu    sync.Mutex
	byPod map[types.NamespacedName][]*shell
}

// add keeps a shell up to date until remove is called.
func (o *openShells) add(sh *shell) (remove func()) {
	pod := types.NamespacedName{Namespace: sh.container.Namespace, Name: sh.container.Pod}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byPod == nil {
		o.byPod = map[types.NamespacedName][]*shell{}
	}
	o.byPod[pod] = append(o.byPod[pod], sh)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.byPod[pod] = slices.DeleteFunc(o.byPod[pod], func(other *shell) bool { return other == sh })
		if len(o.byPod[pod]) == 0 {
			delete(o.byPod, pod)
		}
	}
}

// notePod takes in which pod has a name, or with an empty UID that none has.
func (o *openShells) notePod(name types.NamespacedName, uid types.UID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, sh := range o.byPod[name] {
		if sh.container.PodUID != uid {
			sh.podIsGone.Store(true)
		}
	}
}
