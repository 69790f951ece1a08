package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wait"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// AllContainers is the container that makes [Follow] cover all of each pod's.
const AllContainers = "*"

// FollowOptions say which logs to follow. Package core documents them.
type FollowOptions struct {
	Range
	Target    lookup.Target
	Selection api.Selection
	Container string
	Timeout   time.Duration
	MustStart bool

	MaxStreams int
	KeepGoing  bool
}

// A Following delivers lines in the form L that its caller has chosen.
type Following[L any] struct {
	// Lines is closed at the end. Err and TimedOut then say why.
	Lines    <-chan L
	Err      error
	TimedOut bool

	stop   context.CancelCauseFunc
	closed atomic.Bool
	*gaps
}

// Follow follows logs until ctx ends, the Following is closed, or no more is to come of its one pod or Job.
func Follow[L any](
	ctx context.Context, c *api.Client, options FollowOptions, convert func(Line) L,
) (*Following[L], error) {
	g := &group{client: c, options: options, followers: map[source]*follower{}, delays: delays{}, starts: starts{}}
	if err := cmp.Or(options.validate(), g.selectPods(ctx)); err != nil {
		return nil, err
	}
	if options.MaxStreams > 0 {
		g.streams = make(chan struct{}, options.MaxStreams)
	}
	if options.Timeout != 0 {
		g.deadline = time.Now().Add(options.Timeout)
	}
	ctx, g.stop = context.WithCancelCause(ctx)
	pods, err := watch.Open(ctx, c, kinds.Pods, watch.Options{Selection: g.selection, Deadline: g.deadline})
	if err != nil {
		g.stop(nil)
		return nil, err
	}
	lines := make(chan L)
	g.send = func(line Line) error {
		if line.Time.Before(options.SinceTime) {
			return nil
		}
		select {
		case lines <- convert(line):
			return nil
		case <-ctx.Done():
			return fault.Interrupted(ctx, "following logs")
		}
	}
	f := &Following[L]{Lines: lines, stop: g.stop, gaps: &g.gaps}
	go func() {
		defer close(lines)
		defer g.workers.Wait()
		defer g.stop(nil)
		defer pods.Close()
		err := g.run(ctx, pods)
		if isAGap := options.KeepGoing && failureOf(ctx) != nil; !isAGap && !f.closed.Load() {
			f.Err = err
		}
		f.TimedOut = g.timedOut
	}()
	return f, nil
}

// Close ends the following, and waits for its goroutines. It may be called again.
func (f *Following[L]) Close() {
	f.closed.Store(true)
	f.stop(nil)
	for range f.Lines { // until it is closed
	}
}

// A group watches the selected pods, and keeps a follower on each of their containers.
type group struct {
	client    *api.Client
	options   FollowOptions
	selection api.Selection
	job       *api.Object // if the pods are a Job's
	uid       types.UID   // if the target is one pod, and no other of its name
	gaps      gaps
	delays    delays
	starts    starts
	streams   chan struct{} // has an item for each running container that is followed; nil if there is no limit
	deadline  time.Time
	send      func(Line) error
	stop      context.CancelCauseFunc
	workers   sync.WaitGroup
	timedOut  bool

	mu        sync.Mutex
	followers map[source]*follower
}

// A followerFailure is the cause with which a follower ends its group's context.
type followerFailure struct{ error }

// failureOf returns the error with which a follower has ended ctx, or nil.
func failureOf(ctx context.Context) error {
	failure, _ := errors.AsType[followerFailure](context.Cause(ctx))
	return failure.error
}

func (g *group) selectPods(ctx context.Context) (err error) {
	target := g.options.Target
	if target.Name == "" {
		g.selection = g.options.Selection
		return nil
	}
	if kind, _ := target.Workload(); kind.Is(kinds.Jobs) {
		g.job, err = g.client.GetIn(ctx, kind, target.Ref())
		if err == nil {
			g.selection, err = api.PodsOf(g.job)
		}
		return err
	}
	pod, err := lookup.PodByUID(ctx, g.client, target)
	if err != nil {
		return err
	}
	g.selection = api.Selection{Namespace: pod.Namespace, Name: pod.Name}
	if target.UID != "" {
		g.uid = pod.UID
	}
	if g.options.Container != AllContainers {
		_, err = lookup.Container(pod, g.options.Container)
	}
	return err
}

func (g *group) run(ctx context.Context, pods *watch.Watch[watch.Event]) error {
	jobEnded := make(chan error, 1)
	var last []*corev1.Pod // of a Job that has ended, as the watch may be behind
	awaiting, stopAwaiting := context.WithCancel(ctx)
	defer stopAwaiting()
	var job batchv1.Job
	if g.job != nil {
		if err := g.job.Decode(&job); err != nil {
			return err
		}
		g.workers.Go(func() {
			var err error
			last, err = g.awaitJob(awaiting)
			jobEnded <- err
		})
	}
	onePod := g.selection.Name
	if onePod != "" && pods.Initial == 0 {
		return fault.New(fault.NotFound, "pod %s has just been deleted", onePod)
	}
	work := &jobWork{spec: job.Spec, container: g.options.Container, pods: map[types.UID]*corev1.Pod{}}
	for {
		select {
		case event, open := <-pods.Events:
			if !open {
				g.timedOut = pods.TimedOut
				return cmp.Or(failureOf(ctx), pods.Err)
			}
			if g.uid != "" && event.Pod.UID != g.uid {
				return fault.New(fault.NotFound, "pod %s is gone, and another has taken its name", onePod)
			}
			g.update(ctx, event)
			if onePod != "" && (event.Type == watch.Deleted || status.HasFinished(event.Pod)) {
				defer g.warnIfWorkload(ctx, onePod)
				return g.drain(ctx)
			}
			if g.isContainerDone(event, work) && !event.Midway {
				stopAwaiting()
				return g.drain(ctx)
			}
		case err := <-jobEnded:
			if err != nil {
				return cmp.Or(failureOf(ctx), err)
			}
			for _, pod := range last {
				g.update(ctx, watch.Event{Type: watch.Modified, Pod: pod})
			}
			return g.drain(ctx)
		}
	}
}

