package api

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/workload"
	"github.com/kstar-run/kstar/internal/run"
)

// A Selection picks objects of one kind. Package core documents its fields.
type Selection struct {
	Namespace      string
	Labels, Fields string
	Name           string
	Owner          *Object
	Workload       string
}

// A Selector is a [Selection] of one resource that has been checked, and can be listed any number of times.
// It is not safe for concurrent use.
type Selector struct {
	Selection
	// Request is a GET of what the server can select.
	Request Request
	// Owned tells which of those objects count. It is nil if all do.
	Owned *OwnerFilter

	client *Client
}

// PodsOf returns the selection of a workload's pods.
func PodsOf(owner *Object) (Selection, error) {
	selector, err := workload.PodSelector(owner.JSON)
	if err != nil {
		return Selection{}, fault.New(fault.Invalid, "%w", err)
	}
	return Selection{Namespace: owner.Namespace, Labels: selector, Owner: owner}, nil
}

// ResolveWorkload returns the selection with the labels and the object of its Workload, if it has one.
func (c *Client) ResolveWorkload(ctx context.Context, selection Selection) (Selection, error) {
	if selection.Workload == "" {
		return selection, nil
	}
	kind, name, _ := strings.Cut(selection.Workload, "/")
	res, isWorkload := kinds.Find(kinds.Workloads, kind)
	if !isWorkload || name == "" || selection.Labels != "" {
		return selection, fault.New(fault.Invalid, `want a workload such as "deploy/web", and no labels beside it: got %q`,
			selection.Workload)
	}
	owner, err := c.GetIn(ctx, res, Ref{Namespace: selection.Namespace, Name: name})
	if err != nil {
		return selection, err
	}
	pods, err := PodsOf(owner)
	pods.Fields, pods.Name = selection.Fields, selection.Name
	return pods, err
}

// NewSelector checks a selection.
func (c *Client) NewSelector(ctx context.Context, res kinds.Resource, selection Selection) (*Selector, error) {
	selection, err := c.ResolveWorkload(ctx, selection)
	if err != nil {
		return nil, err
	}
	if _, err := labels.Parse(selection.Labels); err != nil {
		return nil, badSelector(ctx, "label", selection.Labels, err)
	}
	if strings.Contains(selection.Name, "/") {
		return nil, fault.New(fault.Invalid, "%q is not a name", selection.Name).
			WithHint("leave out the kind before the slash")
	}
	byField, err := fields.ParseSelector(selection.Fields)
	if err != nil {
		return nil, badSelector(ctx, "field", selection.Fields, err)
	}
	if byName := fields.OneTermEqualSelector("metadata.name", selection.Name); selection.Name != "" {
		if byField.Empty() {
			byField = byName
		} else {
			byField = fields.AndSelectors(byName, byField)
		}
	}
	r := Request{Resource: res, Namespace: c.Scope(ctx, res, selection.Namespace), Query: url.Values{}}
	if selection.Labels != "" {
		r.Query.Set("labelSelector", selection.Labels)
	}
	if !byField.Empty() {
		r.Query.Set("fieldSelector", byField.String())
	}
	s := &Selector{Selection: selection, Request: r, client: c}
	if selection.Owner != nil && res.Is(kinds.Pods) {
		s.Owned = &OwnerFilter{workload: selection.Owner}
	}
	return s, nil
}

// badSelector leaves out the parser's words for a selector that holds a secret. They quote a piece of it, which could
// no longer be recognised and hidden.
func badSelector(ctx context.Context, sort, selector string, err error) error {
	if run.From(ctx).Secrets.Redact(selector) != selector {
		return fault.New(fault.Invalid, "%s selector %q does not parse", sort, selector)
	}
	return fault.New(fault.Invalid, "%s selector %q: %w", sort, selector, err)
}

// List returns the selected objects, sorted by namespace and name, and the resource version at which they held.
func (s *Selector) List(ctx context.Context) ([]*Object, string, error) {
	return listSelected(ctx, s, objectAlone)
}

// SelectAs lists a selection once, sorted by namespace and name, and converts each object as its page arrives.
func SelectAs[T any](
	ctx context.Context, c *Client, res kinds.Resource, selection Selection, convert func(*Object) (T, error),
) ([]T, error) {
	s, err := c.NewSelector(ctx, res, selection)
	if err != nil {
		return nil, err
	}
	return listOnce(ctx, s, func(object *Object, _ *corev1.Pod) (T, error) { return convert(object) })
}

// Unconverted is the conversion for a caller of [SelectAs] that wants the objects themselves.
func Unconverted(object *Object) (*Object, error) { return object, nil }

func listOnce[T any](ctx context.Context, s *Selector, convert conversion[T]) ([]T, error) {
	all, _, err := listSelected(ctx, s, convert)
	if err == nil && len(all) == 0 {
		s.WarnIfName(ctx)
	}
	return all, err
}

func listSelected[T any](ctx context.Context, s *Selector, convert conversion[T]) ([]T, string, error) {
	type item struct {
		object    *Object
		converted T
	}
	items, version, err := listAs(ctx, s.client, s.Request, func(object *Object, pod *corev1.Pod) (item, error) {
		converted, err := convert(object, pod)
		return item{object: object, converted: converted}, err
	})
	if err != nil {
		return nil, "", err
	}
	if s.Owned != nil {
		excluded := func(i item) bool { return !s.Owned.Counts(i.object) }
		items = slices.DeleteFunc(items, excluded)
		if len(items) > 0 {
			if err := s.lookForOwnPods(ctx); err != nil {
				return nil, "", err
			}
		}
		items = slices.DeleteFunc(items, excluded) // again, for those that came before the workload's first own pod
	}
	slices.SortFunc(items, func(a, b item) int { return CompareNames(a.object, b.object) })
	var all []T
	for _, i := range items {
		all = append(all, i.converted)
	}
	return all, version, nil
}

// lookForOwnPods lists by the labels alone, if a field selector or a name may have hidden the workload's own pods.
func (s *Selector) lookForOwnPods(ctx context.Context) error {
	if s.Owned.HasOwn() || s.Fields == "" && s.Name == "" {
		return nil
	}
	wider := s.Request
	wider.Query = maps.Clone(wider.Query)
	wider.Query.Del("fieldSelector")
	all, _, err := s.client.List(ctx, wider)
	for _, pod := range all {
		s.Owned.Counts(pod)
	}
	return err
}

// WarnIfName explains a selection that has found nothing, if it looks as if a name was meant.
func (s *Selector) WarnIfName(ctx context.Context) {
	if s.Fields == "" && s.Name == "" && s.Owner == nil && len(validation.IsDNS1123Label(s.Labels)) == 0 {
		s.client.Warn(ctx, `the selector %q means "has a label called %[1]s", and nothing has; it is not a name`, s.Labels)
	}
}
