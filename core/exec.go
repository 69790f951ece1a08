package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/remote"
)

// Verify says when a command's outcome is proved from inside the container, which needs sh and cat.
type Verify string

const (
	// VerifyAuto verifies what runs under sh anyway, a command that has stdin, and any command
	// behind a relay, which answers in the container runtime's place.
	VerifyAuto Verify = "auto"
	// VerifyAlways verifies every command, and runs none that it cannot verify.
	VerifyAlways Verify = "always"
	// VerifyNever trusts the protocol's status, whoever wrote it.
	VerifyNever Verify = "never"
)

func (v Verify) validate() error {
	if v != VerifyAuto && v != VerifyAlways && v != VerifyNever {
		return errorf(KindInvalid, "verify: got %q, want auto, always or never", string(v))
	}
	return nil
}

// ExecOptions describe a command. Exactly one of Command and Script is required.
type ExecOptions struct {
	// Command is argv. No shell ever parses it.
	Command []string
	// Script runs under sh -c.
	Script string
	// Container defaults to the one that kubectl would pick.
	Container string
	// Env adds variables. It needs sh, and its values stay out of the request's URL.
	Env map[string]string
	// Workdir is the folder to run in. It needs sh.
	Workdir string
	// Stdin is sent until it or the command ends. A Read that is blocked then is not waited for.
	Stdin io.Reader
	// Stdout, if set, gets the standard output in place of [Result.Stdout], with no limit.
	Stdout io.Writer
	// EchoStdout and EchoStderr, if set, get a copy of the streams as they arrive.
	EchoStdout, EchoStderr io.Writer
	// MaxOutput limits the bytes held in the Result. Zero means [DefaultMaxOutput].
	MaxOutput int64
	// Verify defaults to the client's setting.
	Verify Verify
}

// Exec runs a command in a container, at most once, and returns when it has ended and its output
// is closed. A nil error means that it is known to have exited with 0, and that its output is whole.
//
// Any other code is an [*ExitError]. If the outcome is unknown the error is of [KindLost], or, when
// ctx ended, of [KindTimeout] or [KindCanceled]; the command may then still be running, as the exec
// API cannot stop one. The Result is not nil whenever the command may have run.
func (c *Client) Exec(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	options.Verify = cmp.Or(options.Verify, c.options.Verify)
	if err := options.validate(); err != nil {
		return nil, err
	}
	_, pod, err := c.findPod(ctx, target)
	if err != nil {
		return nil, err
	}
	container, err := pickContainer(pod, options.Container)
	if err != nil {
		return nil, err
	}
	if err := requireRunning(pod, container); err != nil {
		return nil, err
	}

	memory := &budget{limit: cmp.Or(options.MaxOutput, DefaultMaxOutput)}
	e := &execution{
		client:  c,
		options: options,
		result:  &Result{ExitCode: -1, Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name},
		stdout:  sink{budget: memory, to: options.Stdout, echo: options.EchoStdout},
		stderr:  sink{budget: memory, echo: options.EchoStderr},
	}
	started := time.Now()
	err = e.run(ctx)
	if err != nil && !e.mayHaveRun && e.result.ExitCode < 0 {
		return nil, err
	}
	e.result.Duration = time.Since(started)
	e.result.Stdout, e.result.Stderr = e.stdout.held.String(), e.stderr.held.String()
	if err != nil {
		return e.result, err
	}
	return e.result, e.result.exitError(e.String(), e.result.Stderr)
}

