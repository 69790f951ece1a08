package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// AllContainers is the container that makes [Client.Follow] cover all of each pod's.
const AllContainers = "*"

// FollowOptions say which logs to follow. The range applies to the pods that are there at the start.
type FollowOptions struct {
	LogRange
	// Target is one pod, or a Job, which means all of its pods until it ends. Without a Name, Selection counts.
	Target    Target
	Selection Selection
	// Container may be [AllContainers]. It defaults to the one that kubectl would pick.
	Container string
	// Timeout, if not zero, ends the following. That is no error.
	Timeout time.Duration
}

// A LogLine is one line of a container's log, without its line end.
type LogLine struct {
	Namespace, Pod, Container string
	Time                      time.Time
	Text                      string
}

// A Following delivers each line of some logs once, across cuts, restarts and new pods. Those of one
// container are in order. Where the node can no longer supply some, the client's log has a warning.
type Following struct {
	client   *Client
	options  FollowOptions
	began    time.Time
	lines    chan LogLine
	stop     context.CancelCauseFunc
	workers  sync.WaitGroup
	err      error // set before lines is closed
	timedOut bool  // likewise
	closed   atomic.Bool

	mu        sync.Mutex
	followers map[place]*follower
}

// Follow follows logs until ctx ends, the Following is closed, or its one pod or Job has finished.
func (c *Client) Follow(ctx context.Context, options FollowOptions) (*Following, error) {
	if _, err := options.cursor(logSource{}); err != nil {
		return nil, err
	}
	selection, job, err := c.podsToFollow(ctx, options)
	if err != nil {
		return nil, err
	}
	f := &Following{client: c, options: options, began: time.Now(), lines: make(chan LogLine), followers: map[place]*follower{}}
	ctx, f.stop = context.WithCancelCause(ctx)
	watch, err := c.watch(ctx, WatchOptions{Selection: selection, Timeout: options.Timeout}, func(context.Context) (resource, error) { return pods, nil })
	if err != nil {
		f.stop(nil)
		return nil, err
	}
	go func() {
		defer close(f.lines)
		defer f.workers.Wait()
		defer f.stop(nil)
		defer watch.Close()
		if err := f.run(ctx, watch, selection, job); !f.closed.Load() {
			f.err = err
		}
	}()
	return f, nil
}

func (c *Client) podsToFollow(ctx context.Context, options FollowOptions) (selection Selection, job *Object, err error) {
	if options.Target.Name == "" {
		return options.Selection, nil, nil
	}
	kind, name := splitTarget(options.Target.Name)
	if res, _ := findResource(workloads, kind); res.kind == "Job" {
		if job, err = c.Get(ctx, Ref{Kind: res.Resource, Namespace: options.Target.Namespace, Name: name}); err != nil {
			return selection, nil, err
		}
		labels, err := podSelector(job)
		return Selection{Namespace: job.Namespace, Labels: labels, Owner: job}, job, err
	}
	pod, err := c.findPodByName(ctx, options.Target)
	if err == nil && options.Container != AllContainers {
		_, err = pickContainer(pod, options.Container)
	}
	if err != nil {
		return selection, nil, err
	}
	return Selection{Namespace: pod.Namespace, Name: pod.Name}, nil, nil
}

func (f *Following) run(ctx context.Context, watch *Watch, selection Selection, job *Object) error {
	jobEnded := make(chan error, 1)
	if job != nil {
		f.workers.Go(func() { jobEnded <- f.client.awaitJob(ctx, job) })
	}
	if selection.Name != "" && watch.initial == 0 {
		return errorf(KindNotFound, "pod %s has just been deleted", selection.Name)
	}
	for {
		select {
		case event, open := <-watch.Events():
			if !open {
				f.timedOut = watch.TimedOut()
				return cmp.Or(failureOf(ctx), watch.Err())
			}
			if f.update(ctx, event); selection.Name != "" && (event.Type == Deleted || event.Status.hasFinished()) {
				defer f.warnIfWorkload(ctx, selection.Name)
				return f.drain(ctx)
			}
		case err := <-jobEnded:
			var last []*Status
			if err == nil { // the watch may be behind
				last, err = f.client.ListPods(ctx, selection)
			}
			if err != nil {
				return cmp.Or(failureOf(ctx), err)
			}
			for _, status := range last {
				f.update(ctx, Event{Type: Modified, Status: status})
			}
			return f.drain(ctx)
		}
	}
}

