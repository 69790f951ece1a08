package core

import (
	"net/url"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// A Selection picks objects of one kind. The zero value picks all in the client's namespace.
type Selection struct {
	// Namespace may be [AllNamespaces]. Empty means the client's.
	Namespace string
	// Labels and Fields are selectors as kubectl takes them, such as "app=web,tier!=cache".
	Labels, Fields string
	// Name picks the object of that name.
	Name string
}

func (c *Client) selecting(res resource, selection Selection) (request, error) {
	if _, err := labels.Parse(selection.Labels); err != nil {
		return request{}, errorf(KindInvalid, "label selector %q: %w", selection.Labels, err)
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
	return request{resource: res, namespace: c.scope(res, selection.Namespace), query: query}, nil
}

// canBeLeft reports whether an object can leave the selection and go on existing.
func (s Selection) canBeLeft() bool { return s.Labels != "" || s.Fields != "" }
