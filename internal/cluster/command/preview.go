package command

import (
	"context"
	"errors"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
)

// A Trier is a [Runner] that needs other rights than that to exec.
type Trier interface {
	// Try checks what it can of a call that has been resolved, and changes nothing. detail is for the preview's list.
	Try(ctx context.Context) (detail string, _ error)
}

// Withhold has a preview list an effect in a pod. The target stays as the script has named it, since by then a real run
// may find another pod. find looks up the pod that it means now, and check tries the effect there.
func Withhold(
	ctx context.Context, action *effect.Effect,
	find func(context.Context) (api.Location, error), check func(context.Context, api.Location) (detail string, _ error),
) error {
	action.Try = func(ctx context.Context) (trial preview.Trial, _ error) {
		trial.State = preview.NotRun
		pod, err := find(ctx)
		if preview.Of(ctx).HasChanged() && mayFollowAChange(action.Target, err) {
			trial.Reason = "its pod was not checked, as that may come with an earlier change: " + err.Error()
			pod, err = api.Location{Resource: kinds.Pods, Namespace: action.Target.Namespace}, nil
			if action.Target.Kind == kinds.Pods.Kind {
				pod.Name = action.Target.Name
			}
		}
		if err == nil {
			trial.Detail, err = check(ctx, pod)
		}
		return trial, err
	}
	return effect.Do(ctx, action, nil)
}

// mayFollowAChange reports whether the lookup of a pod may have failed only because the cluster is unchanged. A node is
// the target of the commands in a debug session whose pod has not been made.
func mayFollowAChange(target effect.Target, err error) bool {
	return fault.Is(err, fault.NotFound, fault.Failed) || errors.Is(err, lookup.ErrNoPods) ||
		errors.Is(err, lookup.ErrNotRunning) || fault.Is(err, fault.Invalid) && target.Kind == kinds.Nodes.Kind
}

// withhold is [Withhold] for a command.
func withhold(ctx context.Context, c *api.Client, call *Call, runner Runner) error {
	call.Action.Target.Container = call.Request.Container
	var isResolved bool
	find := func(ctx context.Context) (_ api.Location, err error) {
		call.Container, err = runner.Resolve(ctx)
		isResolved = err == nil
		return call.Container.PodLocation(), err
	}
	return Withhold(ctx, &call.Action, find, func(ctx context.Context, pod api.Location) (string, error) {
		switch trier, hasOwnWay := runner.(Trier); {
		case !hasOwnWay:
			return "", c.RequireUpgrade(ctx, pod, "exec")
		case isResolved:
			return trier.Try(ctx)
		}
		return "", nil
	})
}

// withholdIn is [Withhold] for an effect that takes an exec in the container which a request names.
func (c *Client) withholdIn(ctx context.Context, action *effect.Effect, request *Request) error {
	action.Target.Container = request.Container
	find := func(ctx context.Context) (api.Location, error) {
		in, err := request.findContainer(ctx, c.api)
		return in.PodLocation(), err
	}
	return Withhold(ctx, action, find, func(ctx context.Context, pod api.Location) (string, error) {
		return "", c.api.RequireUpgrade(ctx, pod, "exec")
	})
}
