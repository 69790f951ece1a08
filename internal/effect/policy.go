package effect

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// A Policy is what one client allows and records. The zero value allows all, and records nothing.
type Policy struct {
	ReadOnly bool
	// Namespaces, if there are any, are the only ones allowed.
	Namespaces []string
	Audit      *Audit
	// These name the client in the audit log. Invocation serves the actions that belong to no run.
	Context, Server, User, Invocation string
	// Logger is told if the audit log lacks an outcome.
	Logger *slog.Logger

	secrets secret.Set // those that have been read outside any run
}

func (e *Effect) policy() *Policy {
	if e.Policy == nil {
		return &Policy{}
	}
	return e.Policy
}

// A refusal is the cause of each error with which the gate denies something.
type refusal struct {
	policy *Policy
	target Target
	taken  atomic.Bool // by takeRefusal
}

func (*refusal) Error() string { return "the gate has refused it" }

func (p *Policy) refuse(target Target, format string, args ...any) *fault.Error {
	return fault.Reword(&refusal{policy: p, target: target}, fault.Denied, format, args...)
}

// judge has all the guard rails for an effect.
func (e *Effect) judge(ctx context.Context) error {
	r, p, what := run.From(ctx), e.policy(), e.what()
	switch {
	case e.ReadOnly:
	case r.Reader != "":
		return fault.New(fault.Mistake, "%s is a change, and %s has declared that it makes none", what, r.Reader)
	case e.Reach == File:
	case p.ReadOnly || r.ReadOnly || r.Settings().ReadOnly:
		return p.refuse(e.Target, "%s is not allowed, as this run is read-only", what).WithHint("%s", e.Remedy)
	case e.Reach == Outside && r.Simulated:
		return p.refuse(e.Target, "%s is not allowed, as it would be real while the cluster is simulated", what).
			WithHint("%s; %s", e.Remedy, run.AllowLocal)
	}
	return p.PermitDryRun(e.Target)
}

// IsConfined reports whether only some namespaces are allowed.
func (p *Policy) IsConfined() bool { return len(p.Namespaces) > 0 }

// PermitRead refuses a namespace that is not allowed. An empty one means all.
func (p *Policy) PermitRead(target Target) error {
	switch {
	case !p.IsConfined(), !target.Namespaced, slices.Contains(p.Namespaces, target.Namespace):
		return nil
	case target.Namespace == "":
		return p.outsideNamespaces(target, "reading all namespaces")
	}
	return p.outsideNamespaces(target, "the namespace "+target.Namespace)
}

// PermitDryRun is as PermitRead, but a confined client may not even try to change what belongs to no namespace.
func (p *Policy) PermitDryRun(target Target) error {
	if p.IsConfined() && target.Resource != "" && !target.Namespaced {
		return p.outsideNamespaces(target, "a change of "+target.Resource+", which belong to no namespace,")
	}
	return p.PermitRead(target)
}

// PermitChange is asked about each request that may change something, so that no operation can go round the gate.
func (p *Policy) PermitChange(ctx context.Context, target Target) error {
	e := Of(ctx)
	if e == nil || e.Policy != p || e.Reach != Cluster || preview.Of(ctx) != nil && !e.ReadOnly {
		return fault.New(fault.Denied, "a bug in kstar: a change of %s has not passed the gate", target.Resource)
	}
	if err := confirmLocks(ctx, e); err != nil {
		return err
	}
	return p.PermitDryRun(target)
}

// RefuseContext returns the refusal of the policy's own context, which is not among those that are allowed.
func (p *Policy) RefuseContext(allowed []string) error {
	what := fmt.Sprintf("the context %q", p.Context)
	if p.Context == "" {
		what = "a call with no context"
	}
	return p.refuse(Target{}, "%s is not allowed: this run is confined to %s", what, strings.Join(allowed, ", "))
}

func (p *Policy) outsideNamespaces(target Target, what string) error {
	return p.refuse(target, "%s is not allowed: this run is confined to %s", what, strings.Join(p.Namespaces, ", "))
}
