package write

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// A rehearsal is what a preview does in the place of one write: a dry run, whose answer it keeps for later calls.
type rehearsal struct {
	client  *discovery.Client
	target  api.Location
	request api.Request
	// dryRun returns the object as the write would leave it.
	dryRun func(context.Context) ([]byte, error)

	answer []byte // set by try
}

// rehearse returns that of a write which takes one request.
func rehearse(c *discovery.Client, l api.Location, r api.Request) *rehearsal {
	return &rehearsal{client: c, target: l, request: r, dryRun: func(ctx context.Context) ([]byte, error) {
		return send(ctx, c, l, r.AsDryRun())
	}}
}

// try is an effect's Try.
func (r *rehearsal) try(ctx context.Context) (trial preview.Trial, err error) {
	switch {
	case r.request.Method == http.MethodDelete:
		return r.tryDeletion(ctx)
	case r.request.Subresource == "scale":
		return r.tryScaling(ctx)
	}
	before, isKnown, err := r.current(ctx)
	if err != nil {
		return trial, err
	}
	isOwnCopy := r.client.Previewed(ctx, r.target) != nil
	after, err := r.next(ctx, before, &trial)
	if err != nil {
		return trial, err
	}
	r.answer = after.JSON
	r.target.Name = after.Name
	trial.Detail, trial.Diff, err = describeChange(ctx, r.client.Client, r.target, jsonOf(before), after.JSON, r.request)
	switch {
	case err != nil:
		return trial, err
	case trial.Diff == "" && (trial.State == preview.Checked || isOwnCopy && trial.Reason == ""):
		trial = preview.Trial{State: preview.Unchanged}
		if !r.isFirstApply(before) { // which is stored for its managedFields
			r.answer = jsonOf(before)
			return trial, nil
		}
	case !isKnown:
		trial.Reason = "the object may not be read, so the diff shows all of it"
	case before == nil:
		notePicked(ctx, after, r.request)
		r.checkQuota(ctx, &trial)
	}
	after, err = r.withNextVersion(ctx, after)
	if err != nil {
		return trial, err
	}
	r.answer = after.JSON
	r.keep(ctx, before, after, false)
	return trial, nil
}

// isFirstApply reports whether the write is an apply by a manager that has applied nothing to the object yet.
func (r *rehearsal) isFirstApply(object *api.Object) bool {
	return r.request.PatchType == types.ApplyPatchType && object != nil &&
		!slices.ContainsFunc(object.Metadata().ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == r.request.Query.Get("fieldManager") && newOwner(entry).applies()
		})
}

// versions counts those that a preview has given out.
type versions struct{ atomic.Int64 }

// withNextVersion gives a changed object a new resourceVersion, as a dry run does not. Scripts tell a change by that.
func (r *rehearsal) withNextVersion(ctx context.Context, changed *api.Object) (*api.Object, error) {
	const beyondAnyServer = 900_000_000_000_000
	m, err := decodeAnswer(r.target, changed.JSON)
	if err != nil {
		return nil, err
	}
	m.SetResourceVersion(strconv.FormatInt(beyondAnyServer+run.Value[versions](ctx).Add(1), 10))
	preview.Of(ctx).NotePicked(m.GetResourceVersion(), "<new version>")
	return api.NewObject(r.target.Resource, encodeAsServed(m))
}

// encodeAsServed keeps the server's order of the fields, on which the digest of a template depends, for one.
func encodeAsServed(m *manifest) []byte {
	sorted := api.Encode(m.Object) // as a custom resource is
	typed, err := scheme.Scheme.New(m.GroupVersionKind())
	if err != nil || json.Unmarshal(sorted, typed) != nil {
		return sorted
	}
	if ordered := api.Encode(typed); jsonpatch.Equal(ordered, sorted) {
		return ordered
	}
	return sorted
}

const refusedAlone = "the server refuses it without the earlier changes: "

// next returns the object as the write would leave it, and says in trial how far the server has agreed.
func (r *rehearsal) next(ctx context.Context, before *api.Object, trial *preview.Trial) (*api.Object, error) {
	trial.State = r.stateIfAccepted(ctx)
	isWorkedOut := r.client.Previewed(ctx, r.target) != nil
	raw, err := r.dryRun(ctx)
	if r.mayNeedEarlier(ctx, before, err) {
		trial.State, trial.Reason = preview.NotChecked, refusedAlone+err.Error()
		if errors.Is(err, api.ErrKindRemoved) {
			trial.Reason = "the server does not know its kind yet"
		}
		isWorkedOut = true
		raw, err = r.withoutTheServer(ctx, before, err)
	}
	if err != nil {
		return nil, err
	}
	after, err := api.NewObject(r.target.Resource, raw)
	if err != nil || !isWorkedOut {
		return after, err
	}
	return withOwners(r.target, before, after, r.request)
}

// current returns the object as the preview has left it so far, or nil if there is none. A patch needs no right to get,
// and the answer to an empty one is the object.
func (r *rehearsal) current(ctx context.Context) (_ *api.Object, isKnown bool, _ error) {
	if r.request.Method == http.MethodPost {
		return nil, true, nil
	}
	object, err := r.client.GetObject(ctx, r.target)
	if fault.Is(err, fault.Forbidden) {
		var raw []byte
		raw, err = send(ctx, r.client, r.target, mergePatch(r.target, r.request.Subresource, []byte("{}")).AsDryRun())
		if err == nil {
			object, err = api.NewObject(r.target.Resource, raw)
		}
	}
	if fault.Is(err, fault.NotFound) || isRefusal(err) { // the write is going to say what matters
		return nil, fault.Is(err, fault.NotFound), nil
	}
	return object, true, err
}