// maxWord is a little under the 128 KiB that Linux allows an argument.
const maxWord = 131_000

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (o ExecOptions) validate() error {
	hasNUL := func(s string) bool { return strings.Contains(s, "\x00") }
	switch {
	case len(o.Command) > 0 && o.Script != "":
		return errorf(KindInvalid, "a command is argv or a script, not both")
	case strings.TrimSpace(o.argv()[0]) == "" || len(o.Command) == 0 && strings.TrimSpace(o.Script) == "":
		return errorf(KindInvalid, "the command is empty")
	case strings.HasPrefix(o.argv()[0], "-"):
		return errorf(KindInvalid, "the command starts with %.40q, which is an option and no program", o.argv()[0])
	case slices.ContainsFunc(o.argv(), hasNUL) || hasNUL(o.Workdir):
		return errorf(KindInvalid, "a command line cannot hold a NUL byte").withHint("pass binary data on stdin")
	case slices.ContainsFunc(o.argv(), func(word string) bool { return len(word) > maxWord }):
		return errorf(KindLimit, "the command has a word of more than %d bytes, which Linux would refuse", maxWord).withHint("pass it on stdin")
	case o.MaxOutput < 0:
		return errorf(KindInvalid, "the output limit %d is negative", o.MaxOutput)
	}
	for name, value := range o.Env {
		if !identifier.MatchString(name) || strings.HasPrefix(name, "kstar_") {
			return errorf(KindInvalid, "env: %q cannot be set through sh", name).
				withHint("a name is letters, digits and _, and starts with neither a digit nor kstar_")
		}
		if hasNUL(value) {
			return errorf(KindInvalid, "env: the value of %s holds a NUL byte", name)
		}
	}
	return o.Verify.validate()
}

func (o ExecOptions) argv() []string {
	if len(o.Command) > 0 {
		return o.Command
	}
	if strings.HasPrefix(o.Script, "-") || strings.HasPrefix(o.Script, "+") {
		return []string{"sh", "-c", " " + o.Script} // not an option
	}
	return []string{"sh", "-c", o.Script}
}

// An execution is one call of Exec. It may make two attempts, of which only one can run the command.
type execution struct {
	client         *Client
	options        ExecOptions
	result         *Result
	stdout, stderr sink
	mayHaveRun     bool
}

// String names the command for messages. Arguments may be secret, so it leaves them out.
func (e *execution) String() string {
	what := "the shell command"
	if len(e.options.Command) > 0 {
		what = fmt.Sprintf("%q", oneLine(e.options.Command[0], 80))
	}
	return fmt.Sprintf("%s in %s/%s", what, e.result.Pod, e.result.Container)
}

// run returns nil if it has set the exit code, and the code speaks for itself.
func (e *execution) run(ctx context.Context) error {
	o := e.options
	needsWrapper := o.Verify == VerifyAlways || len(o.Env) > 0 || o.Workdir != ""
	if o.Verify == VerifyNever && !needsWrapper {
		return e.runPlain(ctx, "")
	}
	plainArgv := !needsWrapper && o.Script == "" && o.Stdin == nil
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
		return errorf(KindFailed, "%s was not run: env, workdir and verify need %s, which the container lacks", e, string(missing)).
			withHint("run it without them, or from a debug container (pod.debug)")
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
	if len(e.options.Command) > remote.MaxArgs {
		return errorf(KindLimit, "%s was not run: a command of more than %d words cannot be verified", e, remote.MaxArgs).
			withHint("pass them to xargs on stdin")
	}
	run := remote.Wrap(remote.Command{
		Argv: e.options.argv(), Env: e.options.Env, Workdir: e.options.Workdir,
		Stdin: e.options.Stdin, Stdout: &e.stdout, Stderr: &e.stderr,
	})
	claim, err := e.attempt(ctx, run.Argv, streams{Stdin: run.Stdin, Stdout: run.Stdout, Stderr: run.Stderr, Heartbeat: true})
	report, flushErr := run.Close()
	switch {
	case report.Complete: // whatever became of the connection afterwards
		e.result.ExitCode, e.result.Verified = report.ExitCode, true
		return nil
	case report.Refusal != "":
		e.mayHaveRun = false
		return e.wrapperRefused(report.Refusal)
	case err != nil:
		return err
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
	if code := claim.notExecutable(argv[0], e.stderr.held.String()); code != 0 {
		return e.notExecutable(ctx, code)
	}
	if claim.code < 0 {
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
