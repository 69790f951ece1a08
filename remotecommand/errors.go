package remotecommand

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
)

var (
	// ErrNotStarted matches, under [errors.Is], the error for a command that has not run and will not.
	// Such an error has client-go's words, and wraps the API's own error if the server has sent one.
	ErrNotStarted = errors.New("the command was not started")

	// ErrOutcomeUnknown matches the error for a command that may have run, and may still be running.
	//
	// Many programs run a command again if its error has words such as "connection reset". So the text of this one
	// quotes neither the network nor the server, and it is no API error. [errors.Unwrap] gives the cause.
	ErrOutcomeUnknown = errors.New("the outcome of the command is unknown")
)

// A failure matches one of this package's errors, and has a text that is not its cause's.
type failure struct {
	matches, cause error
	text           string
}

func (f *failure) Error() string        { return f.text }
func (f *failure) Unwrap() error        { return f.cause }
func (f *failure) Is(target error) bool { return target == f.matches }

// A refusal is the API's own error, as [ErrNotStarted].
type refusal struct{ *apierrors.StatusError }

func (r refusal) Unwrap() error        { return r.StatusError }
func (r refusal) Is(target error) bool { return target == ErrNotStarted }

// notStarted words an error as client-go would, so that a program's rules for trying again still apply.
func (e *executor) notStarted(ctx context.Context, cause error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](cause); ok {
		return refusal{status}
	}
	unsent := fmt.Sprintf("error sending request: Post %q: ", e.request.endpoint)
	text := cause.Error()
	missing, isMissing := errors.AsType[command.MissingTool](cause)
	answer, isAnswer := errors.AsType[*wire.Refusal](cause)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		text, cause = fmt.Sprintf("%s%v: operation was canceled", unsent, ErrNotStarted), ctx.Err()
	case ctx.Err() != nil:
		text, cause = fmt.Sprintf("%s%v: %v", unsent, ErrNotStarted, ctx.Err()), ctx.Err()
	case isMissing:
		text = fmt.Sprintf("%v: %v, which the proof of its outcome needs: use a constructor that takes a config, "+
			"or TrustStatus", ErrNotStarted, missing)
	case isAnswer:
		text = "unable to upgrade connection: " + answer.Message
	case fault.Is(cause, fault.Unavailable):
		text = unsent + text
	case fault.HintOf(cause) != "":
		text += ": " + fault.HintOf(cause)
	}
	return &failure{matches: ErrNotStarted, cause: cause, text: text}
}

// claimsAnOutcome reports whether a program that found err beneath an unknown outcome would go by that, and so might
// run the command again. It may be the server's, or that of another command whose output is this one's input.
func claimsAnOutcome(err error) bool {
	_, isAPIs := errors.AsType[*apierrors.StatusError](err)
	_, isExit := errors.AsType[exec.ExitError](err)
	return isAPIs || isExit || errors.Is(err, ErrNotStarted)
}

// outcomeUnknown uses no words but those written here, as any others may be ones on which a program tries again.
func outcomeUnknown(cause error) error {
	_, isCut := errors.AsType[wire.NoStatusError](cause)
	reason := "there is no proof of its exit code"
	switch {
	case isCut:
		reason = "its streams ended before its exit code came"
	case errors.Is(cause, wire.ErrSilent):
		reason = "the server stopped answering"
	case errors.Is(cause, wire.ErrMayHaveStarted):
		reason = "its request was sent, and got no upgrade"
	case errors.Is(cause, command.ErrNoProof):
		reason = "a proxy or a virtual node may have written its status, and its container lacks the sh and cat " +
			"that could prove it (TrustStatus believes such a status)"
	}
	if claimsAnOutcome(cause) {
		cause = fault.New(fault.KindOf(cause), "%v", cause)
	}
	text := fmt.Sprintf("%v, as %s: it may have run, and may still be running", ErrOutcomeUnknown, reason)
	return &failure{matches: ErrOutcomeUnknown, cause: cause, text: text}
}
