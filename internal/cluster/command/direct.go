package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/status"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/termtext"
)

// direct runs the command untouched, and believes a status that the container runtime has written.
type direct struct {
	*execution
	doubt string // why a relay may have written the status in the runtime's place, or empty
}

func (d *direct) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	return d.findAndPrefetch(ctx, d.request.argv(), d.request.Stdin != nil)
}

func (d *direct) Run(ctx context.Context) error {
	argv := d.request.argv()
	claim, err := d.attempt(ctx, argv, wire.Streams{Stdin: d.request.Stdin, Stdout: d.Stdout, Stderr: d.Stderr})
	if err != nil {
		return err
	}
	const longestComplaint = 1 << 20
	var complaint string
	if d.Stderr.Held.Len() <= longestComplaint {
		complaint = d.Stderr.Held.String()
	}
	if code := claim.notExecutable(argv[0], complaint); code != 0 {
		return d.notExecutable(code)
	}
	if claim.code == status.UnknownCode {
		return d.lost("the server says %s", claim)
	}
	if claim.relayed {
		d.doubt = fromRelay
	}
	if d.doubt != "" && d.request.Verify != VerifyNever {
		return d.lost("the server says %s, but %s, and proof needs sh and cat in the container", claim, d.doubt).
			WithHint("use a debug container (pod.debug), or trust the server with verify=False")
	}
	d.ExitCode = claim.code
	return nil
}

// notExecutable reports what a shell would for a program that cannot be run.
func (e *execution) notExecutable(code int) error {
	program := termtext.Excerpt(e.request.argv()[0], 200)
	reason := "not found"
	if code == exitNotExecutable {
		reason = "not executable"
	}
	if e.Stderr.Held.Len() == 0 {
		fmt.Fprintf(e.Stderr, "%s: %s\n", program, reason) // if this fails, the error says the same
	}
	e.ExitCode, e.MayHaveRun = code, true
	failure := fault.New(fault.Exit, "%q is %s in %s (exit code %d)", program, reason, e.Container, code)
	switch {
	case e.request.Script != "":
		return failure.WithHint("a string command needs sh, which is missing: pass argv as a list, or use pod.debug")
	case strings.Contains(program, " "):
		return failure.WithHint("a list is argv, one word in each item: split it, or pass a string to have sh do so")
	}
	return failure
}
