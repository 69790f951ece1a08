package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// An Action is one command or change as the guard rails and the audit log see it. It may take many requests.
type Action struct {
	Name     string // such as "exec" or "patch"
	Target   Location
	ReadOnly bool // it changes nothing, or its caller says so
	Unlogged bool // it only asks about a command that is in the log already

	// These go to the audit log. The action may set them while it is performed.
	Subresource, Container string
	Command                []string
	RunID, Path, Port      string
	ExitCode               *int
	Joined                 bool // a start has found its run under way
}

// errGuardRail marks a refusal that comes from the client's own options.
var errGuardRail = errors.New("a guard rail has refused it")

type actionKey struct{}

func withinAction(ctx context.Context) context.Context {
	return context.WithValue(ctx, actionKey{}, true)
}

// Perform calls do if the client's options allow the action, between the action's two lines of the audit log.
// A command or a change can be sent only with the context that do is given.
func (c *Client) Perform(ctx context.Context, action *Action, do func(context.Context) error) (err error) {
	if err := cmp.Or(c.PermitAction(ctx, action.Name, action.ReadOnly),
		c.PermitWrite(action.Target.Resource, action.Target.Namespace)); err != nil {
		return c.NoteDenied(ctx, action, err)
	}
	if !action.ReadOnly {
		end := run.From(ctx).BeginChange()
		defer func() { end(err) }()
	}
	if c.options.Audit == nil || action.Unlogged {
		return do(withinAction(ctx))
	}
	return c.audited(ctx, action, func() error { return do(withinAction(ctx)) })
}

// permitRequest is asked about every request for an object, so that no operation can forget the guard rails.
func (c *Client) permitRequest(ctx context.Context, r Request) error {
	if (r.IsUpgrade() || r.writes()) && ctx.Value(actionKey{}) == nil {
		return fault.New(fault.Denied, "a bug in kstar: a change of %s has not passed the guard rails", r.Resource.Resource)
	}
	if r.Method != "" && r.Resource.Resource != kinds.AccessReviews.Resource {
		return c.PermitWrite(r.Resource, r.Namespace)
	}
	return c.PermitRead(r.Resource, r.Namespace)
}

// PermitAction refuses what is not readOnly in a read-only run. [Client.Perform] asks it too. An operation
// that reads something first calls it beforehand, so that a refusal comes before any request.
func (c *Client) PermitAction(ctx context.Context, name string, readOnly bool) error {
	if readOnly || !c.options.ReadOnly && !run.From(ctx).Settings().ReadOnly {
		return nil
	}
	refusal := fault.Reword(errGuardRail, fault.Denied, "%s is not allowed, as this run is read-only", name)
	if name == "exec" || name == "start" {
		return refusal.WithHint("if the command changes nothing, %s", caller.Words{
			Go: "set ReadOnly", Script: "pass read_only=True", CommandLine: "run it from a script, with read_only=True",
		}.For(ctx))
	}
	return refusal
}

// IsConfined reports whether only some namespaces are allowed.
func (c *Client) IsConfined() bool { return len(c.options.AllowedNamespaces) > 0 }

// PermitRead refuses a namespace that is not allowed. An empty one means all.
func (c *Client) PermitRead(res kinds.Resource, namespace string) error {
	switch {
	case !c.IsConfined(), !res.Namespaced, slices.Contains(c.options.AllowedNamespaces, namespace):
		return nil
	case namespace == "":
		return c.outsideNamespaces("reading all namespaces")
	}
	return c.outsideNamespaces("the namespace " + namespace)
}

// PermitWrite is as PermitRead, but a confined client may not change what belongs to no namespace.
func (c *Client) PermitWrite(res kinds.Resource, namespace string) error {
	if c.IsConfined() && !res.Namespaced {
		return c.outsideNamespaces("a change of " + res.Resource + ", which belong to no namespace,")
	}
	return c.PermitRead(res, namespace)
}

func (c *Client) outsideNamespaces(what string) error {
	allowed := strings.Join(c.options.AllowedNamespaces, ", ")
	return fault.Reword(errGuardRail, fault.Denied, "%s is not allowed: this run is confined to %s", what, allowed)
}
