package effect

import (
	"cmp"
	"context"
	"regexp"

	"github.com/kstar-run/kstar/internal/run"
)

// A Description is an effect as the audit log and a host's hook get it. It shows no secret, and has no message and
// no body, because either may hold one.
type Description struct {
	Action   string       `json:"action"`
	Context  string       `json:"context"`
	Server   string       `json:"server"`
	Script   run.CallSite `json:"script,omitzero"`
	Target   Target       `json:"target"`
	Command  []string     `json:"command,omitempty"`
	Run      string       `json:"run,omitempty"`
	Path     string       `json:"path,omitempty"`
	Port     string       `json:"port,omitempty"`
	Outcome  string       `json:"outcome,omitempty"`
	Joined   bool         `json:"joined,omitempty"`
	ExitCode *int         `json:"exitCode,omitempty"`

	User       string            `json:"user,omitempty"`
	Invocation string            `json:"invocation"`
	Fields     map[string]string `json:"fields,omitempty"`
}

var objectName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

const maxObjectName = 253 // in the pattern, a count would take long to compile

// Describe returns the effect as it now stands, less its Outcome.
func (e *Effect) Describe(ctx context.Context) Description {
	r, p := run.From(ctx), e.policy()
	redact := func(text string) string { return p.redact(ctx, text) }
	d := Description{
		Action: e.Name, Context: p.Context, Server: cmp.Or(redact(e.Host), p.Server), Script: r.Site, Target: e.Target,
		Run: redact(e.RunID), Path: redact(e.Path), Port: redact(e.Port), Joined: e.Joined, ExitCode: e.ExitCode,
		User: p.User, Invocation: cmp.Or(r.ID, p.Invocation), Fields: r.AuditFields,
	}
	for _, word := range e.Command {
		d.Command = append(d.Command, redact(word))
	}
	for _, name := range []*string{&d.Target.Namespace, &d.Target.Name, &d.Target.Subresource, &d.Target.Container} {
		// A Secret that holds the word "shop" must not take the namespace of that name out of the log.
		if len(*name) > maxObjectName || !objectName.MatchString(*name) {
			*name = r.Secrets.RedactData(*name)
		}
	}
	return d
}

func (e *Effect) what() string { return cmp.Or(e.What, e.Name) }
