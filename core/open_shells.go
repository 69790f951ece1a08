package core

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// openShells tells the shells of sessions when any call of the client finds their pod gone or replaced.
// A container can outlive its pod's forced deletion, and would go on running commands.
type openShells struct {
	mu    sync.Mutex
	byPod map[types.NamespacedName]map[*shell]bool
}

// add returns the function that takes the shell out again.
func (o *openShells) add(at place, sh *shell) (remove func()) {
	pod := types.NamespacedName{Namespace: at.namespace, Name: at.pod}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byPod == nil {
		o.byPod = map[types.NamespacedName]map[*shell]bool{}
	}
	if o.byPod[pod] == nil {
		o.byPod[pod] = map[*shell]bool{}
	}
	o.byPod[pod][sh] = true
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if delete(o.byPod[pod], sh); len(o.byPod[pod]) == 0 {
			delete(o.byPod, pod)
		}
	}
}

// saw notes which object has a name, or with an empty UID that none has.
func (o *openShells) saw(res resource, namespace, name string, uid types.UID) {
	if res.GroupResource() != pods.GroupResource() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for sh := range o.byPod[types.NamespacedName{Namespace: namespace, Name: name}] {
		if sh.uid != uid {
			sh.outlivedPod.Store(true)
		}
	}
}
