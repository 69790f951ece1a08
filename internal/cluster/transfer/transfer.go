// Package transfer copies files and folders into and out of containers. No file appears under its name, on
// either side, before all of it is known to have arrived.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A File is a file or a folder in a container. Package core documents its fields.
type File struct {
	Target    lookup.Target
	Container string
	Path      string
}

// A Client makes transfers in one cluster.
type Client struct {
	API      *api.Client
	Commands *command.Client
	// Progress, if not nil, returns what gets a copy of a transfer's bytes. size is zero if it is not known.
	Progress func(what string, size int64) io.WriteCloser
}

// A transfer runs the script that moves a file or a folder.
type transfer struct {
	scripts.Transfer
	client Client
	file   File
	action string // for the audit log
	what   string // for messages, such as `the download of "/a" from web-0`
	// result and pod are those of the latest run.
	result *command.Result
	pod    lookup.Target
	// retries is nil if a cut ends the transfer.
	retries *retries
}

func (c Client) newTransfer(action, verb string, file File, whatFormat string) *transfer {
	what := fmt.Sprintf(whatFormat, file.Path, file.Target.Name)
	return &transfer{
		Transfer: scripts.Transfer{Verb: verb, Path: file.Path}, client: c, file: file, action: action, what: what,
	}
}

// run returns nil if the container has proved that the transfer is complete. stdin is nil for a download.
func (t *transfer) run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	if t.Path == "" {
		return fault.New(fault.Invalid, "the path in the container is empty")
	}
	if strings.Contains(t.Path, "\x00") {
		return fault.New(fault.Invalid, "the path in the container holds a NUL byte")
	}
	writes := stdin != nil
	if writes {
		stdin = t.Stdin(stdin)
	}
	result, pod, err := t.client.Commands.ExecLocated(ctx, command.Request{
		Target: t.file.Target, Container: t.file.Container, Command: t.Argv(), Stdin: stdin,
		Output: capture.Options{Stdout: stdout}, Verify: command.VerifyAlways,
		ReadOnly: !writes, Purpose: t.action, Path: t.Path,
	})
	t.result, t.pod = result, pod
	if result != nil {
		result.Stderr = t.Reword(result.Stderr)
	}
	if missing, ok := errors.AsType[command.MissingTool](err); ok {
		return t.lacks(ctx, string(missing))
	}
	switch {
	case fault.Is(err, fault.Exit):
		return t.refused(ctx)
	case err == nil:
		if _, remarks, _ := scripts.CutChecksum(result.Stderr); remarks != "" {
			t.warn(ctx, termtext.Excerpt(remarks, 1000))
		}
	case result == nil && t.Verb == scripts.ResumeVerb:
		return t.interruption(err)
	case result == nil:
	case writes && ctx.Err() != nil:
		return fault.Interrupted(ctx, "during %s, which may have happened; no file is half written", t.what)
	case writes:
		return fault.New(fault.Lost, "%s may have happened: %w", t.what, err).
			WithHint("no file is half written, so it is safe to try again")
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "during %s, and nothing was kept", t.what)
	case fault.Is(err, fault.Lost):
		return t.interruption(fault.New(fault.Unavailable, "%w", err))
	default:
		return t.wasCut(err)
	}
	return err
}

func (t *transfer) wasCut(cause error) error {
	return fault.New(fault.Unavailable, "%s was cut, and nothing was kept: %w", t.what, cause)
}

func (t *transfer) warn(ctx context.Context, message string) {
	t.client.API.Warn(ctx, "%s: %s", t.what, message)
}

func (t *transfer) warner(ctx context.Context) func(string) {
	return func(message string) { t.warn(ctx, message) }
}

func (t *transfer) lacks(ctx context.Context, program string) error {
	return fault.New(fault.Failed, "%s needs %s, which the container lacks", t.what, program).
		WithHint("%s: there its files are under /proc/1/root, unless the pod shares its process numbers", caller.Words{
			Go:          "use a Client.DebugSession with AsTarget, and give its container",
			Script:      `use a pod.debug_session with this container's user (user="target") as the target`,
			CommandLine: "start a debug container with kstar debug -c NAME POD -- sleep 600, and copy with -c NAME",
		}.For(ctx))
}

