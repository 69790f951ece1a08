package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/write"
)

// WriteOptions say how manifests are written.
type WriteOptions struct {
	// Namespace, if set, is that of every manifest. If empty, those that name none go to the client's.
	Namespace string
	// DryRun has the server check and answer, and store nothing. A manifest that needs an earlier one, such as its
	// namespace, is checked as far as it can be and returned as it was given, with a warning in the client's log.
	DryRun bool
	// Force lets [Client.Apply] take over the fields that others have set.
	Force bool
	// TakeOver says that each manifest is its whole object. [Client.Apply] then removes what kubectl has applied or
	// created and the manifest lacks, and overrides the values of others as with Force.
	TakeOver bool
	// Manager says that each manifest is a part of its object, and names that part. [Client.Apply] then removes only
	// what it has applied under that name before. It cannot be combined with TakeOver.
	Manager string
}

// Apply makes objects as their manifests in JSON say, by server-side apply as the manager "kstar".
// Several are all checked by a dry run before the first is written. If one fails even so, those that
// were written are returned beside the error, which is then never [KindUnavailable].
//
// A field that an earlier Apply or Create has set, and that the manifest lacks, is removed. What
// [Client.Patch] and [Client.Scale] have set stays, unless the manifest has another value for it.
// A manifest that lacks fields which kubectl apply has set is a [KindConflict] without TakeOver or a Manager, or
// a warning in the client's log if kstar has applied the object before.
func (c *Client) Apply(ctx context.Context, manifests [][]byte, options WriteOptions) ([]*Object, error) {
	objects, err := write.Apply(ctx, c.kinds, manifests, write.Options(options))
	return convertAll(objects, newObject), public(err)
}

// Diff returns what [Client.Apply] would change, as a unified diff of YAML, or "" for nothing. It comes from a dry
// run, whatever the options say. The values of Secrets are masked.
func (c *Client) Diff(ctx context.Context, manifests [][]byte, options WriteOptions) (string, error) {
	diff, err := write.Diff(ctx, c.kinds, manifests, write.Options(options))
	return diff, public(err)
}

// Create is as [Client.Apply], but an object that exists is a [KindConflict]. The JSON of an object that was
// read will do for a manifest.
func (c *Client) Create(ctx context.Context, manifests [][]byte, options WriteOptions) ([]*Object, error) {
	objects, err := write.Create(ctx, c.kinds, manifests, write.Options(options))
	return convertAll(objects, newObject), public(err)
}

// PatchOptions describe a change to an object.
type PatchOptions struct {
	// Patch is JSON.
	Patch []byte
	// Type is "strategic", "merge" or "json". Empty means strategic for a built-in kind, and merge for any other.
	Type string
	// Subresource is "status", "resize" or empty.
	Subresource string
	// DryRun has the server check and answer, and store nothing.
	DryRun bool
}

// Patch changes an object, and returns it as it then is.
func (c *Client) Patch(ctx context.Context, ref Ref, options PatchOptions) (*Object, error) {
	object, err := write.Patch(ctx, c.kinds, api.Ref(ref), write.PatchOptions(options))
	return newObject(object), public(err)
}

// Scale sets how many replicas a workload is to have. It does not wait for them.
func (c *Client) Scale(ctx context.Context, ref Ref, replicas int) error {
	return public(write.Scale(ctx, c.kinds, api.Ref(ref), replicas))
}

// DeleteOptions say how an object is deleted.
type DeleteOptions struct {
	// Detach returns once the deletion has begun, and not once the object is gone.
	Detach bool
	// MissingOK makes it no error that there is no such object. An unknown kind is still an error.
	MissingOK bool
	// Grace, if not nil, takes the place of a pod's own grace period. As for kubectl, it is a second at least.
	Grace *time.Duration
	// Cascade says what becomes of the object's dependents. With "background", the default, they follow it. With
	// "foreground" they go first, and with "orphan" they stay.
	Cascade string
}

// Delete deletes an object, and reports whether there was one.
func (c *Client) Delete(ctx context.Context, ref Ref, options DeleteOptions) (existed bool, err error) {
	existed, err = write.Delete(ctx, c.kinds, api.Ref(ref), write.DeleteOptions(options))
	return existed, public(err)
}

// DeleteAll deletes the objects of a kind that are selected now, and returns those that it has deleted, beside an
// error too. The selection needs Labels or Fields that leave something out, which a blank or "version!=" does not.
// That it matches nothing is no error.
func (c *Client) DeleteAll(
	ctx context.Context, kind string, selection Selection, options DeleteOptions,
) ([]*Object, error) {
	objects, err := write.DeleteAll(ctx, c.kinds, kind, selection.internal(), write.DeleteOptions(options))
	return convertAll(objects, newObject), public(err)
}

// Evict deletes one pod as soon as its disruption budget allows, and returns when it is gone.
func (c *Client) Evict(ctx context.Context, target Target) error {
	return public(write.Evict(ctx, c.kinds, lookup.Target(target)))
}
