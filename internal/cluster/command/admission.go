package command

import (
	"context"
	"errors"
	"regexp"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// admissionDenial matches the API server's words for a request that a policy or a webhook has denied.
// A policy chooses the status code, so that tells nothing.
var admissionDenial = regexp.MustCompile(
	`ValidatingAdmissionPolicy '.*' denied request|admission webhook ".*" denied the request`)

// isDeniedByAdmission reports whether an exec was refused for what it asks, and so has run nothing.
func isDeniedByAdmission(err error) bool {
	refusal, refused := errors.AsType[*wire.Refusal](err)
	return refused && refusal.FromCluster && !errors.Is(err, wire.ErrMayHaveStarted) &&
		admissionDenial.MatchString(refusal.Message)
}

// scriptDenied adds the remedy to the denial of one of kstar's scripts.
func scriptDenied(ctx context.Context, denial error) error {
	return fault.New(fault.KindOf(denial), "%w", denial).WithHint(
		"the policy has seen a shell script of kstar's, which env, workdir, copies, sessions and resumable commands "+
			"need: without those, %s sends a command as it is", withoutVerifying(ctx))
}

func withoutVerifying(ctx context.Context) string {
	return caller.Words{Go: "VerifyNever", Script: "verify=False", CommandLine: "--verify never"}.For(ctx)
}