func (r *rehearsal) keep(ctx context.Context, before, after *api.Object, isDeleted bool) {
	next := &api.Previewed{Location: r.target, Stored: before, Latest: after, IsDeleted: isDeleted}
	if earlier := r.client.Previewed(ctx, r.target); earlier != nil {
		next.Stored = earlier.Stored
	}
	r.client.KeepPreviewed(ctx, next)
}

// stateIfAccepted returns what the server's consent is worth. It has not seen the earlier changes, so it proves nothing
// if one of those was to the object itself, or to what decides on its admission.
func (r *rehearsal) stateIfAccepted(ctx context.Context) preview.State {
	l := r.target
	if r.client.Previewed(ctx, l) != nil || slices.ContainsFunc(r.client.AllPreviewed(ctx), func(p *api.Previewed) bool {
		switch kind := p.Resource.Kind; {
		case p.Resource.Is(kinds.Definitions):
			return p.Name == l.Resource.GroupResource().String()
		case p.Resource.Group != corev1.GroupName:
			return p.Resource.Group == admissionv1.GroupName
		default:
			return kind == "Namespace" && p.Name == l.Namespace ||
				(kind == "LimitRange" || kind == "ResourceQuota") && p.Namespace == l.Namespace
		}
	}) {
		return preview.NotChecked
	}
	return preview.Checked
}

var saysTaken = regexp.MustCompile(`exceeded quota|already allocated`)

// mayNeedEarlier reports whether a refusal may only be for lack of what the preview has changed.
func (r *rehearsal) mayNeedEarlier(ctx context.Context, before *api.Object, refusal error) bool {
	if refusal == nil {
		return false
	}
	// What has been deleted still holds its share of a quota, its address or its port.
	if before == nil && saysTaken.MatchString(refusal.Error()) &&
		slices.ContainsFunc(r.client.AllPreviewed(ctx), func(p *api.Previewed) bool {
			return p.IsDeleted && p.Namespace == r.target.Namespace
		}) {
		return true
	}
	described := r.request.Body
	if before != nil {
		described = before.JSON
	}
	item, err := parseManifest(described, true)
	return err == nil && mayNeed(ctx, r.client, previewedManifests(ctx, r.client), item, r.target.Namespace, refusal)
}

// withoutTheServer works out the answer to a write that the server cannot take yet. A new object still gets its
// defaults, and is validated, if that can be done in another namespace.
func (r *rehearsal) withoutTheServer(ctx context.Context, before *api.Object, refusal error) ([]byte, error) {
	after, err := workOut(r.target, before, r.request)
	if err != nil {
		return nil, err
	}
	if before == nil && !fault.Is(refusal, fault.Invalid) {
		admitted, err := tryElsewhere(ctx, r.client, r.target, after)
		if err != nil {
			return nil, err
		}
		if !r.target.Resource.Is(kinds.Pods) { // which would get the limits and the sidecars of that namespace
			after = cmp.Or(admitted, after)
		}
	}
	if after.GetName() == "" {
		after.SetName(after.GetGenerateName() + generatedPart)
	}
	return api.Encode(after.Object), nil
}

const generatedPart = "<generated>"

// notePicked keeps what the server has picked for a new object out of the list.
func notePicked(ctx context.Context, created *api.Object, r api.Request) {
	p := preview.Of(ctx)
	sent, err := parseManifest(r.Body, true)
	if err != nil {
		return
	}
	p.NotePicked(string(created.UID), "<new uid>")
	if sent.GetName() == "" {
		p.NotePicked(created.Name, sent.GetGenerateName()+generatedPart)
	}
	var service corev1.Service
	if sent.is(kinds.Services) && mapAt(sent.Object, "spec")["clusterIP"] == nil && created.Decode(&service) == nil {
		for _, address := range service.Spec.ClusterIPs {
			p.NotePicked(address, "<new address>")
		}
	}
}

var quotas = kinds.New("v1", "ResourceQuota", true)

// checkQuota doubts the dry run of a second new object of one kind, since a quota has counted each of them alone.
func (r *rehearsal) checkQuota(ctx context.Context, trial *preview.Trial) {
	isAlike := func(p *api.Previewed) bool {
		return p.Resource.Is(r.target.Resource) && p.Namespace == r.target.Namespace && p.Stored == nil
	}
	if trial.State != preview.Checked || r.target.Namespace == "" ||
		!slices.ContainsFunc(r.client.AllPreviewed(ctx), isAlike) {
		return
	}
	listed, _, err := r.client.List(ctx, api.Request{Resource: quotas, Namespace: r.target.Namespace})
	switch {
	case len(listed) > 0:
		trial.State, trial.Reason = preview.NotChecked, "the quota "+listed[0].Name+" has not counted the earlier ones"
	case err != nil && !apierrors.IsNotFound(err):
		trial.State = preview.NotChecked
	}
}