// isContainerDone reports whether the one container that is followed will write no more, though its pod or Job goes on.
func (g *group) isContainerDone(event watch.Event, work *jobWork) bool {
	switch {
	case g.options.Container == AllContainers:
		return false
	case g.job != nil:
		return work.isDone(event)
	}
	_, isOutlived := outlived(event.Pod, g.options.Container)
	return isOutlived && g.selection.Name != ""
}

// awaitJob returns the Job's pods once it has ended. The following has begun, so this too outlasts an outage.
func (g *group) awaitJob(ctx context.Context) (pods []*corev1.Pod, err error) {
	err = g.client.NewRetrier("the watch of job "+g.job.Name).Do(ctx, func() (done bool, err error) {
		if err := wait.Job(ctx, g.client, g.job); err != nil {
			return false, err
		}
		pods, err = api.SelectAs(ctx, g.client, kinds.Pods, g.selection, (*api.Object).Pod)
		return err == nil, err
	})
	return pods, err
}

// warnIfWorkload explains an end that a caller who named a workload may not expect, as after a rollout.
func (g *group) warnIfWorkload(ctx context.Context, pod string) {
	if _, isWorkload := g.options.Target.Workload(); isWorkload {
		g.client.Warn(ctx, "%s meant its pod %s, which has ended; to follow all of its pods, new ones too, %s",
			g.options.Target.Name, pod, caller.Words{
				Go: "set Selection", Script: fmt.Sprintf("pass selector=k8s.get(%q)", g.options.Target.Name),
				CommandLine: "pass --all-pods",
			}.For(ctx))
	}
}

// update tells the followers of a pod how it is, and starts those that are due.
func (g *group) update(ctx context.Context, event watch.Event) {
	pod, containers := event.Pod, status.Containers(event.Pod)
	if g.options.Container != AllContainers {
		wanted, err := lookup.Container(pod, g.options.Container)
		if err != nil {
			if event.Type == watch.Added {
				g.client.Warn(ctx, "a pod is left out: %v", err)
			}
			return
		}
		containers = []status.Container{wanted}
	}
	g.delays.explain(ctx, g.client, event, containers)
	g.starts.note(event, containers)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, container := range containers {
		from := source{client: g.client, namespace: pod.Namespace, pod: pod.Name, container: container.Name}
		f := g.followers[from]
		if f == nil || f.retired && f.uid != pod.UID {
			if event.Type == watch.Deleted && (container.HasRun() || event.Resynced) { // it may have run unseen
				g.gaps.note(ctx, from, time.Time{})
			}
			if event.Left() || !container.HasRun() {
				continue
			}
			f = g.newFollower(from, container, event.Initial)
			g.followers[from] = f
		}
		f.uid = pod.UID
		f.tell(state{
			running: container.State == status.Running && !event.Left(), restarts: container.Restarts,
			last: event.Left(), unselected: event.Type == watch.Unmatched,
		})
		if f.retired && !event.Left() {
			f.retired = false
			g.workers.Go(func() { f.run(ctx) })
		}
	}
}

// takeStream waits for one of the limited streams. It reports false if the container's state changes first, or ctx
// ends.
func (g *group) takeStream(ctx context.Context, of source, changed <-chan struct{}) bool {
	select {
	case g.streams <- struct{}{}:
		return true
	default:
	}
	g.client.Warn(ctx, "the log of %s waits until another has ended, as %s allows only %d at once", of,
		caller.Words{Go: "MaxStreams", CommandLine: "--max-log-requests"}.For(ctx), cap(g.streams))
	select {
	case g.streams <- struct{}{}:
		return true
	case <-changed:
	case <-ctx.Done():
	}
	return false
}

// drain has each follower read its log to its present end, before the deadline.
func (g *group) drain(ctx context.Context) error {
	g.mu.Lock()
	for _, f := range g.followers {
		f.tell(state{restarts: f.state.restarts, last: true, unselected: f.state.unselected})
	}
	g.mu.Unlock()
	if !g.deadline.IsZero() {
		timer := time.AfterFunc(time.Until(g.deadline), func() { g.stop(errEnough) })
		defer timer.Stop()
	}
	g.workers.Wait()
	g.timedOut = errors.Is(context.Cause(ctx), errEnough)
	if ctx.Err() != nil && !g.timedOut {
		return cmp.Or(failureOf(ctx), error(fault.Interrupted(ctx, "following logs")))
	}
	if !g.options.MustStart || g.timedOut {
		return nil
	}
	err := g.starts.check(g.options.Target.Name)
	if g.options.KeepGoing && errors.Is(err, errNotStarted) {
		g.client.Warn(ctx, "%v", err)
		return nil
	}
	return err
}
