package core

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/changes"
	"github.com/kstar-run/kstar/internal/runstate"
)

// A deed is a command or a change, which may take many requests.
type deed struct {
	action   string
	readOnly bool // it changes nothing, or its caller says so
	unlogged bool // it only asks after a command that has been logged
	target   located

	subresource, container, run, path, port string
	command                                 []string
	exitCode                                *int // set by the deed, if it learns one
	joined                                  bool // set by a start that found its run under way
}

func podDeed(action string, at place, uid types.UID) *deed {
	return &deed{action: action, target: located{pods, at.namespace, at.pod, uid}, container: at.container}
}

type deedKey struct{}

// perform does a deed, if the client's options allow it, between its two lines of the audit log.
// Only with the context that it gives does [Client.permit] let a command or a change through.
func (c *Client) perform(ctx context.Context, d *deed, do func(context.Context) error) (err error) {
	if err := c.permitAction(ctx, d.action, d.readOnly); err != nil {
		return err
	}
	if err := c.permitScope(d.target.resource, d.target.namespace, true); err != nil {
		return err
	}
	inDeed := context.WithValue(ctx, deedKey{}, d)
	if !d.readOnly {
		defer func() { changes.Note(ctx, err) }()
	}
	if c.options.Audit == nil || d.unlogged {
		return do(inDeed)
	}
	return c.audited(ctx, d, func() error { return do(inDeed) })
}

// performCommand is perform for a deed that may give an exit code.
func (c *Client) performCommand(ctx context.Context, d *deed, do func(context.Context) (*Result, error)) (result *Result, err error) {
	err = c.perform(ctx, d, func(ctx context.Context) (err error) {
		if result, err = do(ctx); result != nil && result.ExitCode != unknownCode {
			d.exitCode = &result.ExitCode
		}
		return err
	})
	return result, err
}

// permit is asked about every request for an object, so no operation can forget the options.
func (c *Client) permit(ctx context.Context, r request) error {
	isStream := r.subresource == "exec" || r.subresource == "portforward"
	if (isStream || r.method != "" && !r.harmless) && ctx.Value(deedKey{}) == nil {
		return errorf(KindDenied, "a bug in kstar: a change of %s has not passed the guard rails", r.resource.Resource)
	}
	return c.permitScope(r.resource, r.namespace, r.method != "" && r.resource.Resource != reviews.Resource)
}

// permitAction is also asked by an operation that would read something before it performs.
func (c *Client) permitAction(ctx context.Context, action string, readOnly bool) error {
	if readOnly || !c.options.ReadOnly && !runstate.From(ctx).Settings().ReadOnly {
		return nil
	}
	refusal := errorf(KindDenied, "%s is not allowed, as this run is read-only", action)
	if action == "exec" || action == "start" {
		return refusal.withHint("if the command changes nothing, pass read_only=True")
	}
	return refusal
}

func (c *Client) permitScope(res resource, namespace string, writes bool) error {
	allowed := c.options.AllowedNamespaces
	what := "the namespace " + namespace + " is"
	switch {
	case len(allowed) == 0, !res.namespaced && !writes, res.namespaced && slices.Contains(allowed, namespace):
		return nil
	case !res.namespaced:
		what = "a change of " + res.Resource + ", which belong to no namespace, is"
	case namespace == "":
		what = "a look at all namespaces is"
	}
	return errorf(KindDenied, "%s not allowed: this run is confined to %s", what, strings.Join(allowed, ", "))
}
