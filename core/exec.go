package core

import (
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// A Target names one pod.
type Target struct {
	// Namespace is the pod's. Empty means the client's.
	Namespace string
	// Name is "web-0", "pod/web-0", or a workload or service as kubectl spells it, such as
	// "deploy/web". That means its best pod: ready before running, and terminating last.
	Name string
	// UID, if set, makes a call fail with [KindNotFound] if a later pod has taken the name.
	// Only [Client.Status] goes by the name alone, as its result says which pod it is of.
	UID types.UID
}

// Verify says when a command's outcome is proved from inside the container, which needs sh and cat.
type Verify string

const (
	// VerifyAuto verifies what runs under sh anyway, a command that has stdin, and any command
	// behind a relay: a proxy that answers in the container runtime's place.
	VerifyAuto = Verify(command.VerifyAuto)
	// VerifyAlways verifies every command, and runs none that it cannot verify.
	VerifyAlways = Verify(command.VerifyAlways)
	// VerifyNever trusts the protocol's status, whoever wrote it.
	VerifyNever = Verify(command.VerifyNever)
)

// DefaultMaxOutput is how many bytes of a command's output are held in memory at most: 256 MiB.
const DefaultMaxOutput = capture.DefaultLimit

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
	// If it fails or is cut off, a verified command is killed before it can take that for the end.
	Stdin io.Reader
	// Stdout and Stderr, if set, get that stream in place of the Result, with no limit.
	Stdout, Stderr io.Writer
	// EchoStdout and EchoStderr, if set, get a copy of the streams as they arrive.
	EchoStdout, EchoStderr io.Writer
	// MaxOutput limits the bytes held in the Result. Zero means [DefaultMaxOutput].
	MaxOutput int64
	// Verify defaults to the client's setting.
	Verify Verify
	// Resumable runs it as a [Process], which survives broken connections and is always verified.
	// When ctx ends it is killed. After any other error [Result.ID] names it for [Client.Join].
	Resumable bool
	// ReadOnly says that the command changes nothing. Without it, a read-only client does not run it.
	ReadOnly bool
	// Terminal, if set, runs it on a terminal, which is then its stdin and both of its outputs.
	Terminal *Terminal
	// OnStart, if set, is called when the container has been found and the command may be sent.
	OnStart func()
}

// A Terminal is one that the container runtime makes for a command. Putting the local one into raw mode is
// the caller's job.
type Terminal struct {
	// Resize, if set, is called on a goroutine of its own as the command starts. It calls send with the
	// size in characters, at once and after each change, and must return when ctx ends.
	Resize func(ctx context.Context, send func(width, height uint16))
}

func (o ExecOptions) request(target Target) command.Request {
	return command.Request{
		Target: lookup.Target(target), Container: o.Container, Command: o.Command, Script: o.Script, Env: o.Env,
		Workdir: o.Workdir, Stdin: o.Stdin, Verify: command.Verify(o.Verify), Resumable: o.Resumable, ReadOnly: o.ReadOnly,
		Terminal: (*wire.Terminal)(o.Terminal), OnStart: o.OnStart,
		Output: capture.Options{
			Stdout: o.Stdout, Stderr: o.Stderr, EchoStdout: o.EchoStdout, EchoStderr: o.EchoStderr, MaxOutput: o.MaxOutput,
		},
	}
}

// A Result is what a command produced. Beside an error it holds what had arrived by then.
type Result struct {
	// ExitCode is -1 unless it is known.
	ExitCode int
	// Stdout and Stderr hold the bytes as they came, which need not be UTF-8.
	Stdout, Stderr            string
	Duration                  time.Duration
	Namespace, Pod, Container string
	// Verified is whether the code and the end of both streams were proved from inside the
	// container. If not, the code is the one that the container runtime has reported.
	Verified bool
	// ID names a [Process] or a resumable command, and is otherwise empty.
	ID string
}

// outcome returns what a command has given in this package's types.
func outcome(result *command.Result, err error) (*Result, error) {
	if fault.Is(err, fault.Exit) {
		err = &ExitError{Result: (*Result)(result), message: err.Error(), hint: fault.HintOf(err)}
	}
	return (*Result)(result), public(err)
}

// Exec runs a command in a container, at most once, and returns when it has ended and its output
// is closed. A nil error means that it is known to have exited with 0, and that its output is whole.
//
// Any other code is an [*ExitError]. If the outcome is unknown the error is of [KindLost], or, when
// ctx ended, of [KindTimeout] or [KindCanceled]. The command may then still be running, as the exec API
// cannot stop one (but see [ExecOptions.Resumable]). The Result is not nil whenever the command may have run.
func (c *Client) Exec(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	return outcome(c.commands.Exec(ctx, options.request(target)))
}
