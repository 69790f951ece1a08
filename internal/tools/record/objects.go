package record

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

type objectKey struct{ group, resource, namespace, name string }

func keyOf(res kinds.Resource, namespace, name string) objectKey {
	return objectKey{group: res.Group, resource: res.Resource, namespace: namespace, name: name}
}

// objects are those that were there before the run changed anything, each as it was first seen. What the run
// makes, and what controllers make for it, is made again in a replay.
type objects struct {
	first []*api.Object
	seen  map[objectKey]bool
	// versions are those that were read before the run's first change.
	versions map[objectKey]string
	// changedAt is when the run first changed something, by the server's clock, or zero.
	changedAt time.Time
}

// noteChange takes the answer to a write.
func (r *Recorder) noteChange(request api.Request, resp *http.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, err := http.ParseTime(resp.Header.Get("Date")); err == nil && r.objects.changedAt.IsZero() {
		r.objects.changedAt = at
	}
	if slices.ContainsFunc(kinds.Workloads, request.Resource.Is) && !request.Resource.Is(kinds.Services) {
		r.notReplayed("rollouts and Jobs")
	}
}

// noteObjects takes the answer to a request. The caller holds the lock.
func (r *Recorder) noteObjects(request api.Request, code int, body []byte) {
	var list struct{ Items []json.RawMessage }
	switch {
	case request.Harmless, request.Subresource != "", request.Method == http.MethodDelete:
		return
	case request.Verb() != "list" || json.Unmarshal(body, &list) != nil:
		list.Items = []json.RawMessage{body}
	}
	for _, item := range list.Items {
		object, err := api.NewObject(request.Resource, slices.Clone(item))
		if err != nil {
			continue // the client says so
		}
		key := keyOf(request.Resource, object.Namespace, object.Name)
		isMade := request.Method == http.MethodPost || code == http.StatusCreated || r.followsAChange(object)
		if !r.objects.seen[key] && !isMade && r.hasRoomFor(len(object.JSON)) {
			r.objects.first = append(r.objects.first, object)
		}
		r.objects.seen[key] = true
		r.noteTerminating(object)
		if r.objects.changedAt.IsZero() {
			if before, isKnown := r.objects.versions[key]; isKnown && before != object.ResourceVersion {
				r.notReplayed("what others changed between two readings")
			}
			r.objects.versions[key] = object.ResourceVersion
		}
	}
}

// followsAChange reports whether a controller has made an object after the run's first change.
func (r *Recorder) followsAChange(object *api.Object) bool {
	var partial metav1.PartialObjectMetadata
	return !r.objects.changedAt.IsZero() && object.Decode(&partial) == nil && metav1.GetControllerOf(&partial) != nil &&
		!partial.CreationTimestamp.Time.Before(r.objects.changedAt)
}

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
