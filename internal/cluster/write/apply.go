package write

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// maxAttempts is how often a step is tried that needs an object to stand still, while a controller may write its
// status.
const maxAttempts = 10

// An application is the server-side apply of one manifest.
type application struct {
	client   *discovery.Client
	target   api.Location
	manifest *manifest
	options  Options
	siblings []*manifest // all of the call's

	// prepare sets these.
	current   *api.Object // nil if there is none
	readErr   error       // why the caller may not get the object, if so
	ownership *ownership  // nil unless there is an object for which the manifest is meant
	handover  *handover   // nil if the apply needs none
	warnings  []string
}

func (a *application) run(ctx context.Context, dryRun bool) ([]byte, error) {
	if err := a.prepare(ctx); err != nil {
		return nil, err
	}
	force := a.options.Force || a.options.TakeOver
	if dryRun {
		raw, err := a.dryRun(ctx, a.handover, force)
		a.manifest.unchanged = err == nil && a.leavesAsItIs(raw)
		return raw, err
	}
	e := describe(a.client.Client, "apply", a.target)
	e.Diff = func(ctx context.Context) (string, error) { return a.diff(ctx, force) }
	trying := rehearse(a.client, a.target, a.request(a.manifest, false))
	trying.dryRun = func(ctx context.Context) ([]byte, error) { return a.dryRun(ctx, a.handover, force) }
	return performWrite(ctx, e, trying, func(ctx context.Context) ([]byte, error) {
		if a.handover != nil { // which is written only once the manifest is known to be good
			if _, err := a.dryRun(ctx, a.handover, force); err != nil {
				return nil, err
			}
			if err := a.writeHandover(ctx, force); err != nil {
				return nil, err
			}
		}
		return a.send(ctx, false, force)
	})
}

// prepare reads the object, and plans the apply.
func (a *application) prepare(ctx context.Context) error {
	a.ownership, a.handover, a.warnings = nil, nil, nil
	a.manifest.forgetLiveReplicas()
	if err := a.read(ctx); err != nil || a.current == nil {
		return err
	}
	// A manifest for another object, or another version of it, is going to be refused.
	if !a.target.Admits(a.current.UID) || !anyOr(a.manifest.GetResourceVersion(), a.current.ResourceVersion) {
		return nil
	}
	entries, err := a.managedFields(ctx)
	if err != nil {
		return err
	}
	a.ownership, err = newOwnership(a.current, entries, a.manifest, a.manager())
	if err != nil {
		return err
	}
	a.ownership.forgetCopiedAnnotation()
	if err := a.keepAutoscaledReplicas(ctx); err != nil {
		return err
	}
	a.handover, err = a.plan(ctx)
	return err
}

func (a *application) manager() string { return cmp.Or(a.options.Manager, api.FieldManager) }

// read sets current. To apply needs no right to get, and the answer to any patch is the object.
func (a *application) read(ctx context.Context) (err error) {
	a.current, err = a.client.GetObject(ctx, a.target)
	if fault.Is(err, fault.Forbidden) {
		a.readErr = err
		var raw []byte
		raw, err = a.tryPatch(ctx, []byte("{}"))
		if err == nil {
			a.current, err = api.NewObject(a.target.Resource, raw)
		}
	}
	if fault.Is(err, fault.NotFound) || isRefusal(err) { // the apply is going to say what matters
		return nil
	}
	return err
}

