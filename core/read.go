package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/read"
)

// Get returns the object that has a name now.
func (c *Client) Get(ctx context.Context, ref Ref) (*Object, error) {
	object, err := c.kinds.GetRef(ctx, api.Ref(ref))
	return newObject(object), public(err)
}

// List returns the selected objects of a kind, sorted by namespace and name.
func (c *Client) List(ctx context.Context, kind string, selection Selection) ([]*Object, error) {
	res, err := c.kinds.ResolveKind(ctx, kind)
	if err != nil {
		return nil, public(err)
	}
	objects, err := api.SelectAs(ctx, c.api, res, selection.internal(), api.Unconverted)
	return convertAll(objects, newObject), public(err)
}

// Secret returns one value of a Secret. The Ref's Kind is ignored.
func (c *Client) Secret(ctx context.Context, ref Ref, key string) (string, error) {
	value, err := read.Secret(ctx, c.kinds, api.Ref(ref), key)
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
	// About is the object of which it tells.
	About Ref
}

func newReport(e read.Event) Report {
	return Report{
		Type: e.Type, Reason: e.Reason, Message: e.Message, Count: e.Count, Time: e.Time, Object: newObject(e.Object),
		About: Ref{Kind: e.About.Kind, Namespace: e.About.Namespace, Name: e.About.Name, UID: e.About.UID},
	}
}

// Reports returns the Kubernetes Events about an object, the oldest first.
// With a UID in ref, the object need not exist any more.
func (c *Client) Reports(ctx context.Context, ref Ref) ([]Report, error) {
	events, err := read.Events(ctx, c.kinds, api.Ref(ref))
	return convertAll(events, newReport), public(err)
}

// PodReports returns the Kubernetes Events about the pods that a workload has now, the oldest first.
func (c *Client) PodReports(ctx context.Context, workload Ref) ([]Report, error) {
	events, err := read.EventsOfPods(ctx, c.kinds, api.Ref(workload))
	return convertAll(events, newReport), public(err)
}

// ListReports returns the selected Kubernetes Events, the oldest first.
func (c *Client) ListReports(ctx context.Context, selection Selection) ([]Report, error) {
	events, err := read.SelectEvents(ctx, c.api, selection.internal())
	return convertAll(events, newReport), public(err)
}

// Raw returns the answer to a GET of any path of the API server, such as "/readyz?verbose". The guard rails apply.
func (c *Client) Raw(ctx context.Context, path string) ([]byte, error) {
	answer, err := read.Raw(ctx, c.kinds, path)
	return answer, public(err)
}

// A Usage is the latest sample of what a pod's containers use.
type Usage struct {
	Namespace, Pod string
	Time           time.Time
	Containers     []ContainerUsage
}

// A ContainerUsage has the CPU in cores, and the memory's working set in bytes.
type ContainerUsage struct {
	Name   string
	CPU    float64
	Memory int64
}

// Top returns what the selected pods use, sorted by namespace and name. It leaves out those that the metrics API has
// no sample of, as in a pod's first minute. A cluster without that API gives [KindNotFound].
func (c *Client) Top(ctx context.Context, selection Selection) ([]Usage, error) {
	all, err := read.Top(ctx, c.kinds, selection.internal())
	return convertAll(all, newUsage), public(err)
}

func newUsage(u read.Usage) Usage {
	containers := convertAll(u.Containers, func(c read.ContainerUsage) ContainerUsage { return ContainerUsage(c) })
	return Usage{Namespace: u.Namespace, Pod: u.Pod, Time: u.Time, Containers: containers}
}

// CanI reports whether the client may use a verb. The Ref's Kind may have a subresource, as in "pods/exec",
// its Namespace may be [AllNamespaces], and without a Name it means all.
func (c *Client) CanI(ctx context.Context, verb string, ref Ref) (bool, error) {
	allowed, err := read.CanI(ctx, c.kinds, verb, api.Ref(ref))
	return allowed, public(err)
}

// FieldTypes returns a function that says what the field at a path holds, for a kind as kubectl spells it:
// "string" for text, "byte" for base64, and "" for anything else, or if the cluster does not tell.
// Any word in a path stands for an item of a list.
func (c *Client) FieldTypes(ctx context.Context, kind string) (func(path ...string) string, error) {
	typeOf, err := read.FieldTypes(ctx, c.kinds, kind)
	return typeOf, public(err)
}

// Table returns kubectl's table for some objects of one kind: the header, and then a row for each. Only the server
// knows the columns, so a row shows its object as it is now. The rows are there beside an error too, and those
// that the server has not given hold only the name and the age.
func (c *Client) Table(ctx context.Context, objects []*Object) ([][]string, error) {
	rows, err := read.Table(ctx, c.kinds, convertAll(objects, (*Object).internal))
	return rows, public(err)
}
