package command

import (
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A MissingTool is a program that kstar's scripts need and the container lacks. Nothing has run.
type MissingTool string

func (m MissingTool) Error() string { return "the container has no " + string(m) }

// wrapped runs the command under the wrapper script, and believes only what that reports.
// In a container that cannot run the wrapper, it falls back on direct if the request allows that.
type wrapped struct {
	*execution
	wrapper *scripts.Run
}

func (e *execution) newWrapped() *wrapped {
	wrap := scripts.Wrap
	if e.Request.Terminal != nil {
		wrap = scripts.WrapOnTerminal
	}
	return &wrapped{execution: e, wrapper: wrap(e.command())}
}

func (w *wrapped) wrapperStreams() wire.Streams {
	return wire.Streams{
		Stdin: w.wrapper.Stdin, Stdout: w.wrapper.Stdout, Stderr: w.wrapper.Stderr, Heartbeat: true,
		Terminal: w.Request.Terminal, StdinStaysOpen: w.wrapper.StdinStaysOpen,
	}
}

func (w *wrapped) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	return w.find(ctx, w.wrapper.Argv, w.wrapperStreams())
}

func (w *wrapped) Run(ctx context.Context) error {
	if err := w.Request.checkWrappable(); err != nil {
		return err
	}
	reported, err := w.attempt(ctx, w.wrapper.Argv, w.wrapperStreams())
	report, flushErr := w.wrapper.Close()
	// Once the command may have run, the error may be that of its stdin, and so another command's.
	if !w.MayHaveRun && isDeniedByAdmission(err) {
		return w.runAfterDenial(ctx, err)
	}
	w.unblock(ctx)
	if report.Unframed && !report.Complete {
		w.client.api.Warn(ctx, "%s may take a part of its input for all, as the container lacks /proc or a dd "+
			"that knows iflag=fullblock", w)
	}
	if err == nil || report.Complete || report.Refusal != "" {
		err = w.judge(ctx, report, reported, flushErr)
	}
	if missing, ok := errors.AsType[MissingTool](err); ok && !w.MayHaveRun {
		return w.runWithout(ctx, missing)
	}
	return err
}

// unblock tells a wrapper that its client has gone, if unread input may hide that from it.
func (w *wrapped) unblock(ctx context.Context) {
	argv := w.wrapper.UnblockArgv()
	if argv == nil || w.Request.Carrier != nil {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), w.client.api.Timing.AfterCancel)
	defer stop()
	// If this fails, the command's own error already says that it may still be running.
	_, _, _ = w.client.exec(ctx, w.Container, argv, wire.Streams{Stdout: io.Discard, Stderr: io.Discard}, nil)
}

func (w *wrapped) runWithout(ctx context.Context, missing MissingTool) error {
	switch {
	case w.Request.Script != "" && missing == "sh":
		return w.notExecutable(ctx, exitNotFound)
	case w.Request.needsWrapper():
		return fault.Reword(missing, fault.Failed,
			"%s was not run: env, workdir and verify need %s, which the container lacks", w, string(missing)).
			WithHint("run it without them, or from a debug container (%s)", caller.Debug(ctx))
	}
	return w.runUnwrapped(ctx, missing.Error())
}

// runAfterDenial goes on with less where admission has denied the wrapper, so that the policy judges what the caller
// has asked for. First it leaves out a stdin that only the wrapper wants, and then the wrapper.
func (w *wrapped) runAfterDenial(ctx context.Context, denial error) error {
	switch {
	case w.wrapper.StdinStaysOpen && len(w.Request.Env) == 0:
		w.onHangUp = ""
		return w.newWrapped().Run(ctx)
	case w.Request.needsWrapper():
		return denial
	}
	return w.runUnwrapped(ctx, "the cluster's admission denies kstar's wrapper")
}

func (w *wrapped) runUnwrapped(ctx context.Context, why string) error {
	if w.Request.Stdin != nil && w.Request.Terminal == nil {
		w.client.api.Warn(ctx, "%s runs unverified, as %s: "+
			"it cannot tell a cut from the end of its input, and the runtime cuts that if it closes an output early", w, why)
	}
	if err := w.findReasonToVerify(ctx); err != nil {
		return err
	}
	return (&direct{execution: w.execution}).Run(ctx)
}

// judge sets the exit code if the wrapper has proved it, and otherwise says what is known.
func (e *execution) judge(ctx context.Context, report scripts.Report, reported reportedStatus, flushErr error) error {
	switch {
	case report.Complete: // whatever became of the connection afterwards
		e.ExitCode, e.Verified = report.ExitCode, true
		return nil
	case report.Refusal != "":
		e.MayHaveRun = false
		return e.wrapperRefused(report.Refusal)
	case flushErr != nil:
		return e.cutOff(ctx, flushErr)
	case report.Started && reported.code > 128 && !reported.relayed:
		return e.lost("the shell that watched it was killed by signal %d, as happens when its container stops",
			reported.code-128)
	case report.Started:
		return e.lost("its output ended before its exit code, although the server says %s", reported)
	case reported.lacksShell(report.Preamble):
		e.MayHaveRun = false
		return MissingTool("sh")
	}
	return e.lost("nothing shows that it started, although the server says %s%s",
		reported, termtext.Detail(report.Preamble)).
		WithHint("if the container has no sh and a proxy hides that, use a debug container (%s)", caller.Debug(ctx))
}

func (e *execution) wrapperRefused(refusal scripts.Refusal) error {
	switch refusal {
	case scripts.NoCat, scripts.NoStty:
		return MissingTool(refusal)
	case scripts.BadWorkdir:
		return fault.New(fault.Invalid, "%s was not run: cannot enter the workdir %q", e, e.Request.Workdir)
	}
	return fault.New(fault.Invalid, "%s was not run: its shell would not set one of the env variables", e)
}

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
