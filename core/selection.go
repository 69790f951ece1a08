package core

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A Selection picks objects of one kind. The zero value picks all in the client's namespace.
type Selection struct {
	// Namespace may be [AllNamespaces]. Empty means the client's.
	Namespace string
	// Labels and Fields are selectors as kubectl takes them, such as "app=web,tier!=cache".
	Labels, Fields string
	// Name picks the object of that name.
	Name string
	// Owner, if set, is the workload whose selector Labels is. Pods that another workload controls are then
	// left out, and so are those with no controller if this one has pods of its own.
	Owner *Object
}

func (c *Client) selecting(ctx context.Context, res resource, selection Selection) (request, error) {
	if _, err := labels.Parse(selection.Labels); err != nil {
		return request{}, errorf(KindInvalid, "label selector %q: %w", selection.Labels, err)
	}
	if strings.Contains(selection.Name, "/") {
		return request{}, errorf(KindInvalid, "%q is not a name", selection.Name).withHint("leave out the kind before the slash")
	}
	byField, err := fields.ParseSelector(selection.Fields)
	if err != nil {
		return request{}, errorf(KindInvalid, "field selector %q: %w", selection.Fields, err)
	}
	if byName := fields.OneTermEqualSelector("metadata.name", selection.Name); selection.Name != "" {
		if byField.Empty() {
			byField = byName
		} else {
			byField = fields.AndSelectors(byName, byField)
		}
	}
	query := url.Values{}
	if selection.Labels != "" {
		query.Set("labelSelector", selection.Labels)
	}
	if !byField.Empty() {
		query.Set("fieldSelector", byField.String())
	}
	return request{resource: res, namespace: c.scope(ctx, res, selection.Namespace), query: query}, nil
}

// warnIfName explains a selection that found nothing and looks as if a name was meant.
func (c *Client) warnIfName(ctx context.Context, selection Selection, found int) {
	if word := selection.Labels; found == 0 && selection.Fields == "" && selection.Name == "" && selection.Owner == nil && len(validation.IsDNS1123Label(word)) == 0 {
		c.options.Logger.WarnContext(ctx, fmt.Sprintf("the selector %q means \"has a label called %[1]s\", and nothing has; it is not a name", word))
	}
}

// canBeLeft reports whether an object can leave the selection and go on existing.
func (s Selection) canBeLeft() bool { return s.Labels != "" || s.Fields != "" }