// managedFields returns the object's. For one that has none, the server works them out at any apply.
func (a *application) managedFields(ctx context.Context) ([]metav1.ManagedFieldsEntry, error) {
	if entries := a.current.Metadata().ManagedFields; len(entries) > 0 {
		return entries, nil
	}
	empty := &manifest{}
	empty.SetGroupVersionKind(a.manifest.GroupVersionKind())
	empty.SetName(a.manifest.GetName())
	raw, err := send(ctx, a.client, a.target, a.request(empty, true))
	if fault.Is(err, fault.NotFound) || isRefusal(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	answer, err := api.NewObject(a.target.Resource, raw)
	if err != nil {
		return nil, err
	}
	return answer.Metadata().ManagedFields, nil
}

// writeHandover stores the handover, and plans again if the object has changed since it was read.
func (a *application) writeHandover(ctx context.Context, force bool) error {
	for attempt := 1; a.handover != nil; attempt++ {
		patch, err := a.handoverPatch(ctx, force)
		if err != nil {
			return err
		}
		raw, err := send(ctx, a.client, a.target, mergePatch(a.target, "", patch))
		if err == nil && a.manifest.GetResourceVersion() != "" { // which was current until this write
			var object *api.Object
			object, err = written(a.target.Resource, raw)
			if err == nil {
				a.manifest.SetResourceVersion(object.ResourceVersion)
			}
		}
		if !fault.Is(err, fault.Conflict, fault.NotFound) || attempt == maxAttempts {
			return err
		}
		if err := a.prepare(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *application) handoverPatch(ctx context.Context, force bool) ([]byte, error) {
	owners := api.Encode(map[string]any{
		"metadata": map[string]any{"managedFields": a.handover.entries, "resourceVersion": a.current.ResourceVersion},
	})
	if !a.handover.withContent {
		return owners, nil
	}
	content, err := a.asPatch(ctx, a.handover, force)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergeMergePatches(content, owners)
}

func (a *application) request(m *manifest, dryRun bool) api.Request {
	r := manifestRequest(a.target, m, dryRun)
	r.Method, r.PatchType = http.MethodPatch, types.ApplyPatchType
	r.Query.Set("fieldManager", a.manager())
	return r
}

// send applies the manifest. Even without force it overrides the values that need no one's word.
func (a *application) send(ctx context.Context, dryRun, force bool) ([]byte, error) {
	r := a.request(a.manifest, dryRun)
	r.Query.Set("force", strconv.FormatBool(force))
	raw, err := send(ctx, a.client, a.target, r)
	conflicts := conflictsIn(err)
	switch {
	case refusesNull(err) && dropNulls(a.manifest.Object, func([]string) bool { return true }):
		return a.send(ctx, dryRun, force)
	case len(conflicts) == 0 && apierrors.IsConflict(err) && a.manifest.GetResourceVersion() != "":
		return nil, fault.New(fault.Conflict, "%w", err).WithHint("the manifest is of an earlier version of the object: " +
			"read that again, or take metadata.resourceVersion out to overwrite what has changed since")
	case len(conflicts) == 0, force:
		return raw, explainRepeat(ctx, err)
	case slices.ContainsFunc(conflicts, a.isForeign):
		return nil, fault.New(fault.Conflict, "%w", err).
			WithHint("take those fields out of the manifest, or take them over with %s",
				caller.Words{Go: "Force", Script: "force=True"}.For(ctx))
	}
	return a.send(ctx, dryRun, true)
}

var nullForValue = regexp.MustCompile(`must be of type [\w,]+: "null"`)

// refusesNull reports whether the schema of a custom resource has no place for a null. Any other write takes such a
// null for no value, and so does kubectl apply.
func refusesNull(err error) bool {
	return fault.Is(err, fault.Invalid) && nullForValue.MatchString(err.Error())
}

func conflictsIn(err error) (conflicts []metav1.StatusCause) {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && refusal.ErrStatus.Details != nil {
		for _, cause := range refusal.ErrStatus.Details.Causes {
			if cause.Type == metav1.CauseTypeFieldManagerConflict {
				conflicts = append(conflicts, cause)
			}
		}
	}
	return conflicts
}

// conflictingManager matches the message of a conflict. Only for a manager that does not apply does more follow.
var conflictingManager = regexp.MustCompile(`^conflict with "([^"]*)"(.*)`)

// isForeign reports whether a conflict needs the caller's word. One with an earlier manifest or with kstar's own
// patch does not. Nor does one for a key of stringData, which the server lets overwrite anyone's value.
func (a *application) isForeign(conflict metav1.StatusCause) bool {
	if key, inData := strings.CutPrefix(conflict.Field, ".data."); inData && slices.Contains(a.manifest.stringKeys, key) {
		return false
	}
	match := conflictingManager.FindStringSubmatch(conflict.Message)
	if match == nil {
		return true
	}
	manager, applies := match[1], match[2] == ""
	isOwn := !applies && slices.Contains([]string{api.FieldManager, createManager, undoManager}, manager)
	return !isOwn && !statesWholeObjects(manager, applies)
}

var repeatedEntry = regexp.MustCompile(`(\.\S+): duplicate entries for key (\[.*\])`)

// explainRepeat rewords the refusal of a list in which two entries have one key. Any other write takes such a list.
func explainRepeat(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var repeats []string
	for _, match := range repeatedEntry.FindAllStringSubmatch(err.Error(), -1) {
		repeats = append(repeats, match[1]+" has "+match[2]+" more than once")
	}
	if repeats == nil {
		return err
	}
	return fault.Reword(err, fault.Invalid, "server-side apply cannot take a repeated entry: %s",
		strings.Join(slices.Compact(repeats), "; ")).
		WithHint("keep one of them (of a variable, the last one counts), or write the object with %s",
			caller.Words{Go: "Create or Patch", Script: "k8s.create or k8s.patch"}.For(ctx))
}
