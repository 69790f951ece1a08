package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// auditVersion is the version of the format in docs/guard-rails.md. Within it, fields may only be added.
const auditVersion = 1

// maxRemembered is how many bytes a client, or an audit log, spends on the secrets that it has met outside any run.
// That is room for thousands of passwords.
const maxRemembered = 8 << 20

// An Audit is a log of JSON lines, one before and one after each [Action]. Any number of clients may share it.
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

// An auditLine has no message and no body, because either may hold a secret.
type auditLine struct {
	Version int          `json:"version"`
	Time    time.Time    `json:"time"`
	ID      string       `json:"id"`
	Stage   string       `json:"stage"`
	Action  string       `json:"action"`
	Context string       `json:"context"`
	Server  string       `json:"server"`
	Script  run.CallSite `json:"script,omitzero"`
	Target  struct {
		APIVersion  string    `json:"apiVersion,omitempty"`
		Kind        string    `json:"kind"`
		Namespace   string    `json:"namespace,omitempty"`
		Name        string    `json:"name,omitempty"`
		UID         types.UID `json:"uid,omitempty"`
		Subresource string    `json:"subresource,omitempty"`
		Container   string    `json:"container,omitempty"`
	} `json:"target"`
	Command  []string `json:"command,omitempty"`
	Run      string   `json:"run,omitempty"`
	Path     string   `json:"path,omitempty"`
	Port     string   `json:"port,omitempty"`
	Outcome  string   `json:"outcome,omitempty"`
	Joined   bool     `json:"joined,omitempty"`
	ExitCode *int     `json:"exitCode,omitempty"`

	User       string            `json:"user,omitempty"`
	Invocation string            `json:"invocation"`
	Fields     map[string]string `json:"fields,omitempty"`
}

type auditFieldsKey struct{}

// WithAuditFields returns a context whose actions have these fields in the log, beside any that ctx has.
func WithAuditFields(ctx context.Context, fields map[string]string) context.Context {
	all := map[string]string{}
	maps.Copy(all, auditFieldsOf(ctx))
	maps.Copy(all, fields)
	return context.WithValue(ctx, auditFieldsKey{}, all)
}

func auditFieldsOf(ctx context.Context) map[string]string {
	fields, _ := ctx.Value(auditFieldsKey{}).(map[string]string)
	return fields
}

func (c *Client) newAuditLine(ctx context.Context) auditLine {
	return auditLine{
		Version: auditVersion, ID: rand.Text(), Context: c.options.ContextName, Server: c.server.Host,
		User:       cmp.Or(c.given.Impersonate.UserName, c.options.User),
		Invocation: cmp.Or(run.From(ctx).ID, c.invocation),
		Fields:     auditFieldsOf(ctx), Script: run.From(ctx).Site,
	}
}

// NoteDenied returns err, and logs the action if that is a guard rail's refusal. It is for what an operation does
// before [Client.Perform], which logs its own.
func (c *Client) NoteDenied(ctx context.Context, action *Action, err error) error {
	if c.options.Audit != nil && errors.Is(err, errGuardRail) {
		line := c.newAuditLine(ctx)
		_ = c.writeAudit(ctx, line, action, "before") // Audit.Err keeps the error, and the action fails either way
		line.Outcome = fault.Denied
		_ = c.writeAudit(ctx, line, action, "after")
	}
	return err
}

// Named returns where ref points as far as that is known without a request, for [Client.NoteDenied].
func (c *Client) Named(ctx context.Context, ref Ref) Location {
	res, isKnown := kinds.Find(append([]kinds.Resource{kinds.Nodes}, kinds.WellKnown...), ref.Kind)
	if !isKnown {
		res = kinds.Resource{Kind: ref.Kind, Namespaced: true}
	}
	return Location{res, c.Scope(ctx, res, ref.Namespace), ref.Name, ref.UID}
}

func (c *Client) audited(ctx context.Context, action *Action, do func() error) error {
	if action.Target.UID == "" && action.Name != "create" {
		if current, err := c.Get(ctx, action.Target); err == nil { // otherwise the action will say what is wrong
			action.Target.UID = current.UID
		}
	}
	line := c.newAuditLine(ctx)
	if err := c.writeAudit(ctx, line, action, "before"); err != nil {
		return fault.New(fault.Denied, "%s was not done, as the audit log cannot be written: %w", action.Name, err)
	}
	err := do()
	line.Outcome = "ok"
	if err != nil {
		line.Outcome = cmp.Or(fault.KindOf(err), fault.Lost)
	}
	if err := c.writeAudit(ctx, line, action, "after"); err != nil {
		c.options.Logger.ErrorContext(ctx, "the audit log lacks an outcome",
			"action", action.Name, "name", action.Target.Name, "outcome", line.Outcome, "error", err)
	}
	return err
}

func (c *Client) writeAudit(ctx context.Context, line auditLine, action *Action, stage string) error {
	a := c.options.Audit
	redact := func(text string) string {
		return secret.RedactCommand(text, run.From(ctx).Secrets, &c.secrets, &a.secrets)
	}
	// A Secret that holds the word "shop" must not take the namespace of that name out of the log.
	name := func(text string) string {
		if len(validation.IsDNS1123Subdomain(text)) == 0 {
			return text
		}
		return run.From(ctx).Secrets.RedactData(text)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	line.Time, line.Stage, line.Action = time.Now().UTC(), stage, action.Name
	target := &line.Target
	target.APIVersion, target.Kind = action.Target.Resource.GroupVersion().String(), action.Target.Resource.Kind
	target.Namespace, target.Name, target.UID = name(action.Target.Namespace), name(action.Target.Name), action.Target.UID
	target.Subresource, target.Container = name(action.Subresource), name(action.Container)
	line.Run, line.Path = redact(action.RunID), redact(action.Path)
	line.Port, line.Joined, line.ExitCode = redact(action.Port), action.Joined, action.ExitCode
	for _, word := range action.Command {
		line.Command = append(line.Command, redact(word))
	}
	if a.err == nil {
		encoder := json.NewEncoder(a.to)
		encoder.SetEscapeHTML(false)
		a.err = encoder.Encode(line)
	}
	return a.err
}

// startOfSecrets tells Secrets in the answer to a request for a raw path, which has no Resource.
var startOfSecrets = regexp.MustCompile(`^\{\s*("apiVersion":\s*"v1",\s*)?"kind":\s*"Secret(List)?"`)

// NoteSecrets remembers the values of any Secrets in an answer, so that the audit log and the run behind ctx hide them.
func (c *Client) NoteSecrets(ctx context.Context, res kinds.Resource, raw []byte) {
	if !res.Is(kinds.Secrets) && !startOfSecrets.Match(raw[:min(len(raw), 100)]) {
		return
	}
	if ofRun := run.From(ctx).Secrets; ofRun != nil {
		ofRun.AddObject(raw)
	} else if c.options.Audit != nil {
		c.options.Audit.secrets.Trim(maxRemembered)
		c.options.Audit.secrets.AddObject(raw)
	}
}

// KnownSecrets returns the secrets of the run behind ctx, or for a caller in Go the client's recent ones.
func (c *Client) KnownSecrets(ctx context.Context) *secret.Set {
	c.secrets.Trim(maxRemembered)
	return cmp.Or(run.From(ctx).Secrets, &c.secrets)
}
