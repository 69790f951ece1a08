package write

import (
	"bytes"
	"context"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/objectcopy"
)

// admit returns a state that has been worked out as the server would store it, or else as it is.
func admit(
	ctx context.Context, c *discovery.Client, p *api.Previewed, after *manifest, r api.Request,
) (*manifest, error) {
	l := api.Location{Resource: p.Resource, Namespace: p.Namespace, Name: p.Name}
	whole, err := requestFor(l, p, after, r)
	if err != nil {
		return after, err
	}
	admitted, err := tryRequest(ctx, c, l, whole)
	switch {
	case apierrors.IsAlreadyExists(err): // it takes the place of one that has been deleted
		admitted, err = tryUnderAnotherName(ctx, c, l, asNew(after)), nil
	case fault.Is(err, fault.NotFound) && l.Resource.Is(kinds.Pods): // elsewhere it would get other defaults
		err = nil
	case fault.Is(err, fault.NotFound): // its namespace, or its kind
		admitted, err = tryElsewhere(ctx, c, l, asNew(after))
	case err != nil && api.IsRBACRefusal(err): // the write itself needs another right
		err = nil
	}
	if admitted == nil || err != nil {
		return after, err
	}
	if whole.Method != http.MethodPost {
		return admitted, nil
	}
	if picked, own := admitted.GetUID(), after.GetUID(); picked != "" && own != "" { // a Job has it in its labels too
		admitted, err = decodeAnswer(l, bytes.ReplaceAll(api.Encode(admitted.Object), []byte(picked), []byte(own)))
	}
	restore(admitted.Object, unversioned(after.Object), asNew(after).Object)
	return admitted, err
}

// restore gives the server's answer those parts of a state that were left out of the manifest which was sent for it.
func restore(answer, state, sent map[string]any) {
	for key, value := range state {
		inner, isMap := value.(map[string]any)
		switch _, wasSent := sent[key]; {
		case !wasSent:
			answer[key] = value
		case isMap && mapAt(answer, key) != nil:
			restore(mapAt(answer, key), inner, mapAt(sent, key))
		}
	}
}

func tryRequest(ctx context.Context, c *discovery.Client, l api.Location, r api.Request) (*manifest, error) {
	raw, err := sendToServer(ctx, c, l, r)
	if err != nil {
		return nil, err
	}
	return decodeAnswer(l, raw)
}

func decodeAnswer(l api.Location, raw []byte) (*manifest, error) {
	m := &manifest{}
	return m, (&api.Object{Kind: l.Resource.Kind, Name: l.Name, JSON: raw}).Decode(&m.Object)
}

// tryUnderAnotherName returns a new object with its defaults, or nil. Those may repeat its name, as a Job's labels do.
func tryUnderAnotherName(ctx context.Context, c *discovery.Client, l api.Location, m *manifest) *manifest {
	free := "kstar-" + rand.String(10)
	renamed := &manifest{Unstructured: *m.DeepCopy()}
	renamed.SetName(free)
	raw, err := sendToServer(ctx, c, l, creation(l, renamed, true))
	if err != nil {
		return nil
	}
	if admitted, err := decodeAnswer(l, bytes.ReplaceAll(raw, []byte(free), []byte(l.Name))); err == nil {
		return admitted
	}
	return nil
}

// asNew returns the manifest that would create an object in some state.
func asNew(state *manifest) *manifest {
	fresh := &manifest{}
	fresh.Object = unversioned(state.Object)
	objectcopy.Detach(fresh.Object)
	if spec := mapAt(fresh.Object, "spec"); fresh.is(kinds.Services) && spec["clusterIP"] != corev1.ClusterIPNone {
		delete(spec, "clusterIP") // a dry run picks one that the server does not take back
		delete(spec, "clusterIPs")
	}
	return fresh
}

// requestFor returns the dry run that takes the server's object to a later state in one step.
func requestFor(l api.Location, p *api.Previewed, after *manifest, r api.Request) (api.Request, error) {
	if p.IsDeleted || !isStored(p) {
		return creation(l, asNew(after), true), nil
	}
	var stored map[string]any
	if err := p.Stored.Decode(&stored); err != nil {
		return api.Request{}, err
	}
	patch, err := jsonpatch.CreateMergePatch(api.Encode(unversioned(stored)), api.Encode(unversioned(after.Object)))
	return mergePatch(l, r.Subresource, patch).AsDryRun(), err
}
