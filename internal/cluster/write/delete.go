package write

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/cluster/wait"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// DeleteOptions say how an object is deleted. Package core documents them.
type DeleteOptions struct {
	Detach, MissingOK bool
	Grace             *time.Duration
	Cascade           string
}

var cascades = map[string]metav1.DeletionPropagation{
	"background": metav1.DeletePropagationBackground,
	"foreground": metav1.DeletePropagationForeground,
	"orphan":     metav1.DeletePropagationOrphan,
}

func (o DeleteOptions) check() error {
	if o.Grace != nil && *o.Grace < 0 {
		return fault.New(fault.Invalid, "the grace period %s is negative", *o.Grace)
	}
	if o.Cascade != "" && cascades[o.Cascade] == "" {
		return fault.New(fault.Invalid, "cascade: got %q, want background, foreground or orphan", o.Cascade)
	}
	return nil
}

// Delete deletes an object, and reports whether there was one.
func Delete(ctx context.Context, c *discovery.Client, ref api.Ref, options DeleteOptions) (existed bool, err error) {
	if err := options.check(); err != nil {
		return false, err
	}
	l, err := locate(ctx, c, "delete", ref, false)
	if err != nil {
		return false, err
	}
	lingers, err := beginDeletion(ctx, c, &l, options)
	switch {
	case options.MissingOK && api.IsMissing(err):
		return false, nil
	case err != nil || !lingers:
		return err == nil, err
	}
	return true, awaitDeletion(ctx, c, l)
}

// DeleteAll deletes the objects that are selected now, and returns those that it has deleted, beside an error too.
// All of the deletions begin before the first is waited for.
func DeleteAll(
	ctx context.Context, c *discovery.Client, kind string, selection api.Selection, options DeleteOptions,
) (deleted []*api.Object, _ error) {
	if err := cmp.Or(options.check(), checkNarrows(selection)); err != nil {
		return nil, err
	}
	res, selected, err := selectForDeletion(ctx, c, kind, selection)
	if err != nil {
		return nil, err
	}
	ctx, written := run.TrackChanges(ctx)
	var lingering []api.Location
	for _, object := range selected {
		l := api.Location{Resource: res, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
		switch lingers, err := beginDeletion(ctx, c, &l, options); {
		case api.IsMissing(err): // someone else was quicker
			continue
		case err != nil:
			failure := fault.Wrap(err, "%s: %w; %d of %d were deleted before it", l, err, len(deleted), len(selected))
			return deleted, failure.WithKind(written.Kind(failure))
		case lingers:
			lingering = append(lingering, l)
		}
		deleted = append(deleted, object)
	}
	for _, l := range lingering {
		if err := awaitDeletion(ctx, c, l); err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func selectForDeletion(
	ctx context.Context, c *discovery.Client, kind string, selection api.Selection,
) (res kinds.Resource, _ []*api.Object, _ error) {
	named := c.Named(ctx, api.Ref{Kind: kind, Namespace: selection.Namespace})
	if err := permit(ctx, c, "delete", named, false); err != nil {
		return res, nil, err
	}
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return res, nil, err
	}
	all := api.Location{Resource: res, Namespace: c.Scope(ctx, res, selection.Namespace)}
	if err := permit(ctx, c, "delete", all.Target(), false); err != nil {
		return res, nil, err
	}
	preview.Of(ctx).NoteRead(ctx)
	selected, err := api.SelectAs(ctx, c.Client, res, selection, api.Unconverted)
	return res, selected, err
}

// beginDeletion reports whether the object has to be waited for. If so, l gets its UID.
func beginDeletion(
	ctx context.Context, c *discovery.Client, l *api.Location, options DeleteOptions,
) (lingers bool, _ error) {
	deletion := deletionOf(l.UID)
	if options.Cascade != "" {
		deletion.PropagationPolicy = new(cascades[options.Cascade])
	}
	if options.Grace != nil {
		// With 0 the server would drop a pod that still runs, so kubectl too makes that 1.
		deletion.GracePeriodSeconds = new(max(int64(math.Ceil(options.Grace.Seconds())), 1))
	}
	r := l.Request()
	r.Method, r.Body = http.MethodDelete, api.Encode(deletion)
	raw, err := perform(ctx, c, "delete", *l, r)
	if err != nil {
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
	if options.Detach || isStatus && (answer.Details.UID != "" || isGone(ctx, c, l)) {
		return false, nil
	}
	l.UID = cmp.Or(answer.Metadata.UID, l.UID)
	return true, nil
}

// isGone reports whether the object is seen to be gone. If it is still there, l gets its UID.
func isGone(ctx context.Context, c *discovery.Client, l *api.Location) bool {
	current, err := c.GetObject(ctx, *l)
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
func awaitDeletion(ctx context.Context, c *discovery.Client, l api.Location) error {
	if preview.Of(ctx) != nil {
		return c.Require(ctx, l, "", "list", "watch")
	}
	err := wait.Deletion(ctx, c.Client, l)
	if err != nil && ctx.Err() == nil {
		return fault.Wrap(err, "the deletion of %s has begun, but its end was not seen: %w", l, err).WithKind(fault.Lost)
	}
	return err
}

// checkNarrows refuses a selection that leaves nothing out, as one does that was built from an empty variable:
// " ", "," or "version!=". A selector that does not parse is left for the list to refuse.
func checkNarrows(s api.Selection) error {
	byLabel, labelErr := labels.ParseToRequirements(s.Labels)
	byField, fieldErr := fields.ParseSelector(s.Fields)
	switch isWellFormed := labelErr == nil && fieldErr == nil; {
	case s.Workload != "", !isWellFormed, slices.ContainsFunc(byLabel, narrowsByLabel),
		slices.ContainsFunc(byField.Requirements(), narrowsByField):
		return nil
	case len(byLabel) == 0 && byField.Empty():
		return fault.New(fault.Invalid, "a deletion without a selector would take every object of its kind")
	}
	return fault.New(fault.Invalid, "the selector excludes only an empty value, so it would delete every object").
		WithHint("look for a variable that is empty; to delete all, list the objects and delete each")
}

func narrowsByLabel(term labels.Requirement) bool {
	excludes := term.Operator() == selection.NotEquals || term.Operator() == selection.NotIn
	return !excludes || slices.ContainsFunc(term.ValuesUnsorted(), func(value string) bool { return value != "" })
}

// narrowsByField knows that a name is never empty. Other fields can be: "spec.nodeName!=" means the scheduled pods.
func narrowsByField(term fields.Requirement) bool {
	return term.Operator != selection.NotEquals || term.Value != "" ||
		term.Field != "metadata.name" && term.Field != "metadata.namespace"
}
