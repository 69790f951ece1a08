package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/read"
)

// Get returns the object that has a name now.
func (c *Client) Get(ctx context.Context, ref Ref) (*Object, error) {
	object, err := c.api.GetRef(ctx, api.Ref(ref))
	return newObject(object), public(err)
}

// List returns the selected objects of a kind, sorted by namespace and name.
func (c *Client) List(ctx context.Context, kind string, selection Selection) ([]*Object, error) {
	res, err := c.api.ResolveKind(ctx, kind)
	if err != nil {
		return nil, public(err)
	}
	objects, err := api.SelectAs(ctx, c.api, res, selection.internal(), api.Unconverted)
	return convertAll(objects, newObject), public(err)
}

// Secret returns one value of a Secret. The Ref's Kind is ignored.
func (c *Client) Secret(ctx context.Context, ref Ref, key string) (string, error) {
	value, err := read.Secret(ctx, c.api, api.Ref(ref), key)
	return value, public(err)
}

// A Report is a Kubernetes Event, as kubectl describe shows them; the type [Event] belongs to watches.
// The cluster keeps one for an hour or so.
type Report struct {
	// Type is Normal or Warning.
	Type, Reason, Message string
	// Count is how often it has happened, and Time when last.
	Count int
	Time  time.Time
	// Object is the Event.
	Object *Object
}

// Reports returns the Kubernetes Events about an object, the oldest first.
// With a UID in ref, the object need not exist any more.
func (c *Client) Reports(ctx context.Context, ref Ref) ([]Report, error) {
	events, err := read.Events(ctx, c.api, api.Ref(ref))
	return convertAll(events, func(e read.Event) Report {
		return Report{e.Type, e.Reason, e.Message, e.Count, e.Time, newObject(e.Object)}
	}), public(err)
}

// CanI reports whether the client may use a verb. The Ref's Kind may have a subresource, as in "pods/exec",
// its Namespace may be [AllNamespaces], and without a Name it means all.
func (c *Client) CanI(ctx context.Context, verb string, ref Ref) (bool, error) {
	allowed, err := read.CanI(ctx, c.api, verb, api.Ref(ref))
	return allowed, public(err)
}

// FieldTypes returns a function that says what the field at a path holds, for a kind as kubectl spells it:
// "string" for text, "byte" for base64, and "" for anything else, or if the cluster does not tell.
// Any word in a path stands for an item of a list.
func (c *Client) FieldTypes(ctx context.Context, kind string) (func(path ...string) string, error) {
	typeOf, err := read.FieldTypes(ctx, c.api, kind)
	return typeOf, public(err)
}

// Table returns kubectl's table for some objects of one kind: the header, and then a row for each. Only the server
// knows the columns, so a row shows its object as it is now. The rows are there beside an error too, and those
// that the server has not given hold only the name and the age.
func (c *Client) Table(ctx context.Context, objects []*Object) ([][]string, error) {
	rows, err := read.Table(ctx, c.api, convertAll(objects, (*Object).internal))
	return rows, public(err)
}
