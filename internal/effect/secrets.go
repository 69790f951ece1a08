package effect

import (
	"cmp"
	"context"
	"regexp"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// maxRemembered is how many bytes a client, or an audit log, spends on the secrets that it has met outside any run.
// That is room for thousands of passwords.
const maxRemembered = 8 << 20

// startOfSecrets tells Secrets in the answer to a request for a raw path, which has no resource.
var startOfSecrets = regexp.MustCompile(`^\{\s*("apiVersion":\s*"v1",\s*)?"kind":\s*"Secret(List)?"`)

// NoteSecrets remembers the values of any Secrets in an answer, so that they are hidden from the audit log, from hooks
// and in the run behind ctx. isOfSecrets is whether those were asked for.
func (p *Policy) NoteSecrets(ctx context.Context, answer []byte, isOfSecrets bool) {
	if !isOfSecrets && !startOfSecrets.Match(answer[:min(len(answer), 100)]) {
		return
	}
	switch ofRun := run.From(ctx).Secrets; {
	case ofRun != nil:
		ofRun.AddObject(answer)
	case p.Audit != nil:
		p.Audit.secrets.Trim(maxRemembered)
		p.Audit.secrets.AddObject(answer)
	case IsWatched(ctx, p):
		p.Secrets(ctx).AddObject(answer)
	}
}

// Secrets returns those of the run behind ctx, or for a caller in Go the client's recent ones.
func (p *Policy) Secrets(ctx context.Context) *secret.Set {
	p.secrets.Trim(maxRemembered)
	return cmp.Or(run.From(ctx).Secrets, &p.secrets)
}

// redact hides every secret that the run, the client or its audit log knows of.
func (p *Policy) redact(ctx context.Context, text string) string {
	known := []*secret.Set{run.From(ctx).Secrets, &p.secrets}
	if p.Audit != nil {
		known = append(known, &p.Audit.secrets)
	}
	return secret.RedactCommand(text, known...)
}

// redactError returns an error of the effect as a hook may see it.
func (e *Effect) redactError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	redact := func(text string) string { return e.policy().redact(ctx, run.From(ctx).Secrets.Redact(text)) }
	return fault.Reword(err, fault.KindOf(err), "%s", redact(err.Error())).WithHint("%s", redact(fault.HintOf(err)))
}

// RedactedDiff returns the effect's Diff as a hook may see it, or "" if it has none.
func (e *Effect) RedactedDiff(ctx context.Context) (string, error) {
	if e.Diff == nil {
		return "", nil
	}
	diff, err := e.Diff(ctx)
	return e.policy().redact(ctx, diff), e.redactError(ctx, err)
}
