package api

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/kube/kinds"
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
	cluster         string
	resource        schema.GroupResource
	namespace, name string
}

type previewedObjects struct {
	mu    sync.Mutex
	byKey map[previewedKey]*Previewed
	order []previewedKey
	// gone has the objects that have been deleted, even if they were then made again.
	gone map[previewedKey]bool
}

// clusterKey is the same for two contexts that differ only in their namespace. A proxy may serve many clusters at one
// address, and tell them apart by the server's name or the client's certificate.
func (c *Client) clusterKey() string {
	var plugin []string
	if c.given.ExecProvider != nil {
		plugin = c.given.ExecProvider.Args
	}
	return fmt.Sprint(c.server, c.given.ServerName, c.given.CertFile, crc32.ChecksumIEEE(c.given.CertData), plugin)
}

// holders returns the namespace and the definition of its kind, whose deletions take the object with them.
func (k previewedKey) holders() []previewedKey {
	return []previewedKey{
		{cluster: k.cluster, resource: schema.GroupResource{Resource: "namespaces"}, name: k.namespace},
		{cluster: k.cluster, resource: kinds.Definitions.GroupResource(), name: k.resource.String()},
	}
}

func (c *Client) previewedKey(l Location) previewedKey {
	return previewedKey{
		cluster: c.clusterKey(), resource: l.Resource.GroupResource(), namespace: l.Namespace, name: l.Name,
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
	key := c.previewedKey(l)
	found := objects.byKey[key]
	if found == nil && slices.ContainsFunc(key.holders(), func(holder previewedKey) bool { return objects.gone[holder] }) {
		return &Previewed{Location: l, IsDeleted: true}
	}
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
	cluster := c.clusterKey()
	for _, key := range objects.order {
		if key.cluster == cluster {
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
		objects.byKey, objects.gone = map[previewedKey]*Previewed{}, map[previewedKey]bool{}
	}
	if objects.byKey[key] == nil {
		objects.order = append(objects.order, key)
	}
	objects.byKey[key] = next
	if !next.IsDeleted {
		return
	}
	objects.gone[key] = true
	for other, held := range objects.byKey {
		if slices.Contains(other.holders(), key) {
			objects.byKey[other] = &Previewed{Location: held.Location, Stored: held.Stored, IsDeleted: true}
		}
	}
}

// noteInPreview is told of a request whose answer goes to the script.
func (c *Client) noteInPreview(ctx context.Context, r Request) error {
	p := preview.Of(ctx)
	if !p.HasChanged() {
		return nil
	}
	return p.NoteRequest(ctx, fmt.Sprintln(
		c.server, r.Resource.GroupResource(), r.Namespace, r.Name, r.Subresource, r.Path, r.Query.Encode()))
}

// answerInPreview answers a read by name of an object that the preview has changed. It returns nil, nil for any other
// request, which is for the server.
func (c *Client) answerInPreview(ctx context.Context, r Request) ([]byte, error) {
	if r.Method != "" || r.Name == "" || r.Subresource != "" || r.Accept != "" {
		return nil, nil
	}
	l := Location{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name}
	found := c.Previewed(ctx, l)
	if found == nil || !found.IsDeleted && found.Latest == nil {
		return nil, nil
	}
	if run.From(ctx).Reader != "" {
		if err := c.Require(run.With(ctx, func(r *run.Run) { r.Reader = "" }), l, "", "get"); err != nil {
			return nil, err
		}
	}
	if found.IsDeleted {
		return nil, found.Missing()
	}
	return slices.Clone(found.Latest.JSON), nil
}
