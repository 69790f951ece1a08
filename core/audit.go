package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/callsite"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/secret"
)

// auditVersion is that of the format in docs/guard-rails.md. Within it, fields may only be added.
const auditVersion = 1

// An Audit is a log of JSON lines, one before and one after each command or change. Any number of clients
// may share it. Once a line cannot be written, they do no more of either.
type Audit struct {
	mu      sync.Mutex
	to      io.Writer
	err     error
	secrets secret.Set
}

// NewAudit returns a log that gives each line to w in one call.
func NewAudit(w io.Writer) *Audit { return &Audit{to: w} }

// Err returns why a line could not be written, or nil. It may be the only sign that the last outcome is missing.
func (a *Audit) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

type auditLine struct {
	Version int           `json:"version"`
	Time    time.Time     `json:"time"`
	ID      string        `json:"id"`
	Stage   string        `json:"stage"`
	Action  string        `json:"action"`
	Context string        `json:"context"`
	Server  string        `json:"server"`
	Script  callsite.Site `json:"script,omitzero"`
	Target  struct {
		APIVersion  string    `json:"apiVersion"`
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
}

// audited leaves out every message and every body, as either may hold a secret.
func (c *Client) audited(ctx context.Context, d *deed, do func() error) error {
	if t := &d.target; t.uid == "" && d.action != "create" {
		if current, err := c.get(ctx, t.resource, t.namespace, t.name); err == nil { // or the deed itself will say what is wrong
			t.uid = current.UID
		}
	}
	line := auditLine{Version: auditVersion, ID: rand.Text(), Context: c.options.ContextName, Server: c.server.Host, Script: callsite.From(ctx)}
	if err := c.options.Audit.write(line, d, "before"); err != nil {
		return errorf(KindDenied, "%s was not done, as the audit log cannot be written: %w", d.action, err)
	}
	err := do()
	if line.Outcome = "ok"; err != nil {
		line.Outcome = cmp.Or(fault.KindOf(err), KindLost)
	}
	if err := c.options.Audit.write(line, d, "after"); err != nil {
		c.options.Logger.ErrorContext(ctx, "the audit log lacks an outcome", "action", d.action, "name", d.target.name, "outcome", line.Outcome, "error", err)
	}
	return err
}

func (a *Audit) write(line auditLine, d *deed, stage string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	line.Time, line.Stage, line.Action = time.Now().UTC(), stage, d.action
	t := &line.Target
	t.APIVersion, t.Kind, t.Subresource = d.target.resource.GroupVersion().String(), d.target.resource.kind, d.subresource
	t.Namespace, t.Name, t.UID, t.Container = d.target.namespace, d.target.name, d.target.uid, d.container
	line.Run, line.Path, line.Port, line.ExitCode = a.secrets.HideInCommand(d.run), a.secrets.HideInCommand(d.path), d.port, d.exitCode
	line.Joined = d.joined
	for _, word := range d.command {
		line.Command = append(line.Command, a.secrets.HideInCommand(word))
	}
	if a.err == nil {
		encoder := json.NewEncoder(a.to)
		encoder.SetEscapeHTML(false)
		a.err = encoder.Encode(line)
	}
	return a.err
}

// noteSecrets remembers the values of the Secrets in an answer, for the audit log and for the run behind ctx.
func (c *Client) noteSecrets(ctx context.Context, res resource, raw []byte) {
	if res.GroupResource() != secrets.GroupResource() {
		return
	}
	secret.From(ctx).AddObject(raw)
	if c.options.Audit != nil {
		c.options.Audit.secrets.AddObject(raw)
	}
}

// secretsOf returns those of the run behind ctx, or for a caller in Go those that [Client.Secret] has returned.
func (c *Client) secretsOf(ctx context.Context) *secret.Set {
	return cmp.Or(secret.From(ctx), &c.secrets)
}
