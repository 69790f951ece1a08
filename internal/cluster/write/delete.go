package write

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/wait"
	"github.com/kstar-run/kstar/internal/fault"
)

// DeleteOptions say how an object is deleted. Package core documents them.
type DeleteOptions struct{ Detach, MissingOK bool }

// Delete deletes an object, and reports whether there was one.
func Delete(ctx context.Context, c *api.Client, ref api.Ref, options DeleteOptions) (existed bool, err error) {
	l, err := locate(ctx, c, "delete", ref)
	if err != nil {
		return false, err
	}
	r := l.Request()
	r.Method, r.Body = http.MethodDelete, api.Encode(deletionOf(l.UID))
	raw, err := perform(ctx, c, "delete", l, r)
	switch {
	case options.MissingOK && api.IsMissing(err):
		return false, nil
	case err != nil:
		return false, err
	}
	c.NoteSeen(l.Resource, l.Namespace, l.Name, "")
	var answer struct {
		Kind              string
		Metadata, Details struct{ UID types.UID }
	}
	isStatus := json.Unmarshal(raw, &answer) == nil && answer.Kind == "Status"
	// The API server's own storage names the UID of what it has removed. A bare Status, such as OpenShift's
	// for a Project, says only that the deletion has begun.
	if options.Detach || isStatus && (answer.Details.UID != "" || isGone(ctx, c, &l)) {
		return true, nil
	}
	l.UID = cmp.Or(answer.Metadata.UID, l.UID)
	return true, awaitDeletion(ctx, c, l)
}

// isGone reports whether the object is seen to be gone. If it is still there, l gets its UID.
func isGone(ctx context.Context, c *api.Client, l *api.Location) bool {
	current, err := c.Get(ctx, *l)
	if err != nil || !l.Admits(current.UID) {
		return err == nil || api.IsMissing(err)
	}
	l.UID = current.UID
	return false
}

func deletionOf(uid types.UID) *metav1.DeleteOptions {
	// Without the policy, a Job would leave its pods behind.
	options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	return options
}

// awaitDeletion waits for the end of a deletion that this client has begun.
func awaitDeletion(ctx context.Context, c *api.Client, l api.Location) error {
	err := wait.Deletion(ctx, c, l)
	if err != nil && ctx.Err() == nil {
		return fault.Wrap(err, "the deletion of %s has begun, but its end was not seen: %w", l, err).WithKind(fault.Lost)
	}
	return err
}