// errNoFile tells a missing file from a missing pod.
var errNoFile = errors.New("has no file")

// refused returns the error for the script's own failure, whose reasons are in the C library's words.
func (t *transfer) refused(ctx context.Context) error {
	code, stderr := t.result.ExitCode, t.result.Stderr
	reason := termtext.Excerpt(strings.Join(lastLines(stderr, 4), "\n"), 800) // notices may come before it
	failure := fault.New(kindOfReason(stderr), "%s failed: %s", t.what, reason)
	switch {
	case code == scripts.TransferLacksTool:
		return t.lacks(ctx, reason)
	case code == scripts.TransferNotWhole && t.Sends() && reason != "":
		return t.wasCut(errors.New(reason))
	case code == scripts.TransferNotWhole:
		return fault.New(fault.Unavailable, "%s was cut on its way, and nothing was kept", t.what)
	case code == scripts.TransferChanged:
		return files.ErrChanged
	case code == scripts.TransferPassedOver:
		return t.judgeComplaints(ctx)
	case code == scripts.TransferOtherOwner:
		return t.aboutEntry(ctx, failure.WithKind(fault.Forbidden).WithHint(files.AsItsOwner))
	case code == scripts.TransferWrongType && says(stderr, "mounted by itself"):
		return t.aboutEntry(ctx, failure.WithKind(fault.Invalid).WithHint("change what is mounted there"))
	case code == scripts.TransferWrongType && t.writesOneFile() && !says(stderr, "is a link to"):
		return failure.WithKind(fault.Invalid).WithHint(wantFilePath)
	case code == scripts.TransferWrongType && says(stderr, "on only one side"):
		return t.aboutEntry(ctx, failure.WithKind(fault.Invalid).WithHint("remove it, or copy to a new folder"))
	case code == scripts.TransferWrongType && says(stderr, "states no size"):
		return t.aboutEntry(ctx, failure.WithKind(fault.Invalid).WithHint("download such a file by itself"))
	case code == scripts.TransferWrongType:
		return failure.WithKind(fault.Invalid)
	case code == scripts.TransferUnreachable && t.Sends() && says(stderr, "such file", "Not a directory"):
		return t.missing()
	case !t.Sends() && kindOfReason(stderr) == fault.Forbidden:
		return failure.WithHint("choose a folder to which the container's user may write, such as that of a volume")
	case reason == "":
		return fault.New(fault.Failed, "%s ended with code %d", t.what, code)
	}
	return failure
}

func (t *transfer) missing() error {
	err := fault.New(fault.NotFound, "%s/%s %w %q", t.result.Pod, t.result.Container, errNoFile, t.Path)
	if strings.ContainsAny(t.Path, "*?") {
		return err.WithHint("wildcards are not expanded; copy the folder, and exclude what is not wanted")
	}
	return err
}

func (t *transfer) writesOneFile() bool {
	return t.Verb == scripts.WriteVerb || t.Verb == scripts.PutVerb
}

// aboutEntry adds how to leave out the entry of a folder that the script has named in its last line.
func (t *transfer) aboutEntry(ctx context.Context, err error) error {
	name, _, found := strings.Cut(lastLines(t.result.Stderr, 1)[0], ": it")
	if !found || t.writesOneFile() {
		return err
	}
	if !t.Sends() {
		name = strings.TrimPrefix(path.Clean(name), path.Clean(t.Path)+"/")
	}
	return files.EntryError(ctx, name, err)
}

// lastLines returns at least one, which may be empty.
func lastLines(text string, most int) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[max(len(lines)-most, 0):]
}

func says(stderr string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(stderr, word) })
}

func kindOfReason(stderr string) string {
	if says(stderr, "Permission denied", "Read-only file system") {
		return fault.Forbidden
	}
	return fault.Failed
}

const wantFilePath = "give the path that the file itself is to have"

// progress returns where a copy of the bytes goes. total is zero if it is not known.
func (t *transfer) progress(total int64) io.WriteCloser {
	if t.client.Progress == nil {
		return noProgress{io.Discard}
	}
	return t.client.Progress(t.what, total)
}

type noProgress struct{ io.Writer }

func (noProgress) Close() error { return nil }
