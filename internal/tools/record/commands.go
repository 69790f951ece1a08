package record

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// A recordedCommand has not been masked yet. The recorder's lock guards it.
type recordedCommand struct {
	recording.Command
	namespace, runID string
	began            time.Time
	env              map[string]string

	stdout, stderr, stdin bytes.Buffer
	awaitsInput           bool // its stdin has not ended
	tooLarge, hasSpoken   bool
}

// notableSilence is longer than a command takes only to be reached.
const notableSilence = 500 * time.Millisecond

var transfers = map[string]string{"read": "read", "download": "download", "write": "upload", "upload": "upload"}

func (r *Recorder) recordCommand(ctx context.Context, call *command.Call, do func(context.Context) error) error {
	c := r.begin(ctx, call)
	if c == nil {
		return do(ctx)
	}
	call.Stdout.Tap = outputTap{recorder: r, command: c, to: &c.stdout}
	call.Stderr.Tap = outputTap{recorder: r, command: c, to: &c.stderr}
	if call.Stdin != nil {
		call.Stdin.Tap = func(data []byte, err error) { r.noteInput(c, data, err) }
	}
	err := do(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	c.Converses = c.Converses || c.awaitsInput
	c.Duration.Duration = time.Since(c.began).Round(time.Millisecond)
	switch {
	case !call.MayHaveRun || call.Action.Joined && r.hasStarted(c):
		r.commands = slices.DeleteFunc(r.commands, func(other *recordedCommand) bool { return other == c })
	case call.NoProgram:
		c.ExitCode, c.End = call.ExitCode, recording.EndNoProgram
	case call.ExitCode != status.UnknownCode:
		c.ExitCode, c.End = call.ExitCode, ""
	case fault.Is(err, fault.Lost) && call.Action.Name != "start":
		c.End = recording.EndLost
	}
	if call.MayHaveRun {
		r.joinResumed(c, call)
	}
	return err
}

// hasStarted reports whether the run has started a process of that id before. The caller holds the lock.
func (r *Recorder) hasStarted(c *recordedCommand) bool {
	return slices.ContainsFunc(r.commands, func(other *recordedCommand) bool {
		return other != c && other.isProcess(c.runID, c.namespace, c.Pod)
	})
}

func (c *recordedCommand) isProcess(id, namespace, pod string) bool {
	return c.runID == id && c.namespace == namespace && c.Pod == pod
}

// begin returns where a call is recorded, or nil if the simulator answers it by itself.
func (r *Recorder) begin(ctx context.Context, call *command.Call) *recordedCommand {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteRun(ctx)
	action, in := call.Action, call.Container
	if action.Name == "close" || action.Name == "debug_session" {
		return nil
	}
	if action.Name == "wait" { // it gets all of the output, each time
		for _, c := range slices.Backward(r.commands) {
			if c.isProcess(action.RunID, in.Namespace, in.Pod) {
				r.dropOutput(c)
				return c
			}
		}
		r.notReplayed("a process that another run has started")
		return nil
	}
	c := &recordedCommand{
		Command: recording.Command{
			Pod: in.Pod, Container: in.Name, Argv: action.Command, Debug: action.Name == "debug",
			Transfer: transfers[action.Name], Path: action.Path, Workdir: call.Request.Workdir, End: recording.EndNever,
		},
		namespace: in.Namespace, runID: action.RunID, began: time.Now(), env: call.Request.Env,
		awaitsInput: call.Stdin != nil,
	}
	if c.Debug || strings.HasPrefix(in.Name, "kstar-debug-") {
		c.Container = ""
	}
	r.commands = append(r.commands, c)
	return c
}

type outputTap struct {
	recorder *Recorder
	command  *recordedCommand
	to       *bytes.Buffer
}

func (t outputTap) Write(p []byte) (int, error) {
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	c := t.command
	c.Converses = c.Converses || c.awaitsInput
	if since := time.Since(c.began); !c.hasSpoken && since > notableSilence {
		c.Silence.Duration = since.Truncate(time.Millisecond)
	}
	c.hasSpoken = true
	c.tooLarge = c.tooLarge || !t.recorder.hasRoomFor(len(p))
	if c.tooLarge {
		t.recorder.dropOutput(c)
		return len(p), nil
	}
	return t.to.Write(p)
}

// dropOutput gives a command's room to others. The caller holds the lock.
func (r *Recorder) dropOutput(c *recordedCommand) {
	r.held -= c.stdout.Len() + c.stderr.Len()
	c.stdout, c.stderr = bytes.Buffer{}, bytes.Buffer{}
}

func (r *Recorder) noteInput(c *recordedCommand, data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.stdin.Write(data[:min(len(data), recording.MaxDigested-c.stdin.Len())])
	c.awaitsInput = c.awaitsInput && !errors.Is(err, io.EOF)
}

// masked returns the command as it is written.
func (c *recordedCommand) masked(secrets *secret.Set, salt string) recording.Command {
	// A guess, or a value that the script has only come across in a Secret, is not masked in a replay's digest.
	// A digest of its text would let anyone test passwords against the recording.
	digest := func(input string) string {
		if secrets.Hide(input) != secret.RedactCommand(input, secrets) {
			return recording.Any
		}
		return recording.Digest(salt, secrets.Hide(input))
	}
	out := c.Command
	out.Argv = nil
	out.Path, out.Workdir = secret.RedactCommand(c.Path, secrets), secret.RedactCommand(c.Workdir, secrets)
	for _, word := range c.Argv {
		out.Argv = append(out.Argv, secret.RedactCommand(word, secrets))
	}
	out.Env, out.Stdin = digest(recording.EnvText(c.env)), digest(c.stdin.String())
	if c.awaitsInput || c.Transfer == "upload" { // an archive has the times of its files
		out.Stdin = recording.Any
	}
	stdout, stderr := c.stdout.String(), c.stderr.String()
	if c.End == recording.EndLost || c.End == recording.EndNever {
		stdout, stderr = secrets.RedactCutEnd(stdout), secrets.RedactCutEnd(stderr)
	}
	out.Stdout = recording.Text(secret.RedactCommand(stdout, secrets))
	out.Stderr = recording.Text(secret.RedactCommand(stderr, secrets))
	if c.Transfer != "" && string(out.Stdout) != c.stdout.String() {
		out.Stdout = recording.Text(maskFiles(stdout, secrets))
		_, rest, _ := scripts.CutChecksum(string(out.Stderr)) // which is of the content before it was masked
		out.Stderr = recording.Text(rest)
	}
	out.Duration.Duration = max(c.Duration.Duration, c.Silence.Duration) // it has none yet if the run has left it behind
	if c.tooLarge {
		out.End = recording.EndTooLarge
	}
	return out
}

// maskFiles masks what a download has sent, and keeps its stated lengths true. Of one that was cut, a part is left.
func maskFiles(sent string, secrets *secret.Set) string {
	body := bufio.NewReader(strings.NewReader(sent))
	head, err := scripts.ReadHead(body)
	head.Size = 0
	if err != nil || !head.Mode.IsDir() {
		content, _ := io.ReadAll(body) // it is in memory
		return head.String() + secret.RedactCommand(string(content), secrets)
	}
	out := bytes.NewBufferString(head.String())
	from, to := scripts.NewArchive(body), tar.NewWriter(out)
	for entry, err := from.Next(); err == nil; entry, err = from.Next() {
		content, _ := io.ReadAll(from) // Next fails too
		masked := secret.RedactCommand(string(content), secrets)
		entry.Name = secret.RedactCommand(entry.Name, secrets)
		entry.Linkname = secret.RedactCommand(entry.Linkname, secrets)
		entry.Size = int64(len(masked))
		if to.WriteHeader(entry) == nil {
			_, _ = io.WriteString(to, masked) // to memory
		}
	}
	_ = to.Close() // to memory
	return out.String()
}
