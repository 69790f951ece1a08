package record

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// noteTerminating keeps when the run has last seen an object that the recording holds as being deleted, so that a
// replay does not let it go sooner. The caller holds the lock.
func (r *Recorder) noteTerminating(object *api.Object) {
	_, isKnown := r.header.Terminating[object.UID]
	isNew := len(r.objects.first) > 0 && r.objects.first[len(r.objects.first)-1] == object
	var partial metav1.PartialObjectMetadata
	if !isKnown && (!isNew || object.Decode(&partial) != nil || partial.DeletionTimestamp == nil) {
		return
	}
	if r.header.Terminating == nil {
		r.header.Terminating = map[types.UID]metav1.Duration{}
	}
	r.header.Terminating[object.UID] = metav1.Duration{Duration: time.Since(r.header.Time).Round(time.Millisecond)}
}
