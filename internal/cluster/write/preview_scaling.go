package write

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
)

// tryScaling needs only the right that a real run does. The preview learns the workload's next state if it may read
// that, and if the count is in the usual field, which a custom resource need not have.
func (r *rehearsal) tryScaling(ctx context.Context) (trial preview.Trial, _ error) {
	workload, err := r.client.GetObject(ctx, r.target)
	if err != nil && !fault.Is(err, fault.Forbidden) {
		return trial, err
	}
	var wanted autoscalingv1.Scale
	if err := (&api.Object{JSON: r.request.Body}).Decode(&wanted); err != nil {
		return trial, err
	}
	trial.State = r.stateIfAccepted(ctx)
	stored, err := r.storedReplicas(ctx)
	if err != nil {
		return trial, err
	}
	from, to := stored, int64(wanted.Spec.Replicas)
	count, hasCount := replicasOf(workload)
	if r.client.Previewed(ctx, r.target) != nil {
		from = nil
		if hasCount {
			from = &count
		}
	}
	switch {
	case from == nil:
		trial.Detail = fmt.Sprintf("replicas: %d", to)
	case *from == to && (trial.State == preview.Checked || r.client.Previewed(ctx, r.target) != nil):
		return preview.Trial{State: preview.Unchanged}, nil
	default:
		trial.Detail = fmt.Sprintf("replicas: %d -> %d", *from, to)
	}
	var scaled *api.Object
	if hasCount && from != nil && count == *from {
		scaled, err = r.withReplicas(ctx, workload, to)
	}
	r.keep(ctx, workload, scaled, false)
	return trial, err
}

// storedReplicas has the server try the scaling, and returns the count that it has. That is nil for a workload which
// only the preview has made.
func (r *rehearsal) storedReplicas(ctx context.Context) (*int64, error) {
	if earlier := r.client.Previewed(ctx, r.target); earlier != nil && earlier.Latest != nil && !isStored(earlier) {
		return nil, r.client.Require(ctx, r.target, "scale", "patch")
	}
	if _, err := sendToServer(ctx, r.client, r.target, r.request.AsDryRun()); err != nil {
		return nil, err
	}
	raw, err := sendToServer(ctx, r.client, r.target, mergePatch(r.target, "scale", []byte("{}")).AsDryRun())
	if err != nil {
		return nil, err
	}
	var scale autoscalingv1.Scale
	err = (&api.Object{JSON: raw}).Decode(&scale)
	return new(int64(scale.Spec.Replicas)), err
}

func replicasOf(workload *api.Object) (count int64, hasCount bool) {
	var fields map[string]any
	if workload != nil && workload.Decode(&fields) == nil {
		count, hasCount = valueAt(fields, replicasPath).(int64)
	}
	return count, hasCount
}

func (r *rehearsal) withReplicas(ctx context.Context, workload *api.Object, count int64) (*api.Object, error) {
	var scaled unstructured.Unstructured
	if err := workload.Decode(&scaled.Object); err != nil {
		return nil, err
	}
	mapAt(scaled.Object, "spec")["replicas"] = count
	scaled.SetGeneration(scaled.GetGeneration() + 1)
	after, err := api.NewObject(r.target.Resource, api.Encode(scaled.Object))
	if err != nil {
		return nil, err
	}
	after, err = withOwners(r.target, workload, after, r.request)
	if err != nil {
		return nil, err
	}
	return r.withNextVersion(ctx, after)
}
