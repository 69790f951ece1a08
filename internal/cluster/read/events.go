package read

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// An Event is one of the Events that Kubernetes keeps about an object.
type Event struct {
	Type, Reason, Message string
	Count                 int
	Time                  time.Time // when it last happened
	About                 corev1.ObjectReference
	Object                *api.Object
}

// Events returns the Events about an object, the oldest first. With a UID, the object need not exist any more.
func Events(ctx context.Context, c *discovery.Client, ref api.Ref) ([]Event, error) {
	l, err := c.Locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	uids := []string{"", l.Name, string(l.UID)} // in place of a UID, a kubelet gives its node's name
	switch object, err := c.GetObject(ctx, l); {
	case err != nil && l.UID == "":
		return nil, err
	case err == nil && l.Admits(object.UID):
		uids = append(uids, string(object.UID), kubeletUID(object.Metadata()))
	}
	events, err := SelectEvents(ctx, c.Client, api.Selection{
		Namespace: cmp.Or(l.Namespace, metav1.NamespaceDefault),
		Fields:    fields.Set{"involvedObject.kind": l.Resource.Kind, "involvedObject.name": l.Name}.AsSelector().String(),
	})
	return slices.DeleteFunc(events, func(e Event) bool { return !slices.Contains(uids, string(e.About.UID)) }), err
}

// EventsOfPods returns the Events about the pods that a workload has now, the oldest first.
func EventsOfPods(ctx context.Context, c *discovery.Client, ref api.Ref) ([]Event, error) {
	workload, err := c.GetRef(ctx, ref)
	if err != nil {
		return nil, err
	}
	selection, err := api.PodsOf(workload)
	if err != nil {
		return nil, err
	}
	pods, err := api.SelectAs(ctx, c.Client, kinds.Pods, selection, api.Unconverted)
	if err != nil {
		return nil, err
	}
	uids := map[string]string{}
	for _, pod := range pods {
		uids[pod.Name] = kubeletUID(pod.Metadata())
	}
	aboutPods := api.Selection{Namespace: workload.Namespace, Fields: "involvedObject.kind=Pod"}
	events, err := SelectEvents(ctx, c.Client, aboutPods)
	return slices.DeleteFunc(events, func(e Event) bool {
		uid, isOwn := uids[e.About.Name]
		return !isOwn || e.About.UID != "" && string(e.About.UID) != uid
	}), err
}

// kubeletUID returns what a kubelet gives as a pod's UID. For a static pod that is a hash of its own.
func kubeletUID(pod *metav1.ObjectMeta) string {
	return cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID))
}

// SelectEvents returns the selected Events, the oldest first.
func SelectEvents(ctx context.Context, c *api.Client, selection api.Selection) ([]Event, error) {
	events, err := api.SelectAs(ctx, c, kinds.Events, selection, func(object *api.Object) (Event, error) {
		var e corev1.Event
		err := object.Decode(&e)
		series := cmp.Or(e.Series, &corev1.EventSeries{})
		last := cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
		return Event{
			Type: e.Type, Reason: e.Reason, Message: e.Message, Count: int(max(e.Count, series.Count, 1)), Time: last,
			About: e.InvolvedObject, Object: object,
		}, err
	})
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, err
}
