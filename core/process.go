package core

import (
	"context"
	"io"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// A Process is a command that outlives connections, and the client that started it. Its output is kept in a
// spool: a folder in its container. It is safe for concurrent use, and holds no connection between calls.
//
// Each call reconnects for up to 5 minutes of an outage, and then fails with [KindLost].
// It fails so at once if the container has stopped or restarted before the command's end.
type Process struct{ process *command.Process }

// StartOptions describe a [Process]. The fields other than ID are as in [ExecOptions].
type StartOptions struct {
	// ID names the run in its container. It is required: up to 63 letters, digits, dots, dashes and underscores.
	ID        string
	Command   []string
	Script    string
	Container string
	Env       map[string]string
	Workdir   string
	// Stdin is read to its end, and stored in the container, before the command starts.
	Stdin    io.Reader
	ReadOnly bool
}

// Start starts a command in one pod, and returns without waiting for it. If the container has a run of
// that id, from any client, Start joins that, or if it is another command fails with [KindConflict].
// So it may be called again after any error, and the command runs once while the container lives.
func (c *Client) Start(ctx context.Context, target Target, options StartOptions) (*Process, error) {
	return newProcess(c.commands.Start(ctx, options.request(target), options.ID))
}

func (o StartOptions) request(target Target) command.Request {
	return command.Request{
		Target: lookup.Target(target), Container: o.Container, Command: o.Command, Script: o.Script, Env: o.Env,
		Workdir: o.Workdir, Stdin: o.Stdin, ReadOnly: o.ReadOnly,
	}
}

// JoinOptions name a [Process].
type JoinOptions struct {
	ID string
	// Container defaults to the one that kubectl would pick.
	Container string
}

// Join returns the run of an id, which any client may have started. It never starts anything.
func (c *Client) Join(ctx context.Context, target Target, options JoinOptions) (*Process, error) {
	return newProcess(c.commands.Join(ctx, lookup.Target(target), options.Container, options.ID))
}

func newProcess(process *command.Process, err error) (*Process, error) {
	if err != nil {
		return nil, public(err)
	}
	return &Process{process}, nil
}

// ID returns the name by which [Client.Join] finds the process.
func (p *Process) ID() string { return p.process.ID }

// Pod returns the name of the pod in which it runs.
func (p *Process) Pod() string { return p.process.Pod() }

// String names the process for messages.
func (p *Process) String() string { return p.process.String() }

// Poll returns the exit code, or -1 while the command runs or any process holds its output open.
func (p *Process) Poll(ctx context.Context) (int, error) {
	code, err := p.process.Poll(ctx)
	return code, public(err)
}

// WaitOptions are for [Process.Wait] alone, and not for [Client.Wait]: they say where a command's output goes.
// The zero value holds it in the Result.
type WaitOptions struct {
	// Stdout and Stderr, if set, get that stream in place of the Result, with no limit.
	Stdout, Stderr io.Writer
	// EchoStdout and EchoStderr, if set, get a copy of the streams as they arrive.
	EchoStdout, EchoStderr io.Writer
	// MaxOutput limits the bytes held in the Result. Zero means [DefaultMaxOutput].
	MaxOutput int64
}

// Wait returns the command's output from its start, and its code, as [Client.Exec] does. The Result is never nil.
// It neither ends the command, even when ctx ends, nor removes the spool.
func (p *Process) Wait(ctx context.Context, options WaitOptions) (*Result, error) {
	return outcome(p.process.Wait(ctx, capture.Options(options)))
}

// Kill sends SIGTERM to the command and all that it has started, and after a second SIGKILL.
// It returns when they have ended. For a command that has ended it does nothing.
func (p *Process) Kill(ctx context.Context) error { return public(p.process.Kill(ctx)) }

// Discard removes the spool, and so frees the id. While the command runs that is a [KindConflict].
func (p *Process) Discard(ctx context.Context) error { return public(p.process.Discard(ctx)) }
