package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kstar-run/kstar/internal/fault"
)

// A debugRun sees one debug container through from its start to its end.
type debugRun struct {
	client *Client
	pod    *corev1.Pod
	name   string
	detach bool

	podWatch   *Watch
	eventWatch *Watch // nil without the right to watch events
	log        logReader
}

// prepare sets up what observes the container. It comes before the write, so that a missing right
// does not leave a container running with no one to see its end.
func (r *debugRun) prepare(ctx context.Context) (err error) {
	r.log.logSource = logSource{r.client, place{r.pod.Namespace, r.pod.Name, r.name}}
	if !r.detach {
		// There is no such container yet, so at best this is a 400.
		if _, err := r.log.read(ctx, false); isKind(err, KindForbidden) {
			return err
		}
	}
	if r.podWatch, err = r.client.watchResource(ctx, pods, Selection{Namespace: r.pod.Namespace, Name: r.pod.Name}); err != nil {
		return err
	}
	// A failure to start takes over ten seconds to reach the pod's status, and one to become an event.
	r.eventWatch, err = r.client.watchResource(ctx, events, Selection{
		Namespace: r.pod.Namespace,
		Fields: fields.Set{
			"involvedObject.uid":       string(r.pod.UID),
			"involvedObject.fieldPath": "spec.ephemeralContainers{" + r.name + "}",
		}.String(),
	})
	if isKind(err, KindForbidden) {
		return nil
	}
	return err
}

func (r *debugRun) close() {
	for _, watch := range []*Watch{r.podWatch, r.eventWatch} {
		if watch != nil {
			watch.Close()
		}
	}
}

// await returns the container's exit code, or -1 if it is unknown, and collects its log.
func (r *debugRun) await(ctx context.Context) (int, error) {
	state, err := r.until(ctx, func(c Container) bool { return c.State != StateWaiting })
	if err != nil {
		return -1, err
	}
	var logErr error
	if state.State == StateRunning {
		if r.detach {
			return -1, nil
		}
		if state, logErr = r.followUntilEnd(ctx); state.State != StateTerminated {
			return -1, logErr
		}
	}
	switch state.Reason {
	case "StartError", "ContainerCannotRun":
		return -1, r.cannotStart(state.message, false)
	case "ContainerStatusUnknown", "Unknown": // the kubelet makes these codes up
		return -1, errorf(KindLost, "the outcome of %s is unknown: the node has lost track of it", r)
	}
	if state.ExitCode == unknownCode {
		return -1, errorf(KindLost, "the outcome of %s is unknown: it has ended, and the container runtime does not know its exit code", r)
	}
	if r.detach && state.ExitCode == 0 {
		return -1, nil
	}
	if logErr == nil {
		logErr = r.log.finish(ctx)
	}
	if logErr == nil {
		return state.ExitCode, nil
	}
	kind := KindLost
	if ctx.Err() != nil || isKind(logErr, KindLimit) {
		kind = cmp.Or(fault.KindOf(logErr), kind)
	}
	return state.ExitCode, errorf(kind, "%s exited with code %d, but its log may not be whole: %w", r, state.ExitCode, logErr).
		withHint("%s", fault.HintOf(logErr))
}

// followUntilEnd reads the log as it grows, and returns the state in which the container ended.
// An error beside such a state is the log's.
func (r *debugRun) followUntilEnd(ctx context.Context) (Container, error) {
	running, stop := context.WithCancel(ctx)
	logErr := make(chan error, 1)
	go func() {
		defer stop()
		logErr <- r.log.follow(running)
	}()
	state, err := r.until(running, func(c Container) bool { return c.State == StateTerminated })
	stop()
	failure, logFailed := errors.AsType[*Error](<-logErr)
	switch {
	case logFailed && err == nil:
		return state, failure
	case logFailed:
		return Container{}, errorf(failure.kind, "%s may still be running: %w", r, failure)
	case err != nil:
		return Container{}, err
	}
	return state, nil
}

// neverStarts are the reasons for waiting from which a container does not recover by itself.
var neverStarts = []string{"InvalidImageName", "ErrImageNeverPull"}

// until returns the first state of the container that satisfies done.
func (r *debugRun) until(ctx context.Context, done func(Container) bool) (Container, error) {
	var warnings <-chan Event
	if r.eventWatch != nil {
		warnings = r.eventWatch.Events()
	}
	for {
		select {
		case <-ctx.Done():
			return Container{}, interrupted(ctx, "waiting for %s, which may still run", r)

		case change, open := <-warnings:
			var event corev1.Event
			if !open {
				warnings = nil // the pod's status tells the same, later
			} else if change.Object.Decode(&event) == nil && slices.Contains([]string{"Failed", "InspectFailed", "ErrImageNeverPull"}, event.Reason) {
				return Container{}, r.cannotStart(event.Message, true)
			}

		case change, open := <-r.podWatch.Events():
			if !open && ctx.Err() != nil {
				continue
			}
			if !open {
				return Container{}, errorf(KindLost, "the outcome of %s is unknown, and it may still run: %w", r, r.podWatch.Err())
			}
			if state, settled, err := r.judge(change, done); settled {
				return state, err
			}
		}
	}
}

// judge reports whether a change to the pod ends the wait, and if so how.
func (r *debugRun) judge(change Event, done func(Container) bool) (state Container, settled bool, err error) {
	state = Container{State: StateWaiting}
	if i := slices.IndexFunc(change.Status.Containers, func(c Container) bool { return c.Name == r.name }); i >= 0 {
		state = change.Status.Containers[i]
	}
	switch phase := change.Status.Phase; {
	case change.Object.UID == r.pod.UID && done(state):
		return state, true, nil
	case change.Object.UID != r.pod.UID || change.Type == Deleted:
		return state, true, errorf(KindLost, "the outcome of %s is unknown: the pod was deleted", r)
	case state.State == StateWaiting && !starting(state):
		return state, true, r.cannotStart(fmt.Sprintf("%s: %s", state.Reason, state.message), !slices.Contains(neverStarts, state.Reason))
	case phase == corev1.PodSucceeded || phase == corev1.PodFailed:
		return state, true, errorf(KindLost, "the outcome of %s is unknown: the pod finished first (%s)", r, phase)
	}
	return state, false, nil
}

func (r *debugRun) cannotStart(reason string, mayRetry bool) error {
	if mayRetry {
		return errorf(KindFailed, "%s cannot start%s; if the kubelet tries again, it may still run", r, detail(reason))
	}
	return errorf(KindFailed, "%s cannot start%s", r, detail(reason))
}
