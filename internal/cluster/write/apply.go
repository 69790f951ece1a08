package write

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/caller"
	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
)

// maxAttempts is how often a step is tried that needs an object to stand still, while a controller may write its
// status.
const maxAttempts = 10

// An application is the server-side apply of one manifest.
type application struct {
	client   *api.Client
	target   api.Location
	manifest *manifest
	force    bool

	current  *api.Object                 // nil if there is none, or it may not be read
	owners   []metav1.ManagedFieldsEntry // what its managedFields must become first; nil if they can stay
	isHidden error                       // why the object may not be read, if so
}

func (a *application) run(ctx context.Context, dryRun bool) ([]byte, error) {
	if err := a.client.PermitWrite(a.target.Resource, a.target.Namespace); err != nil {
		return nil, err
	}
	if err := a.look(ctx); err != nil {
		return nil, err
	}
	if dryRun {
		return a.try(ctx)
	}
	return performAction(ctx, a.client, &api.Action{Name: "apply", Target: a.target},
		func(ctx context.Context) ([]byte, error) {
			if err := a.handOverFields(ctx); err != nil {
				return nil, err
			}
			return a.send(ctx, false)
		})
}

func (a *application) look(ctx context.Context) (err error) {
	a.current, err = a.client.Get(ctx, a.target)
	a.owners = nil
	switch {
	case fault.Is(err, fault.NotFound):
		return nil
	case fault.Is(err, fault.Forbidden): // to apply needs no right to read
		a.isHidden = err
		return nil
	case err != nil:
		return err
	}
	// A manifest for another object, or another version of it, is going to be refused.
	if a.target.Admits(a.current.UID) && anyOr(a.manifest.GetResourceVersion(), a.current.ResourceVersion) {
		a.owners = handedOver(a.current)
	}
	return nil
}

// try is the dry run, which cannot hand fields over. So it keeps some that the real one would remove,
// and those may contradict the manifest's, as two kinds of one probe do. The manifest is then checked by itself.
func (a *application) try(ctx context.Context) ([]byte, error) {
	raw, err := a.send(ctx, true)
	if a.owners != nil && fault.Is(err, fault.Invalid) && !strings.Contains(err.Error(), "immutable") {
		alone := &manifest{Unstructured: *a.manifest.DeepCopy()}
		alone.SetResourceVersion("")
		if _, taken := a.client.Do(ctx, creation(a.target, alone, true)); apierrors.IsAlreadyExists(taken) {
			return alone.encode(), nil
		}
	}
	a.manifest.unchanged = err == nil && a.current != nil && a.owners == nil && sameContent(a.current.JSON, raw)
	return raw, err
}

func sameContent(a, b []byte) bool {
	var objects [2]unstructured.Unstructured
	for i, raw := range [][]byte{a, b} {
		if objects[i].UnmarshalJSON(raw) != nil {
			return false
		}
		objects[i].SetManagedFields(nil)
		objects[i].SetResourceVersion("")
		delete(objects[i].Object, "status")
	}
	return reflect.DeepEqual(objects[0], objects[1])
}

// handOverFields writes the owners, once the manifest is known to be good.
func (a *application) handOverFields(ctx context.Context) error {
	if a.owners == nil {
		return nil
	}
	if _, err := a.try(ctx); err != nil {
		return err
	}
	for attempt := 1; a.owners != nil; attempt++ {
		r := a.target.Request()
		r.Method, r.PatchType, r.Query = http.MethodPatch, types.JSONPatchType, api.StrictQuery()
		r.Body = api.Encode([]map[string]any{
			{"op": "replace", "path": "/metadata/managedFields", "value": a.owners},
			{"op": "replace", "path": "/metadata/resourceVersion", "value": a.current.ResourceVersion},
		})
		raw, err := send(ctx, a.client, a.target, r)
		if err == nil && a.manifest.GetResourceVersion() != "" { // which was current until this write
			var object *api.Object
			if object, err = written(a.target.Resource, raw); err == nil {
				a.manifest.SetResourceVersion(object.ResourceVersion)
			}
		}
		if !fault.Is(err, fault.Conflict, fault.NotFound) || attempt == maxAttempts {
			a.owners = nil
			return err
		}
		if err := a.look(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *application) send(ctx context.Context, dryRun bool) ([]byte, error) {
	r := manifestRequest(a.target, a.manifest, dryRun)
	r.Method, r.PatchType = http.MethodPatch, types.ApplyPatchType
	r.Query.Set("force", strconv.FormatBool(a.force))
	raw, err := send(ctx, a.client, a.target, r)
	conflicts := conflictsIn(err)
	switch {
	case len(conflicts) == 0:
		return raw, err
	case slices.ContainsFunc(conflicts, a.isForeign):
		return nil, fault.New(fault.Conflict, "%w", err).
			WithHint("take those fields out of the manifest, or take them over with %s",
				caller.Words{Go: "Force", Script: "force=True"}.For(ctx))
	}
	r.Query.Set("force", "true")
	return send(ctx, a.client, a.target, r)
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

var ownConflict = regexp.MustCompile(`^conflict with "(` + api.FieldManager + `|` + createManager + `)"`)

// isForeign reports whether a conflict needs the caller's word. One with kstar's own write does not. Nor does
// one for a key of stringData, which the server lets overwrite anyone's value.
func (a *application) isForeign(conflict metav1.StatusCause) bool {
	key, inData := strings.CutPrefix(conflict.Field, ".data.")
	switch {
	case ownConflict.MatchString(conflict.Message), inData && slices.Contains(a.manifest.stringKeys, key):
		return false
	case a.owners != nil && strings.HasPrefix(conflict.Message, `conflict with "`+kubectlManager+`"`): // in a dry run
		return !isApplied(a.owners, conflict.Field)
	}
	return true
}
