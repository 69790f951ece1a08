package effect

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// auditVersion is the version of the format in docs/guard-rails.md. Within it, fields may only be added.
const auditVersion = 1

// An Audit is a log of JSON lines, one before and one after each [Effect] in a cluster. Clients may share it.
type Audit struct {
	mu  sync.Mutex
	to  io.Writer
	err error
	// secrets are of the Secrets that have been read outside any run. A run's own are dropped when it ends.
	secrets secret.Set
}

// NewAudit returns a log that gives each line to w in one call.
func NewAudit(w io.Writer) *Audit { return &Audit{to: w} }

// Err returns why a line could not be written, or nil.
func (a *Audit) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

type auditLine struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	ID      string    `json:"id"`
	Stage   string    `json:"stage"`
	Description
}

// write adds the line of an effect: the one before it, or with an outcome the one after it.
func (a *Audit) write(ctx context.Context, e *Effect, id, outcome string) error {
	line := auditLine{Version: auditVersion, ID: id, Stage: "before", Description: e.Describe(ctx)}
	if outcome != "" {
		line.Stage, line.Outcome = "after", outcome
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil {
		line.Time = time.Now().UTC()
		encoder := json.NewEncoder(a.to)
		encoder.SetEscapeHTML(false)
		a.err = encoder.Encode(line)
	}
	return a.err
}

// audit returns the log in which the effect belongs, or nil.
func (e *Effect) audit() *Audit {
	if e.Reach != Cluster || e.Unlogged {
		return nil
	}
	return e.policy().Audit
}

// audited does the work between its two lines.
func (e *Effect) audited(ctx context.Context, work func(context.Context) error) error {
	audit := e.audit()
	if audit == nil {
		return work(ctx)
	}
	id := rand.Text()
	if err := audit.write(ctx, e, id, ""); err != nil {
		return fault.New(fault.Denied, "%s was not done, as the audit log cannot be written: %w", e.Name, err)
	}
	err := work(ctx)
	outcome := "ok"
	if err != nil {
		outcome = cmp.Or(fault.KindOf(err), fault.Lost)
	}
	_ = takeRefusal(err) // one that the work has met is in this line
	if err := audit.write(ctx, e, id, outcome); err != nil {
		e.Policy.Logger.ErrorContext(ctx, "the audit log lacks an outcome",
			"action", e.Name, "name", e.Target.Name, "outcome", outcome, "error", err)
	}
	return err
}

// LogRefusal returns err. If that is a refusal which is not in the audit log yet, as that of a read is not, it is
// logged as one of e. What e leaves open of its target is then that of the read.
//
// Beside the gate itself, the wrapper of builtins and that of the command line call it, for the effects that they
// declare. So a refusal is logged whichever request has met it.
func LogRefusal(ctx context.Context, e *Effect, err error) error {
	cause := takeRefusal(err)
	if cause == nil {
		return err
	}
	refused := *e
	refused.Policy = cause.policy
	if refused.Target.Kind == "" {
		refused.Target = cause.target
	}
	refused.Target.Namespace = cmp.Or(refused.Target.Namespace, cause.target.Namespace)
	if audit := refused.audit(); audit != nil {
		id := rand.Text()
		_ = audit.write(ctx, &refused, id, "") // Audit.Err keeps the error, and the effect fails either way
		_ = audit.write(ctx, &refused, id, fault.Denied)
	}
	return err
}

// takeRefusal returns the refusal in err to the first that asks, which is to log it. Any other gets nil.
func takeRefusal(err error) *refusal {
	if cause, isRefusal := errors.AsType[*refusal](err); isRefusal && !cause.taken.Swap(true) {
		return cause
	}
	return nil
}
