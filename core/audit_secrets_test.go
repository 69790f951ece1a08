package core

import (
	"context"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAnAuditLogKeepsNoSecretOfARunThatHasEnded(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")
	var log strings.Builder
	client, err := New(c.Config, Options{Namespace: c.Namespace, Audit: NewAudit(&log)})
	testkit.Must(t, err)
	defer client.Close()
	read := func(ctx context.Context) {
		_, err := client.Get(ctx, Ref{Kind: "secret", Name: "db"})
		testkit.Must(t, err)
	}
	isHidden := func(ctx context.Context) bool {
		log.Reset()
		_, err := client.Exec(ctx, Target{Name: "bb"}, ExecOptions{Command: []string{"echo", "hunter2"}})
		testkit.Must(t, err)
		return !strings.Contains(log.String(), "hunter2")
	}

	newRun := func() context.Context { return (&run.State{Secrets: &secret.Set{}}).In(bounded.Context(t)) }
	first := newRun()
	read(first)
	if !isHidden(first) || isHidden(bounded.Context(t)) {
		t.Error("want what a run has read to be known in that run alone")
	}
	read(bounded.Context(t))
	if !isHidden(bounded.Context(t)) || !isHidden(newRun()) {
		t.Error("want what a Go program has read to be known in its own calls, and in its runs")
	}
}
