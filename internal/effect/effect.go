// Package effect is the gate that every effect passes. An effect is whatever reaches beyond a script: a write, a
// command, a debug container, a forward, a local program, a file or an HTTP request.
//
// Whoever has one describes it as an [Effect], and hands the work to [Do]. That applies, in this order, the guard
// rails, the host's hooks, the run's lock, the audit log, the note of a change and kstar's own observers. No change can
// be sent to a cluster in any other way: see [Policy.PermitChange]. In a preview, a change is listed in the place of
// all but the guard rails and the lock.
package effect

import (
	"context"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// A Reach says what an effect touches, and so which rules hold for it.
type Reach int

const (
	// Cluster is a command, a write or a forward. Only these are in the audit log.
	Cluster Reach = iota
	// Outside is a local program or an HTTP request. It is real even if the cluster is simulated.
	Outside
	// File is a file of this machine. A read-only run may write one, and to write it again does no harm, so it never
	// turns "unavailable" into "lost".
	File
)

// An Effect describes one effect, which may take many requests.
type Effect struct {
	// Name is the action, such as "exec" or "patch".
	Name  string
	Reach Reach
	// Policy is that of the client through which it goes, or nil.
	Policy *Policy
	// ReadOnly is whether it changes nothing, or its caller says so.
	ReadOnly bool
	// Unlogged keeps it out of the audit log: it is a dry run, or a part of a command that is there already.
	Unlogged bool
	// OnLock is whether it takes or gives up a lock. That is no change of the script's.
	OnLock bool
	// What names it in a refusal, if Name will not do. Remedy is how its caller can say that it is read-only.
	What, Remedy string

	// These go to the audit log and the hooks. The work may complete them.
	Target            Target
	Command           []string
	RunID, Path, Port string
	Host              string // of an HTTP request
	ExitCode          *int
	Joined            bool // a start has found its run under way, or a lock an earlier attempt's record

	// MayHaveRun is set by the work of a command or a request that may have been carried out. An error that would mean a
	// refusal, as of a file for its output, then proves nothing.
	MayHaveRun bool

	// Identify is set if the work reaches whichever object has the target's name. It looks up that object's UID, or
	// returns "". That takes a request, so it is called only for the audit log or a hook.
	Identify func(context.Context) (uid string)
	// Diff, if set, returns what a write would change.
	Diff func(context.Context) (string, error)
	// Try, if set, is what a preview calls in the place of the work. It changes nothing, and its error is the one that a
	// real run would get. Unless its state is [preview.NotRun], it has given the caller an answer to go on with.
	Try func(context.Context) (preview.Trial, error)
	// WithoutFile is set for a file that a command fills or reads. It calls that command, and leaves the file alone.
	WithoutFile func(context.Context) error
	// LeavesTrace keeps a preview from doing it even though it is ReadOnly.
	LeavesTrace bool
	// CopyOf names the pod of which the target is a copy, if it is one.
	CopyOf string
	// Detail is for an observer that knows its type.
	Detail any
}

// A Target is the object of an effect or a request.
type Target struct {
	APIVersion  string `json:"apiVersion,omitempty"`
	Kind        string `json:"kind"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	UID         string `json:"uid,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Container   string `json:"container,omitempty"`

	// Resource is the kind's plural. It is empty until discovery has told whether that is Namespaced.
	Resource   string `json:"-"`
	Namespaced bool   `json:"-"`
}

// The names of the effects that open a port forward, and that run a program of this machine.
const (
	Forward      = "forward"
	LocalProgram = "local.exec"
)

// The names of the effects on a file of this machine.
const (
	ReadFile   = "fs.read"
	WriteFile  = "fs.write"
	MakeFolder = "fs.mkdir"
	RemoveFile = "fs.remove"
)

// OnFile returns one of those.
func OnFile(name, path string) *Effect {
	return &Effect{Name: name, Reach: File, Path: path, ReadOnly: name == ReadFile}
}

// Do takes an effect through the gate. It calls work at most once, and if it has, returns the error of that.
func Do(ctx context.Context, e *Effect, work func(context.Context) error) error {
	if err := LogRefusal(ctx, e, e.judge(ctx)); err != nil {
		return err
	}
	gate := attachedTo(ctx)
	if IsWithheld(ctx, e) {
		return gate.withhold(ctx, e)
	}
	observed := func(ctx context.Context) (err error) {
		if len(gate.hooks) > 0 {
			if err := e.confirm(ctx); err != nil {
				return err
			}
		}
		if !e.ReadOnly && e.Reach != File && !e.OnLock {
			end := run.From(ctx).BeginChange()
			defer func() { end(e.MayHaveHappened(err)) }()
		}
		return gate.observe(ctx, e, work)
	}
	if e.Identify != nil && e.Target.UID == "" && (e.audit() != nil || len(gate.hooks) > 0) {
		e.Target.UID = e.Identify(ctx)
	}
	audited := func(ctx context.Context) error { return e.audited(ctx, observed) }
	return gate.askHooks(ctx, e, func(ctx context.Context) error { return gate.askLocks(ctx, e, audited) })
}

// MayHaveHappened reports whether an effect that has ended with err may have changed something.
func (e *Effect) MayHaveHappened(err error) bool {
	return e.MayHaveRun ||
		!fault.Is(err, fault.Unavailable, fault.NotFound, fault.Conflict, fault.Invalid, fault.Forbidden, fault.Denied)
}

// Permit asks the guard rails, and logs their refusal. Work that reads something before it can call [Do] asks with what
// it knows so far, so that no request is made for what is refused. Such a read would also fail in an outage that the
// change itself is to wait out, so for a change in a cluster Permit waits while the run's lock is in doubt.
func Permit(ctx context.Context, e *Effect) error {
	if err := LogRefusal(ctx, e, e.judge(ctx)); err != nil || e.Reach != Cluster {
		return err
	}
	return confirmLocks(ctx, e)
}

// IsWatched reports whether the audit log, a hook or a preview must learn of an effect before its first request.
func IsWatched(ctx context.Context, policy *Policy) bool {
	return policy.Audit != nil || len(attachedTo(ctx).hooks) > 0 || preview.Of(ctx) != nil
}
