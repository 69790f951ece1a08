package api

import (
	"context"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// A server's dry runs do not add up. So a preview keeps what it has made of each object, and a read by name gets that.

// Previewed is an object that a preview has changed.
type Previewed struct {
	Location
	// Stored is the object that the server has, or nil if it has none or that is not known.
	Stored *Object
	// Latest is the object as a real run would have left it, or after a deletion as it last was. It is nil if that is
	// not known.
	Latest    *Object
	IsDeleted bool
}

// Missing returns the error for an object that has been deleted, as the server would give it.
func (p *Previewed) Missing() error {
	return Refused(http.StatusNotFound, apierrors.NewNotFound(p.Resource.GroupResource(), p.Name))
}

type previewedKey struct {
	server          string // as two contexts may lead to one
	resource        schema.GroupResource
	namespace, name string
}

type previewedObjects struct {
	mu    sync.Mutex
	byKey map[previewedKey]*Previewed
	order []previewedKey
}

func (c *Client) previewedKey(l Location) previewedKey {
	return previewedKey{
		server: c.server.String(), resource: l.Resource.GroupResource(), namespace: l.Namespace, name: l.Name,
	}
}

// Previewed returns what the preview behind ctx has made of an object. That is nil if it has not changed it, and in a
// real run.
func (c *Client) Previewed(ctx context.Context, l Location) *Previewed {
	if preview.Of(ctx) == nil {
		return nil
	}
	objects := run.Value[previewedObjects](ctx)
	objects.mu.Lock()
	defer objects.mu.Unlock()
	found := objects.byKey[c.previewedKey(l)]
	if found != nil && found.Resource.Version != l.Resource.Version { // only the server can convert it
		return &Previewed{Location: l, IsDeleted: found.IsDeleted}
	}
	return found
}

// AllPreviewed returns the objects of this cluster that the preview has changed, in the order of their first changes.
func (c *Client) AllPreviewed(ctx context.Context) (all []*Previewed) {
	if preview.Of(ctx) == nil {
		return nil
	}
	objects := run.Value[previewedObjects](ctx)
	objects.mu.Lock()
	defer objects.mu.Unlock()
	for _, key := range objects.order {
		if key.server == c.server.String() {
			all = append(all, objects.byKey[key])
		}
	}
	return all
}

// KeepPreviewed notes the next state of an object. No one changes that afterwards.
func (c *Client) KeepPreviewed(ctx context.Context, next *Previewed) {
	objects, key := run.Value[previewedObjects](ctx), c.previewedKey(next.Location)
	objects.mu.Lock()
	defer objects.mu.Unlock()
	if objects.byKey == nil {
		objects.byKey = map[previewedKey]*Previewed{}
	}
	if objects.byKey[key] == nil {
		objects.order = append(objects.order, key)
	}
	objects.byKey[key] = next
}

// answerInPreview answers a read by name of an object that the preview has changed. It returns nil, nil for any other
// request, which is for the server.
func (c *Client) answerInPreview(ctx context.Context, r Request) ([]byte, error) {
	if r.Method != "" || r.Name == "" || r.Subresource != "" || r.Accept != "" {
		return nil, nil
	}
	switch found := c.Previewed(ctx, Location{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name}); {
	case found != nil && found.IsDeleted:
		return nil, found.Missing()
	case found != nil && found.Latest != nil:
		return slices.Clone(found.Latest.JSON), nil
	}
	return nil, nil
}
