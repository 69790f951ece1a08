package write

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
)

func (r *rehearsal) tryDeletion(ctx context.Context) (trial preview.Trial, err error) {
	before, err := r.client.GetObject(ctx, r.target)
	if err != nil && !fault.Is(err, fault.Forbidden, fault.NotFound) {
		return trial, err
	}
	trial.State = r.stateIfAccepted(ctx)
	r.answer, err = r.dryRun(ctx)
	switch {
	case r.client.Previewed(ctx, r.target) != nil && fault.Is(err, fault.Forbidden, fault.Invalid) &&
		!api.IsRBACRefusal(err): // as for a protecting label that an earlier change takes off
		trial.Reason, r.answer = refusedAlone+err.Error(), []byte("{}")
	case err != nil:
		return trial, err
	}
	var options metav1.DeleteOptions
	if json.Unmarshal(r.request.Body, &options) == nil && options.PropagationPolicy != nil &&
		*options.PropagationPolicy != metav1.DeletePropagationBackground {
		trial.Detail = "cascade: " + strings.ToLower(string(*options.PropagationPolicy))
	}
	r.keep(ctx, before, before, true)
	return trial, nil
}

// tryEviction asks once. A real run would wait for a budget, so the preview goes on as if that had ended.
func (r *rehearsal) tryEviction(ctx context.Context) (trial preview.Trial, _ error) {
	pod, err := r.client.GetObject(ctx, r.target)
	if err != nil && !fault.Is(err, fault.Forbidden) {
		return trial, err
	}
	trial.State = r.stateIfAccepted(ctx)
	_, err = r.dryRun(ctx)
	reason, isHeldBack := heldBackBy(err)
	switch {
	case isHeldBack:
		trial.State, trial.Reason = preview.HeldBack, reason
	case err != nil:
		return trial, explainEviction(r.target, err)
	case trial.State == preview.Checked:
		r.checkBudgets(ctx, pod, &trial)
	}
	r.keep(ctx, pod, pod, true)
	return trial, nil
}

var budgets = kinds.New("policy/v1", "PodDisruptionBudget", true)

// checkBudgets doubts the dry run of an eviction if a budget covers a pod that has gone before it, too.
func (r *rehearsal) checkBudgets(ctx context.Context, pod *api.Object, trial *preview.Trial) {
	gone := slices.DeleteFunc(r.client.AllPreviewed(ctx), func(p *api.Previewed) bool {
		return !p.Resource.Is(kinds.Pods) || p.Namespace != r.target.Namespace || !p.IsDeleted
	})
	if len(gone) == 0 {
		return
	}
	listed, _, err := r.client.List(ctx, api.Request{Resource: budgets, Namespace: r.target.Namespace})
	if err != nil {
		trial.State = preview.NotChecked
	}
	for _, object := range listed {
		var budget policyv1.PodDisruptionBudget
		_ = object.Decode(&budget) // it then has no selector
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		mayCover := func(pod *api.Object) bool {
			return err != nil || pod == nil || selector.Matches(labels.Set(pod.Metadata().Labels))
		}
		if mayCover(pod) && slices.ContainsFunc(gone, func(p *api.Previewed) bool { return mayCover(p.Latest) }) {
			trial.State = preview.NotChecked
			trial.Reason = "the disruption budget " + budget.Name + " may hold it back until an earlier pod is replaced"
		}
	}
}
