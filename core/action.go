package core

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
)

// An Action is one effect as a hook sees it: a command, a write or a forward, or a local program, file or HTTP request.
// Its fields are those of a line of the [Audit], and like that it shows no secret. One that does not apply is empty.
type Action struct {
	// Name is the audit log's action, such as "exec" or "apply". What that leaves out is "poll", "stream.write",
	// "local.exec", "fs.read", "fs.write", "fs.mkdir", "fs.remove", or "http." and a method in lower case.
	// Later releases may add more.
	Name string
	// Changes is false for what only reads, and for what its caller has said to be read-only.
	Changes bool
	// Deferred is whether it is part of a script's deferred call, or of kstar's own cleaning up, such as the deletion
	// of a pod that was made for debugging. After a cancellation, such cleaning up must be done within a few seconds.
	Deferred bool
	// File and Line are the script's.
	File string
	Line int
	// Context and User are those of the client's [Options]. Server is the API server, or an HTTP request's host.
	Context, Server, User string
	// Target is the object. Its Kind is such as "Pod", and it has a UID if it exists and may be read.
	Target                             Ref
	APIVersion, Subresource, Container string
	// Command is argv. Path is a file, or for "proxy" the server's path. RunID names a [Process].
	Command           []string
	Path, Port, RunID string
	// Invocation is the same for all actions of one run. Fields are those of [WithAuditFields].
	Invocation string
	Fields     map[string]string

	diff func(context.Context) (string, error)
}

// Diff returns what a write is going to change, as [Client.Diff] does, or "" if the action writes no object.
// It takes a dry run, so call it before the action is done. Its error is often the one that the action would have.
// For a debug container it shows the container or the pod that kstar is going to add.
func (a Action) Diff(ctx context.Context) (string, error) {
	if a.diff == nil {
		return "", nil
	}
	diff, err := a.diff(ctx)
	return diff, public(err)
}

// WithActionHook returns a context in which hook stands around each action that the guard rails allow, in scripts and
// in this package. Reads of a cluster and dry runs are no actions. Hooks nest, the first outermost.
//
// The action happens when hook calls do, at most once. Its outcome is then what do has returned, whatever hook returns.
// If hook returns without that call, this action alone fails with [KindDenied], and the error wraps hook's. A panic
// counts as such an error. The message of do's error shows no secret. do ignores a context that does not come from
// the one that hook was given.
//
// The time that hook takes counts against the call's timeout. A command, a forward or a write does not go to an
// object that has meanwhile replaced the action's Target, as far as kstar can read that.
//
// hook is called from many goroutines at once. For a stream, do returns only when that has ended, and the action on a
// file stands around that of the command which fills it. So hold no lock during do. The calls that hook makes with
// its own context do not come back to it.
func WithActionHook(
	ctx context.Context, hook func(ctx context.Context, action Action, do func(context.Context) error) error,
) context.Context {
	return effect.WithHook(ctx, func(ctx context.Context, e *effect.Effect, do func(context.Context) error) error {
		return hook(ctx, newAction(ctx, e), func(ctx context.Context) error { return public(do(ctx)) })
	})
}

func newAction(ctx context.Context, e *effect.Effect) Action {
	d := e.Describe(ctx)
	return Action{
		Name: d.Action, Changes: !e.ReadOnly, Deferred: d.Script.Deferred || run.From(ctx).IsCleanup,
		File: d.Script.File, Line: d.Script.Line, Context: d.Context, Server: d.Server, User: d.User,
		Target: Ref{
			Kind: d.Target.Kind, Namespace: d.Target.Namespace, Name: d.Target.Name, UID: types.UID(d.Target.UID),
		},
		APIVersion: d.Target.APIVersion, Subresource: d.Target.Subresource, Container: d.Target.Container,
		Command: d.Command, Path: d.Path, Port: d.Port, RunID: d.Run, Invocation: d.Invocation, Fields: maps.Clone(d.Fields),
		// It must hide the run's secrets, whatever context it is given.
		diff: func(given context.Context) (string, error) { return e.RedactedDiff(run.Carry(given, ctx)) },
	}
}
