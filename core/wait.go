package core

import (
	"context"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wait"
	"github.com/kstar-run/kstar/internal/cluster/watch"
)

// Gone is what to wait for until an object has been deleted.
const Gone = wait.Gone

// Until says what a wait is for. Exactly one of State and Func is required.
type Until[T any] struct {
	// State is [Gone], or another that the method names.
	State string
	// Func is called for each change, on the caller's goroutine. Its error ends the wait, and is returned as it is.
	Func func(T) (bool, error)
	// Once makes the wait look only once. What is not so by then is [KindTimeout].
	Once bool
}

// internal returns the same for events, of which convert gives what Func takes.
func (u Until[T]) internal(convert func(watch.Event) T) wait.Until {
	until := wait.Until{State: u.State, Once: u.Once}
	if u.Func != nil {
		until.Func = func(e watch.Event) (bool, error) { return u.Func(convert(e)) }
	}
	return until
}

func objectIn(e watch.Event) *Object { return newObject(e.Object) }

// Wait waits until an object, which need not exist yet, meets the condition, and returns it. After [Gone] that
// may be nil. Any other State is the type of a condition that is to be True, or TYPE=STATUS. It may
// be anything that kubectl wait takes for --for, a JSONPath too.
//
// A status that is older than the spec does not count. Nor do the conditions of an object that is being deleted,
// except those that tell of its end. What can no longer happen is [KindFailed], and a timeout says what was last seen.
func (c *Client) Wait(ctx context.Context, ref Ref, until Until[*Object]) (*Object, error) {
	event, err := wait.Object(ctx, c.kinds, api.Ref(ref), until.internal(objectIn))
	if err != nil {
		return nil, public(err)
	}
	return objectIn(event), nil
}

// WaitAll waits until an object of a kind is selected, and all that are meet the condition, as for [Client.Wait]. It
// returns them in order. Those that are being deleted count only for what tells of their end. For [Gone] it waits
// until none is selected.
func (c *Client) WaitAll(
	ctx context.Context, kind string, selection Selection, until Until[*Object],
) ([]*Object, error) {
	events, err := wait.Objects(ctx, c.kinds, kind, selection.internal(), until.internal(objectIn))
	return convertAll(events, objectIn), public(err)
}

// WaitKind waits until the cluster serves a kind, as it does once its definition is installed.
func (c *Client) WaitKind(ctx context.Context, kind string) error {
	return public(c.kinds.AwaitKind(ctx, kind))
}

// WaitPod waits for one pod as [Client.Wait] does. The States are "ready", "running", "succeeded", "finished",
// condition=TYPE and [Gone], after which the Status may be nil. A pod that is terminating counts only for Gone.
func (c *Client) WaitPod(ctx context.Context, target Target, until Until[*Status]) (*Status, error) {
	if err := wait.CheckPodState(until.State, until.Func != nil); err != nil {
		return nil, public(err)
	}
	l, err := lookup.Locate(ctx, c.api, lookup.Target(target))
	if err != nil {
		return nil, public(err)
	}
	version, err := c.version(ctx, l.Namespace)
	if err != nil {
		return nil, public(err)
	}
	event, err := wait.Pod(ctx, c.api, l, until.internal(version.statusIn), uint(version))
	if err != nil {
		return nil, public(err)
	}
	return version.statusIn(event), nil
}

// WaitPodsOptions describe a wait for several pods.
type WaitPodsOptions struct {
	Selection
	Until Until[*Status]
	// Count is how many must match at least. Zero means one. For [Gone] none may.
	Count int
}

// WaitPods waits until enough pods match and all of them meet the condition, and returns them in order.
func (c *Client) WaitPods(ctx context.Context, options WaitPodsOptions) ([]*Status, error) {
	if err := wait.CheckPodState(options.Until.State, options.Until.Func != nil); err != nil {
		return nil, public(err)
	}
	version, err := c.version(ctx, options.Namespace)
	if err != nil {
		return nil, public(err)
	}
	until := options.Until.internal(version.statusIn)
	events, err := wait.Pods(ctx, c.api, options.internal(), options.Count, until, uint(version))
	return convertAll(events, version.statusIn), public(err)
}