// warnIfWorkload explains an end that a caller who named a workload may not expect, as after a rollout.
func (f *Following) warnIfWorkload(ctx context.Context, pod string) {
	if kind, _ := splitTarget(f.options.Target.Name); !pods.is(kind) {
		f.client.options.Logger.WarnContext(ctx, fmt.Sprintf(
			"%[1]s meant its pod %[2]s, which has ended; to follow all of its pods, new ones too, pass selector=k8s.get(%[1]q)", f.options.Target.Name, pod))
	}
}

// failureOf returns the error with which a follower has ended ctx, or nil.
func failureOf(ctx context.Context) error {
	if failure, ok := context.Cause(ctx).(*Error); ok { //nolint:errorlint // it is given as it is
		return failure
	}
	return nil
}

func (c *Client) awaitJob(ctx context.Context, job *Object) error {
	_, err := c.Wait(ctx, Ref{Kind: "jobs.batch", Namespace: job.Namespace, Name: job.Name, UID: job.UID}, Until[*Object]{Func: func(o *Object) (bool, error) {
		return isFinishedJob(o), nil
	}})
	return err
}

// update tells the followers of a pod how it is, and starts those that are due.
func (f *Following) update(ctx context.Context, event Event) {
	status, gone := event.Status, event.Type == Deleted || event.Type == Unmatched
	pod, err := decodePod(status.Object)
	if err != nil {
		return // it has been decoded for its status
	}
	containers := status.Containers
	if f.options.Container != AllContainers {
		wanted, err := pickContainer(pod, f.options.Container)
		if containers = []Container{wanted}; err != nil {
			if event.Type == Added {
				f.client.options.Logger.WarnContext(ctx, fmt.Sprintf("a pod is left out: %v", err))
			}
			return
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, container := range containers {
		at := place{pod.Namespace, pod.Name, container.Name}
		r := f.followers[at]
		if r == nil || r.retired && r.uid != pod.UID {
			if gone || !container.hasRun() {
				continue
			}
			r = f.newFollower(at, container, event.Initial)
			f.followers[at] = r
		}
		r.uid = pod.UID
		r.tell(standing{running: container.State == StateRunning && !gone, restarts: container.Restarts, last: gone, left: event.Type == Unmatched})
		if r.retired && !gone {
			r.retired = false
			f.workers.Go(func() { r.run(ctx) })
		}
	}
}

// drain has each follower read its log to its present end, within the Timeout.
func (f *Following) drain(ctx context.Context) error {
	f.mu.Lock()
	for _, r := range f.followers {
		r.tell(standing{restarts: r.standing.restarts, last: true, left: r.standing.left})
	}
	f.mu.Unlock()
	if f.options.Timeout != 0 {
		timer := time.AfterFunc(f.options.Timeout-time.Since(f.began), func() { f.stop(errEnough) })
		defer timer.Stop()
	}
	f.workers.Wait()
	if f.timedOut = errors.Is(context.Cause(ctx), errEnough); ctx.Err() != nil && !f.timedOut {
		return cmp.Or(failureOf(ctx), error(interrupted(ctx, "following logs")))
	}
	return nil
}

// Lines returns the channel of lines. When it is closed, [Following.Err] says why.
func (f *Following) Lines() <-chan LogLine { return f.lines }

// Err returns, once Lines is closed, what went wrong, or nil.
func (f *Following) Err() error { return f.err }

// TimedOut reports, once Lines is closed, whether it ended by its Timeout.
func (f *Following) TimedOut() bool { return f.timedOut }

// Close ends it, and waits for its goroutines. It may be called again.
func (f *Following) Close() {
	f.closed.Store(true)
	f.stop(nil)
	for range f.lines { // until it is closed
	}
}
