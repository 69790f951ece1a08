// Package command runs commands in containers, and reports only the outcomes that it knows.
//
// Every command takes one path, [Run]: resolve the container, pass the gate, run, and
// make the [Result]. What differs between commands is their [Runner]:
//
//   - direct runs argv as it is, and takes the container runtime's word for the exit code;
//   - wrapped runs it under a shell script that proves the exit code from inside the container;
//   - probing finds out which of those two is needed;
//   - onSession sends it to a shell that is already running in the container;
//   - starting, waiting and resumable keep its output in a spool in the container, so that it outlives connections.
//
// Package debug has one more, which runs the command as an ephemeral container.
package command

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// A Runner is one way to run a command. It serves one [Call].
type Runner interface {
	// Resolve finds the container. It changes nothing.
	Resolve(ctx context.Context) (lookup.ContainerInstance, error)
	// Run runs the command and fills in the call. An exit code other than 0 is no error.
	Run(ctx context.Context) error
}

// A Call is one command on its way through [Run].
type Call struct {
	// Action is what the gate is told. Run adds the container and the exit code, and the call itself as its Detail.
	Action effect.Effect
	// What names the command in messages. It leaves out the arguments, which may be secret.
	What string
	// Request is what the caller has asked for. The guard rails judge its Target before any request is made.
	Request Request
	// Container is set once it has been resolved.
	Container lookup.ContainerInstance

	// Stdin is the request's, for an observer at the gate. It is nil if there is none.
	Stdin *Input

	// The runner sets the rest.
	Stdout, Stderr *capture.Stream
	MayHaveRun     bool
	NoProgram      bool // the runtime could not execute it, and ExitCode is what a shell would give
	ExitCode       int
	Verified       bool
	Duration       time.Duration // if zero, it is all the time that the runner has taken
}

// NewCall returns a call whose outcome is not known yet.
func NewCall(action effect.Effect, what string, request Request) *Call {
	call := &Call{Action: action, What: what, Request: request, ExitCode: status.UnknownCode}
	call.Stdout, call.Stderr = request.Output.Streams()
	if request.Stdin != nil {
		call.Stdin = &Input{source: request.Stdin}
		call.Request.Stdin = call.Stdin
	}
	return call
}

// CallOf returns the command that an effect is, or nil if it is another effect or none.
func CallOf(e *effect.Effect) *Call {
	if e == nil {
		return nil
	}
	call, _ := e.Detail.(*Call)
	return call
}

// String names the command and its container.
func (c *Call) String() string { return c.What + " in " + c.Container.String() }

// An Input is a command's stdin.
type Input struct {
	// Tap, which an observer at the gate may set before the command runs, is told of each read. It may be called
	// after the command has ended.
	Tap func(data []byte, err error)

	source io.Reader
}

func (in *Input) Read(p []byte) (int, error) {
	n, err := in.source.Read(p)
	if in.Tap != nil {
		in.Tap(p[:n], err)
	}
	return n, err
}

// A Result is what a command has produced. Package core documents its fields.
type Result struct {
	ExitCode                  int
	Stdout, Stderr            string
	Duration                  time.Duration
	Namespace, Pod, Container string
	Verified                  bool
	ID                        string
}

// Run takes a call through the pipeline. The Result is not nil whenever the command may have run.
// A code other than 0 is an error of kind [fault.Exit].
func Run(ctx context.Context, c *api.Client, call *Call, runner Runner) (*Result, error) {
	action := &call.Action
	action.Policy, action.Target, action.Detail = c.Policy, c.Named(ctx, call.Request.Target.Ref()), call
	if err := effect.Permit(ctx, action); err != nil {
		return nil, err
	}
	if effect.IsWithheld(ctx, action) {
		return nil, withhold(ctx, c, call, runner)
	}
	container, err := runner.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	call.Container, action.Target = container, container.AsTarget()
	err = effect.Do(ctx, action, func(ctx context.Context) error {
		if call.Request.OnStart != nil {
			call.Request.OnStart()
		}
		began := time.Now()
		err := runner.Run(ctx)
		call.Duration, action.MayHaveRun = cmp.Or(call.Duration, time.Since(began)), call.MayHaveRun
		if call.ExitCode != status.UnknownCode {
			action.ExitCode = &call.ExitCode
		}
		if err != nil || call.ExitCode == 0 || call.ExitCode == status.UnknownCode {
			return err
		}
		return ExitError(call.String(), call.ExitCode, call.Stderr.End(), c.Policy.Secrets(ctx))
	})
	if err != nil && !call.MayHaveRun {
		return nil, err
	}
	return &Result{
		ExitCode: call.ExitCode, Stdout: call.Stdout.Held.String(), Stderr: call.Stderr.Held.String(),
		Namespace: call.Container.Namespace, Pod: call.Container.Pod, Container: call.Container.Name,
		Duration: call.Duration, Verified: call.Verified, ID: action.RunID,
	}, err
}

// ExitError returns the error for a command that has exited with code. It quotes the last lines of output.
func ExitError(subject string, code int, output string, secrets *secret.Set) error {
	const maxLines, maxBytes = 3, 390
	// Secrets are hidden before the output is shortened, which could cut one in two.
	output = secrets.HideInCommand(output[max(0, len(output)-capture.EndSize):])
	lines := strings.FieldsFunc(secrets.Tail(output, maxBytes), func(r rune) bool { return r == '\n' || r == '\r' })
	lastLines := strings.Join(lines[max(0, len(lines)-maxLines):], " | ")
	return fault.New(fault.Exit, "%s exited with code %d%s", subject, code, termtext.Detail(lastLines))
}
