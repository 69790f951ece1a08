// Package read answers the questions that take more than a get or a list: a Secret's value,
// the Events about an object, the user's rights, and the types of a kind's fields.
package read

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
)

// Secret returns one value of a Secret, and remembers to hide it in messages.
func Secret(ctx context.Context, c *api.Client, ref api.Ref, key string) (string, error) {
	ref.Kind = api.Secrets.Resource
	object, err := c.GetRef(ctx, ref)
	if err != nil {
		return "", err
	}
	var secret corev1.Secret
	if err := object.Decode(&secret); err != nil {
		return "", err
	}
	value, found := secret.Data[key]
	if !found {
		keys := slices.Sorted(maps.Keys(secret.Data))
		return "", fault.New(fault.NotFound, "secret %s has no key %q%s", ref.Name, key, spell.Suggest(key, keys)).
			WithHint("its keys are: %s", cmp.Or(strings.Join(keys, ", "), "none"))
	}
	c.KnownSecrets(ctx).Add(string(value))
	return string(value), nil
}

// An Event is one of the Events that Kubernetes keeps about an object.
type Event struct {
	Type, Reason, Message string
	Count                 int
	Time                  time.Time // when it last happened
	Object                *api.Object
}

// Events returns the Events about an object, the oldest first. With a UID, the object need not exist any more.
func Events(ctx context.Context, c *api.Client, ref api.Ref) ([]Event, error) {
	l, err := c.Locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	// In place of a UID, a kubelet gives its node's name, and for a static pod its own hash.
	uids := []string{"", l.Name, string(l.UID)}
	switch object, err := c.Get(ctx, l); {
	case err != nil && l.UID == "":
		return nil, err
	case err == nil && l.Admits(object.UID):
		uids = append(uids, string(object.UID), object.Metadata().Annotations[corev1.MirrorPodAnnotationKey])
	}
	objects, err := api.SelectAs(ctx, c, api.Events, api.Selection{
		Namespace: cmp.Or(l.Namespace, metav1.NamespaceDefault),
		Fields:    fields.Set{"involvedObject.kind": l.Resource.Kind, "involvedObject.name": l.Name}.AsSelector().String(),
	}, api.Unconverted)
	var events []Event
	for _, object := range objects {
		var e corev1.Event
		if err := object.Decode(&e); err != nil {
			return nil, err
		}
		if slices.Contains(uids, string(e.InvolvedObject.UID)) {
			series := cmp.Or(e.Series, &corev1.EventSeries{})
			last := cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
			events = append(events, Event{e.Type, e.Reason, e.Message, int(max(e.Count, series.Count, 1)), last, object})
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

const rbacVerbs = "* get list watch create update patch delete deletecollection " +
	"use bind escalate impersonate approve sign attest"

// CanI reports whether the client may use a verb on ref, whose Kind may have a subresource.
func CanI(ctx context.Context, c *api.Client, verb string, ref api.Ref) (bool, error) {
	if verbs := strings.Fields(rbacVerbs); !slices.Contains(verbs, verb) {
		return false, fault.New(fault.Invalid, "%q is not a verb of RBAC%s", verb, spell.Suggest(verb, verbs)).
			WithHint("to run a command is to create pods/exec, and to read a log is to get pods/log")
	}
	kind, subresource, _ := strings.Cut(ref.Kind, "/")
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return false, err
	}
	l := api.Location{Resource: res, Namespace: c.Scope(ctx, res, ref.Namespace), Name: ref.Name}
	return Allows(ctx, c, verb, l, subresource)
}

// Allows is CanI for a resource and a namespace that have been worked out.
func Allows(ctx context.Context, c *api.Client, verb string, l api.Location, subresource string) (bool, error) {
	if err := c.PermitRead(l.Resource, l.Namespace); err != nil {
		return false, err
	}
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: l.Resource.Group, Resource: l.Resource.Resource, Subresource: subresource,
		Namespace: l.Namespace, Name: l.Name,
	}
	raw, err := c.Do(ctx, api.Request{
		Resource: api.AccessReviews, Method: http.MethodPost, Body: api.Encode(review), Harmless: true,
	})
	switch {
	case err != nil:
		return false, err
	case json.Unmarshal(raw, &review) != nil:
		return false, api.Garbled(api.AccessReviews)
	case !review.Status.Allowed && !review.Status.Denied && review.Status.EvaluationError != "":
		return false, fault.New(fault.Unavailable, "the cluster cannot tell: %s", review.Status.EvaluationError)
	}
	return review.Status.Allowed, nil
}
