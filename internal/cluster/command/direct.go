package command

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// ErrNoProof marks the error for a status that cannot be believed, from a container that cannot run the wrapper.
var ErrNoProof = errors.New("proof needs sh and cat in the container")

// direct runs the command untouched, and believes a status that the container runtime has written.
type direct struct{ *execution }

func (d *direct) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	return d.find(ctx, d.Request.argv(), d.streams())
}

// streams returns those of the command itself.
func (e *execution) streams() wire.Streams {
	return wire.Streams{Stdin: e.Request.Stdin, Stdout: e.Stdout, Stderr: e.Stderr, Terminal: e.Request.Terminal}
}

func (d *direct) Run(ctx context.Context) error {
	argv := d.Request.argv()
	reported, err := d.attempt(ctx, argv, d.streams())
	if err != nil {
		return err
	}
	if code := reported.notExecutable(argv[0], d.Stderr.End()); code != 0 {
		return d.notExecutable(ctx, code)
	}
	if reported.code == status.UnknownCode {
		return d.lost("the server says %s", reported)
	}
	if reported.relayed {
		d.reasonToVerify = fromRelay
	}
	if d.reasonToVerify != "" && d.Request.Verify != VerifyNever {
		return d.lost("the server says %s, but %s, and %w", reported, d.reasonToVerify, ErrNoProof).
			WithHint("use a debug container (%s), or trust the server with %s", caller.Debug(ctx), withoutVerifying(ctx))
	}
	d.ExitCode = reported.code
	return nil
}

// notExecutable reports what a shell would for a program that cannot be run.
func (e *execution) notExecutable(ctx context.Context, code int) error {
	program := termtext.Excerpt(e.Request.argv()[0], 200)
	reason := "not found"
	if code == exitNotExecutable {
		reason = "not executable"
	}
	if e.Stderr.End() == "" {
		fmt.Fprintf(e.Stderr, "%s: %s\n", program, reason) // if this fails, the error says the same
	}
	e.ExitCode, e.MayHaveRun, e.NoProgram = code, true, true
	failure := fault.New(fault.Exit, "%q is %s in %s (exit code %d)", program, reason, e.Container, code)
	switch {
	case e.Request.Script != "":
		return failure.WithHint("%s, or use %s", caller.Words{
			Go:     "Script needs sh, which is missing: pass argv as Command",
			Script: "a string command needs sh, which is missing: pass argv as a list",
		}.For(ctx), caller.Debug(ctx))
	case strings.Contains(program, " "):
		return failure.WithHint("%s", caller.Words{
			Go:          "Command is argv, one word in each item: split it, or pass it as Script to have sh do so",
			Script:      "a list is argv, one word in each item: split it, or pass a string to have sh do so",
			CommandLine: "no shell reads the command: leave out the quotes, or put sh -c before them",
		}.For(ctx))
	case code == exitNotFound && isShell(program):
		return failure.WithHint("if the image has no shell, a debug container brings one: use %s", caller.Words{
			Go: "Client.Debug", Script: "pod.debug", CommandLine: "kstar debug -it POD -- sh",
		}.For(ctx))
	}
	return failure
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "ash", "bash", "dash", "zsh"}, path.Base(program))
}
