package effect

import (
	"cmp"
	"context"
	"regexp"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// maxRemembered is how many bytes a client, or an audit log, spends on the secrets that it has met outside any run.
// That is room for thousands of passwords.
const maxRemembered = 8 << 20

// startOfSecrets tells Secrets in the answer to a request for a raw path, which has no resource.
var startOfSecrets = regexp.MustCompile(`^\{\s*("apiVersion":\s*"v1",\s*)?"kind":\s*"Secret(List)?"`)

// NoteSecrets remembers the values of any Secrets in an answer, so that the audit log and the run behind ctx hide them.
// isOfSecrets is whether those were asked for.
func (p *Policy) NoteSecrets(ctx context.Context, answer []byte, isOfSecrets bool) {
	if !isOfSecrets && !startOfSecrets.Match(answer[:min(len(answer), 100)]) {
		return
	}
	if ofRun := run.From(ctx).Secrets; ofRun != nil {
		ofRun.AddObject(answer)
	} else if p.Audit != nil {
		p.Audit.secrets.Trim(maxRemembered)
		p.Audit.secrets.AddObject(answer)
	}
}

// Secrets returns those of the run behind ctx, or for a caller in Go the client's recent ones.
func (p *Policy) Secrets(ctx context.Context) *secret.Set {
	p.secrets.Trim(maxRemembered)
	return cmp.Or(run.From(ctx).Secrets, &p.secrets)
}
