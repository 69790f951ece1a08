package core

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/spell"
)

// A Ref names one object of any kind.
type Ref struct {
	// Kind is as kubectl spells it, such as "cm" or "deployments.apps".
	Kind string
	// Namespace, if empty, is the client's. A kind that has none ignores it.
	Namespace, Name string
	// UID, if set, keeps a write or a wait from reaching a later object of the same name.
	UID types.UID
}

// A located object has had its kind and namespace worked out.
type located struct {
	resource        resource
	namespace, name string
	uid             types.UID
}

func (l located) String() string { return l.resource.singular() + " " + l.name }

func (l located) request() request {
	return request{resource: l.resource, namespace: l.namespace, name: l.name}
}

func (c *Client) locate(ctx context.Context, ref Ref) (located, error) {
	if ref.Name == "" {
		return located{}, errorf(KindInvalid, "the name is empty")
	}
	res, err := c.resolveKind(ctx, ref.Kind)
	if err != nil {
		return located{}, err
	}
	return c.locateIn(ctx, res, ref)
}

func (c *Client) locateIn(ctx context.Context, res resource, ref Ref) (located, error) {
	l := located{res, c.scope(ctx, res, ref.Namespace), ref.Name, ref.UID}
	if res.namespaced && l.namespace == "" {
		return l, errorf(KindInvalid, "%s needs one namespace, not %q", l, AllNamespaces)
	}
	return l, nil
}

// Get returns the object that has a name now.
func (c *Client) Get(ctx context.Context, ref Ref) (*Object, error) {
	l, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	return c.get(ctx, l.resource, l.namespace, l.name)
}

// List returns the selected objects of a kind, sorted by namespace and name.
func (c *Client) List(ctx context.Context, kind string, selection Selection) ([]*Object, error) {
	res, err := c.resolveKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	return c.listSorted(ctx, res, selection)
}

func (c *Client) listSorted(ctx context.Context, res resource, selection Selection) ([]*Object, error) {
	r, err := c.selecting(ctx, res, selection)
	if err != nil {
		return nil, err
	}
	objects, _, err := c.list(ctx, r)
	if err == nil {
		objects, err = keepOwned(ctx, c, newOwnerFilter(res, selection), selection, objects, itself)
	}
	if err != nil {
		return nil, err
	}
	c.warnIfName(ctx, selection, len(objects))
	slices.SortFunc(objects, compareNames)
	return objects, nil
}

// Secret returns one value of a Secret. The Ref's Kind is ignored.
func (c *Client) Secret(ctx context.Context, ref Ref, key string) (string, error) {
	ref.Kind = secrets.Resource
	object, err := c.Get(ctx, ref)
	if err != nil {
		return "", err
	}
	var secret corev1.Secret
	if err := object.Decode(&secret); err != nil {
		return "", err
	}
	value, found := secret.Data[key]
	if keys := slices.Sorted(maps.Keys(secret.Data)); !found {
		return "", errorf(KindNotFound, "secret %s has no key %q%s", ref.Name, key, spell.Suggest(key, keys)).
			withHint("its keys are: %s", cmp.Or(strings.Join(keys, ", "), "none"))
	}
	c.secretsOf(ctx).Add(string(value))
	return string(value), nil
}

// A Report is one of the Events that Kubernetes keeps about an object, for an hour or so.
type Report struct {
	// Type is Normal or Warning.
	Type, Reason, Message string
	// Count is how often it has happened, and Time when last.
	Count int
	Time  time.Time
	// Object is the Event.
	Object *Object
}

// Reports returns the Events about an object, the oldest first. With a UID, that need not exist any more.
func (c *Client) Reports(ctx context.Context, ref Ref) ([]Report, error) {
	l, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	// A kubelet gives its node's name for a UID, and for a static pod its own hash.
	subjects := []string{"", l.name}
	if object, err := c.get(ctx, l.resource, l.namespace, l.name); err != nil && l.uid == "" {
		return nil, err
	} else if err == nil && anyOr(string(l.uid), string(object.UID)) {
		var current metav1.PartialObjectMetadata
		if err := object.Decode(&current); err != nil {
			return nil, err
		}
		l.uid, subjects = object.UID, append(subjects, current.Annotations[corev1.MirrorPodAnnotationKey])
	}
	objects, err := c.listSorted(ctx, events, Selection{
		Namespace: cmp.Or(l.namespace, metav1.NamespaceDefault),
		Fields:    fields.Set{"involvedObject.kind": l.resource.kind, "involvedObject.name": l.name}.AsSelector().String(),
	})
	var reports []Report
	for _, object := range objects {
		var e corev1.Event
		if err := object.Decode(&e); err != nil {
			return nil, err
		}
		if about := e.InvolvedObject.UID; about == l.uid || slices.Contains(subjects, string(about)) {
			series := cmp.Or(e.Series, &corev1.EventSeries{})
			reports = append(reports, Report{
				Type: e.Type, Reason: e.Reason, Message: e.Message, Count: int(max(e.Count, series.Count, 1)), Object: object,
				Time: cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time),
			})
		}
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return a.Time.Compare(b.Time) })
	return reports, err
}

var reviews = resource{GroupVersionResource: authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), kind: "SelfSubjectAccessReview"}

// CanI reports whether the client may use a verb. The Ref's Kind may have a subresource, as in "pods/exec",
// its Namespace may be [AllNamespaces], and without a Name it means all.
func (c *Client) CanI(ctx context.Context, verb string, ref Ref) (bool, error) {
	verbs := strings.Fields("* get list watch create update patch delete deletecollection use bind escalate impersonate approve sign attest")
	if !slices.Contains(verbs, verb) {
		return false, errorf(KindInvalid, "%q is no verb of RBAC%s", verb, spell.Suggest(verb, verbs)).
			withHint("to run a command is to create pods/exec, and to read a log is to get pods/log")
	}
	kind, subresource, _ := strings.Cut(ref.Kind, "/")
	res, err := c.resolveKind(ctx, kind)
	if err != nil {
		return false, err
	}
	namespace := c.scope(ctx, res, ref.Namespace)
	if err := c.permitScope(res, namespace, false); err != nil {
		return false, err
	}
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: res.Group, Resource: res.Resource, Subresource: subresource, Namespace: namespace, Name: ref.Name,
	}
	raw, err := c.do(ctx, request{resource: reviews, method: http.MethodPost, body: encode(review), harmless: true})
	switch {
	case err != nil:
		return false, err
	case json.Unmarshal(raw, &review) != nil:
		return false, notAPI(reviews)
	case !review.Status.Allowed && !review.Status.Denied && review.Status.EvaluationError != "":
		return false, errorf(KindUnavailable, "the cluster cannot tell: %s", review.Status.EvaluationError)
	}
	return review.Status.Allowed, nil
}

// encode returns the JSON of an API type, or of what JSON has decoded to.
func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("encoding a %T: %w", value, err))
	}
	return encoded
}
