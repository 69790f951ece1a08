package core

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"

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
	// Resumable runs it as a [Process], which survives broken connections and is always verified.
	// When ctx ends it is killed. After any other error [Result.ID] names it for [Client.Join].
	Resumable bool
	// ReadOnly is the caller's word that it changes nothing, without which a read-only client does not run it.
	ReadOnly bool

	// For a command that is kstar's own, these say what it does, and to which file.
	action, path string
	// pinned refuses a pod that has replaced the one with the target's UID.
	pinned bool
	// session, if not nil, runs it on one of its shells.
	session *Session
	// clearance, if not nil, must have returned nil before it starts.
	clearance func() error
}

// Exec runs a command in a container, at most once, and returns when it has ended and its output
// is closed. A nil error means that it is known to have exited with 0, and that its output is whole.
//
// Any other code is an [*ExitError]. If the outcome is unknown the error is of [KindLost], or, when
// ctx ended, of [KindTimeout] or [KindCanceled]; the command may then still be running, as the exec
// API cannot stop one (but see [ExecOptions.Resumable]). The Result is not nil whenever the command may have run.
func (c *Client) Exec(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	options.Verify = cmp.Or(options.Verify, c.options.Verify)
	if err := cmp.Or(options.validate(), c.permitAction(ctx, cmp.Or(options.action, "exec"), options.ReadOnly)); err != nil {
		return nil, err
	}
	if options.Resumable {
		return c.execResumable(ctx, target, options)
	}
	if !utf8.ValidString(strings.Join(options.argv(), " ") + " " + options.Workdir) {
		return nil, errorf(KindInvalid, "the exec API takes only a command line that is UTF-8").withHint("pass binary data on stdin, or in env")
	}
	if at, uid, known := options.session.whereabouts(); known {
		return c.execIn(ctx, at, uid, options)
	}
	return c.findAndExec(ctx, target, options)
}

func (c *Client) execIn(ctx context.Context, at place, uid types.UID, options ExecOptions) (*Result, error) {
	return c.performCommand(ctx, options.deed("exec", at, uid), func(ctx context.Context) (*Result, error) { return c.execute(ctx, at, uid, options) })
}

// findContainer returns a running container.
func (c *Client) findContainer(ctx context.Context, target Target, name string, pinned bool) (sighting, error) {
	find := c.findPodByName
	if pinned {
		find = c.findPodByUID
	}
	pod, err := find(ctx, target)
	if err != nil {
		return sighting{}, err
	}
	container, err := runningContainer(pod, name)
	return sighting{place{pod.Namespace, pod.Name, container.Name}, pod.UID, container.Restarts}, err
}

func (o ExecOptions) deed(action string, at place, uid types.UID) *deed {
	d := podDeed(cmp.Or(o.action, action), at, uid)
	if d.readOnly, d.path = o.ReadOnly, o.path; o.action == "" {
		d.command = o.argv()
	}
	return d
}

func (c *Client) execute(ctx context.Context, at place, uid types.UID, options ExecOptions) (*Result, error) {
	memory := &budget{limit: cmp.Or(options.MaxOutput, DefaultMaxOutput)}
	e := &execution{
		client:  c,
		options: options,
		place:   at,
		uid:     uid,
		result:  at.newResult(),
		stdout:  sink{budget: memory, to: options.Stdout, echo: options.EchoStdout},
		stderr:  sink{budget: memory, echo: options.EchoStderr},
	}
	started := time.Now()
	err := e.run(ctx)
	if err != nil && !e.mayHaveRun && e.result.ExitCode == unknownCode {
		return nil, err
	}
	e.result.Duration = time.Since(started)
	e.result.Stdout, e.result.Stderr = e.stdout.held.String(), e.stderr.held.String()
	if err != nil {
		return e.result, err
	}
	return e.result, c.exitError(ctx, e.result, e.String(), e.result.Stderr)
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

func (o ExecOptions) checkWrappable() error {
	if len(o.Command) > remote.MaxArgs {
		return errorf(KindLimit, "%s was not run: a command of more than %d words cannot be verified", o.what(), remote.MaxArgs).
			withHint("pass them to xargs on stdin")
	}
	return nil
}

// what names the command for messages. Arguments may be secret, so it leaves them out.
func (o ExecOptions) what() string {
	if o.action != "" {
		return "the " + o.action
	}
	if len(o.Command) > 0 {
		return strconv.Quote(oneLine(o.Command[0], 80))
	}
	return "the shell command"
}

func (o ExecOptions) needsWrapper() bool {
	return o.Verify == VerifyAlways || len(o.Env) > 0 || o.Workdir != ""
}

// isPlainArgv reports whether it is wrapped only behind a relay.
func (o ExecOptions) isPlainArgv() bool {
	return o.Verify == VerifyAuto && !o.needsWrapper() && o.Script == "" && o.Stdin == nil
}

func (o ExecOptions) command() remote.Command {
	return remote.Command{Argv: o.argv(), Env: o.Env, Workdir: o.Workdir, Stdin: o.Stdin}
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
