package core

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/remote"
)

// An execution is one call of Exec. It may make two attempts, of which only one can run the command.
type execution struct {
	client         *Client
	options        ExecOptions
	place          place
	uid            types.UID
	result         *Result
	stdout, stderr sink
	mayHaveRun     bool
}

func (e *execution) String() string {
	return fmt.Sprintf("%s in %s/%s", e.options.what(), e.place.pod, e.place.container)
}

// run returns nil if it has set the exit code, and the code speaks for itself.
func (e *execution) run(ctx context.Context) error {
	o := e.options
	if o.session != nil {
		if err := e.runOnShell(ctx, o.session); !errors.Is(err, errDeclined) {
			return err
		}
	}
	needsWrapper, plainArgv := o.needsWrapper(), o.isPlainArgv()
	if o.Verify == VerifyNever && !needsWrapper {
		return e.runPlain(ctx, "")
	}
	var doubt string
	if plainArgv {
		var err error
		if doubt, err = e.client.relayDoubt(ctx, e.result.Namespace, e.result.Pod); err != nil {
			return err
		}
		if doubt == "" {
			return e.runPlain(ctx, "")
		}
	}

	err := e.runWrapped(ctx)
	missing, unwrappable := errors.AsType[missingTool](err)
	switch {
	case !unwrappable:
		return err
	case o.Script != "" && missing == "sh":
		return e.notExecutable(ctx, exitNotFound)
	case needsWrapper:
		message := fmt.Sprintf("%s was not run: env, workdir and verify need %s, which the container lacks", e, string(missing))
		return errorf(KindFailed, "%w", reworded{message, missing}).withHint("run it without them, or from a debug container (pod.debug)")
	case o.Stdin != nil:
		e.client.options.Logger.WarnContext(ctx, fmt.Sprintf(
			"%s runs unverified, as the container has no %s: the runtime cuts its stdin if it closes an output early", e, string(missing)))
	}
	if !plainArgv {
		if doubt, err = e.client.relayDoubt(ctx, e.result.Namespace, e.result.Pod); err != nil {
			return err
		}
	}
	return e.runPlain(ctx, doubt)
}

// execURL returns the URL that runs argv.
func (c *Client) execURL(ctx context.Context, namespace, pod, container string, argv []string, stdin bool) (*url.URL, error) {
	query := url.Values{"container": {container}, "command": argv, "stdout": {"true"}, "stderr": {"true"}}
	if stdin {
		query.Set("stdin", "true")
	}
	built, err := c.build(ctx, request{resource: pods, namespace: namespace, name: pod, subresource: "exec", query: query})
	if err != nil {
		return nil, err
	}
	return built.URL(), nil
}

// A missingTool is a program that the wrapper needs and the container lacks. Nothing has run.
type missingTool string

func (m missingTool) Error() string { return "the container has no " + string(m) }

// runWrapped runs the command under the wrapper, and believes only what that reports.
func (e *execution) runWrapped(ctx context.Context) error {
	if err := e.options.checkWrappable(); err != nil {
		return err
	}
	run := remote.Wrap(e.command())
	claim, err := e.attempt(ctx, run.Argv, streams{Stdin: run.Stdin, Stdout: run.Stdout, Stderr: run.Stderr, Heartbeat: true})
	report, flushErr := run.Close()
	if err != nil && !report.Complete && report.Refusal == "" {
		return err
	}
	return e.judge(ctx, report, claim, flushErr)
}

func (e *execution) command() remote.Command {
	command := e.options.command()
	command.Stdout, command.Stderr = &e.stdout, &e.stderr
	return command
}

// judge sets the exit code if the wrapper has proved it.
func (e *execution) judge(ctx context.Context, report remote.Report, claim claim, flushErr error) error {
	switch {
	case report.Complete: // whatever became of the connection afterwards
		e.result.ExitCode, e.result.Verified = report.ExitCode, true
		return nil
	case report.Refusal != "":
		e.mayHaveRun = false
		return e.wrapperRefused(report.Refusal)
	case flushErr != nil:
		return e.cut(ctx, flushErr)
	case report.Started && claim.code > 128 && !claim.relayed:
		return e.lost("the shell that watched it was killed by signal %d, as happens when its container stops", claim.code-128)
	case report.Started:
		return e.lost("its output ended before its exit code, although the server says %s", claim)
	case claim.notExecutable("sh", report.Preamble) != 0:
		e.mayHaveRun = false
		return missingTool("sh")
	}
	return e.lost("nothing shows that it started, although the server says %s%s", claim, detail(report.Preamble)).
		withHint("if the container has no sh and a proxy hides that, use a debug container (pod.debug)")
}

func (e *execution) wrapperRefused(refusal remote.Refusal) error {
	switch refusal {
	case remote.NoCat:
		return missingTool("cat")
	case remote.BadWorkdir:
		return errorf(KindInvalid, "%s was not run: cannot enter the workdir %q", e, e.options.Workdir)
	}
	return errorf(KindInvalid, "%s was not run: its shell would not set one of the env variables", e)
}

// runPlain runs the command untouched, and believes a status that the container runtime wrote.
// doubt is why it may not have, or empty.
func (e *execution) runPlain(ctx context.Context, doubt string) error {
	argv := e.options.argv()
	claim, err := e.attempt(ctx, argv, streams{Stdin: e.options.Stdin, Stdout: &e.stdout, Stderr: &e.stderr})
	if err != nil {
		return err
	}
	const longestComplaint = 1 << 20
	var complaint string
	if e.stderr.held.Len() <= longestComplaint {
		complaint = e.stderr.held.String()
	}
	if code := claim.notExecutable(argv[0], complaint); code != 0 {
		return e.notExecutable(ctx, code)
	}
	if claim.code == unknownCode {
		return e.lost("the server says %s", claim)
	}
	if claim.relayed {
		doubt = relaysWord
	}
	if doubt != "" && e.options.Verify != VerifyNever {
		return e.lost("the server says %s, but %s, and proof needs sh and cat in the container", claim, doubt).
			withHint("use a debug container (pod.debug), or trust the server with verify=False")
	}
	e.result.ExitCode = claim.code
	return nil
}

// notExecutable reports what a shell would for a program that cannot be run.
func (e *execution) notExecutable(ctx context.Context, code int) error {
	program := oneLine(e.options.argv()[0], 200)
	reason := "not found"
	if code == exitNotExecutable {
		reason = "not executable"
	}
	if e.stderr.held.Len() == 0 {
		if _, err := fmt.Fprintf(&e.stderr, "%s: %s\n", program, reason); err != nil {
			e.client.options.Logger.DebugContext(ctx, "cannot add the reason to stderr", "error", err)
		}
	}
	e.result.ExitCode = code
	failure := &ExitError{
		Result:  e.result,
		message: fmt.Sprintf("%q is %s in %s/%s (exit code %d)", program, reason, e.result.Pod, e.result.Container, code),
	}
	switch {
	case e.options.Script != "":
		failure.hint = "a string command needs sh, which is missing: pass argv as a list, or use pod.debug"
	case strings.Contains(program, " "):
		failure.hint = "a list is argv, one word in each item: split it, or pass a string to have sh do so"
	}
	return failure
}
