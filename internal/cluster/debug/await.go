package debug

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/logs"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// checkAccess returns an error if the user could start the container, but not read its log or attach to it.
func (r *runner) checkAccess(ctx context.Context) error {
	var lines io.Writer = r.call.Stdout
	if r.options.Terminal != nil {
		lines = screenLines{lines}
	}
	r.log = logs.NewWhole(r.client, r.call.Container, lines)
	if r.options.Detach {
		return nil
	}
	if err := r.log.CheckAccess(ctx); err != nil || !r.attaches() {
		return err
	}
	return r.checkAttach(ctx)
}

// observe opens the watches.
func (r *runner) observe(ctx context.Context) (err error) {
	selection := api.Selection{Namespace: r.pod.Namespace, Name: r.pod.Name}
	r.pods, err = watch.Open(ctx, r.client, kinds.Pods, watch.Options{Selection: selection})
	if err != nil {
		return err
	}
	// A failure to start takes over ten seconds to reach the pod's status, and one to become an event.
	about := fields.Set{"involvedObject.uid": string(r.pod.UID)}
	if !r.ownsPod() {
		about["involvedObject.fieldPath"] = "spec.ephemeralContainers{" + r.name + "}"
	}
	selection = api.Selection{Namespace: r.pod.Namespace, Fields: about.String()}
	r.events, err = watch.Open(ctx, r.client, kinds.Events, watch.Options{Selection: selection})
	if fault.Is(err, fault.Forbidden) {
		return nil
	}
	return err
}

func (r *runner) stopObserving() {
	for _, w := range []*watch.Watch[watch.Event]{r.pods, r.events} {
		if w != nil {
			w.Close()
		}
	}
}

// await collects the container's log, and sets its exit code if that becomes known.
func (r *runner) await(ctx context.Context) error {
	state, err := r.until(ctx, func(c status.Container) bool { return c.State != status.Waiting })
	if err != nil || state.State == status.Running && r.options.Detach {
		return err
	}
	var logErr error
	if state.State == status.Running {
		untilEnd := r.followUntilEnd
		if r.attaches() {
			untilEnd = r.attachUntilEnd
		}
		state, logErr = untilEnd(ctx)
		if state.State != status.Terminated {
			return logErr
		}
	}
	switch {
	case state.Reason == "StartError" || state.Reason == "ContainerCannotRun":
		return r.cannotStart(state.Message, false)
	case state.Reason == "ContainerStatusUnknown" || state.Reason == "Unknown": // the kubelet makes their codes up
		return r.lost("the node has lost track of it")
	case state.ExitCode == status.UnknownCode:
		return r.lost("it has ended, and the container runtime does not know its exit code")
	case r.options.Detach && state.ExitCode == 0:
		return nil
	}
	r.call.ExitCode = state.ExitCode
	if logErr == nil && !r.logIsShown {
		logErr = r.log.Finish(ctx)
	}
	if logErr == nil {
		return nil
	}
	failure := fault.Wrap(logErr, "%s exited with code %d, but its log may not be whole: %w", r, state.ExitCode, logErr)
	if failure.Kind() == fault.Limit || ctx.Err() != nil && failure.Kind() != "" {
		return failure
	}
	return failure.WithKind(fault.Lost)
}

func (r *runner) awaitEnd(ctx context.Context) (status.Container, error) {
	return r.until(ctx, func(c status.Container) bool { return c.State == status.Terminated })
}

// followUntilEnd reads the log as it grows, and returns the state in which the container ended.
// An error beside such a state is the log's.
func (r *runner) followUntilEnd(ctx context.Context) (status.Container, error) {
	running, stop := context.WithCancel(ctx)
	followed := make(chan error, 1)
	go func() {
		defer stop()
		followed <- r.log.Follow(running)
	}()
	state, err := r.awaitEnd(running)
	stop()
	switch logErr := <-followed; {
	case err == nil:
		return state, logErr
	case logErr != nil:
		return status.Container{}, fault.New(fault.KindOf(logErr), "%s may still be running: %w", r, logErr)
	}
	return status.Container{}, err
}

var (
	// startFailures are the reasons of the Events that say that a container cannot start.
	startFailures = []string{"Failed", "InspectFailed", "ErrImageNeverPull"}
	// neverStarts are the reasons for waiting from which a container does not recover by itself.
	neverStarts = []string{"InvalidImageName", "ErrImageNeverPull"}
)

// until returns the first state of the container that satisfies done.
func (r *runner) until(ctx context.Context, done func(status.Container) bool) (status.Container, error) {
	var events <-chan watch.Event
	if r.events != nil {
		events = r.events.Events
	}
	for {
		select {
		case <-ctx.Done():
			return status.Container{}, fault.Interrupted(ctx, "waiting for %s, which may still run", r)
		case change, open := <-events:
			if !open {
				events = nil // the pod's status tells the same, later
			} else if err := r.checkEvent(ctx, change); err != nil {
				return status.Container{}, err
			}
		case change, open := <-r.pods.Events:
			if !open && ctx.Err() != nil {
				continue
			}
			if !open {
				return status.Container{}, r.cutOff(r.pods.Err)
			}
			state, _ := lookup.Container(change.Pod, r.name) // the watch may not have seen it yet
			state.State = cmp.Or(state.State, status.Waiting)
			if change.Pod.UID == r.pod.UID && done(state) {
				return state, nil
			}
			if err := r.checkAlive(change, state); err != nil {
				return state, err
			}
		}
	}
}

// checkEvent returns an error if an Event says that the container cannot start. It passes on the other failures
// about a pod of the runner's own, which may explain why that does not start.
func (r *runner) checkEvent(ctx context.Context, change watch.Event) error {
	var event corev1.Event
	if change.Object.Decode(&event) != nil {
		return nil //nolint:nilerr // the pod's status tells the same, later
	}
	if slices.Contains(startFailures, event.Reason) && strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+r.name+"}") {
		return r.cannotStart(status.Redact(event.Message), true)
	}
	if r.ownsPod() && strings.HasPrefix(event.Reason, "Failed") && change.Type == watch.Added {
		r.client.Warn(ctx, "pod %s: %s%s", r.pod.Name, event.Reason, termtext.Detail(status.Redact(event.Message)))
	}
	return nil
}

// checkAlive returns an error if a change to the pod means that the container will get no further.
func (r *runner) checkAlive(change watch.Event, state status.Container) error {
	switch {
	case change.Pod.UID != r.pod.UID || change.Type == watch.Deleted:
		return r.lost("the pod was deleted")
	case state.State == status.Waiting && !state.IsStarting():
		return r.cannotStart(state.Reason+": "+state.Message, !slices.Contains(neverStarts, state.Reason))
	case status.HasFinished(change.Pod) && r.ownsPod() && state.State == status.Waiting:
		return r.cannotStart(status.Problem(change.Pod), false)
	case status.HasFinished(change.Pod):
		return r.lost(fmt.Sprintf("the pod finished first (%s)", change.Pod.Status.Phase))
	}
	return nil
}

func (r *runner) lost(why string) error {
	return fault.New(fault.Lost, "the outcome of %s is unknown: %s", r, why)
}

func (r *runner) cannotStart(reason string, mayRetry bool) error {
	if mayRetry && !r.ownsPod() {
		return fault.New(fault.Failed, "%s cannot start%s; if the kubelet tries again, it may still run",
			r, termtext.Detail(reason))
	}
	return fault.New(fault.Failed, "%s cannot start%s", r, termtext.Detail(reason))
}
