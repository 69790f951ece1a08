package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/remote"
)

// A File is a file or a folder in a container. To reach it the container needs sh and a few basic
// programs, and for a folder tar.
type File struct {
	Target Target
	// Container defaults to the one that kubectl would pick.
	Container string
	// Path may start at the container's working folder.
	Path string
}

// A transfer is one run of the script that moves files.
type transfer struct {
	remote.Transfer
	client *Client
	file   File
	action string
	what   string // such as `the download of "/a" from web-0`
}

func (c *Client) newTransfer(action, verb string, file File, wording string) *transfer {
	return &transfer{remote.Transfer{Verb: verb, Path: file.Path}, c, file, action, fmt.Sprintf(wording, file.Path, file.Target.Name)}
}

// run returns nil if the container has proved that the transfer is complete.
func (t *transfer) run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	if t.Path == "" {
		return errorf(KindInvalid, "the path in the container is empty")
	}
	if strings.Contains(t.Path, "\x00") {
		return errorf(KindInvalid, "the path in the container holds a NUL byte")
	}
	result, err := t.client.Exec(ctx, t.file.Target, ExecOptions{
		Command: t.Argv(), Container: t.file.Container, Stdin: stdin, Stdout: stdout, Verify: VerifyAlways,
		ReadOnly: stdin == nil, pinned: stdin != nil, action: t.action, path: t.Path,
	})
	if missing, ok := errors.AsType[missingTool](err); ok {
		return t.lacks(string(missing))
	}
	if _, ok := errors.AsType[*ExitError](err); ok {
		return t.refused(result)
	}
	switch {
	case err == nil && result.Stderr != "":
		t.warn(ctx, oneLine(result.Stderr, 1000))
	case result == nil || err == nil:
	case stdin != nil && ctx.Err() != nil:
		return interrupted(ctx, "during %s, which may have happened; no file is half written", t.what)
	case stdin != nil:
		return errorf(KindLost, "%s may have happened: %w", t.what, err).withHint("no file is half written, so it is safe to try again")
	case ctx.Err() != nil:
		return interrupted(ctx, "during %s; the sender may stay blocked in the container", t.what)
	default:
		return errorf(KindUnavailable, "%s was cut, and nothing was kept: %w", t.what, err)
	}
	return err
}

func (t *transfer) warn(ctx context.Context, message string) {
	t.client.options.Logger.WarnContext(ctx, t.what+": "+message)
}

func (t *transfer) lacks(program string) error {
	return errorf(KindFailed, "%s needs %s, which the container lacks", t.what, program).
		withHint(`use a pod.debug_session with this container's user (user="target") as the target: there its files are under /proc/1/root, unless the pod shares its process numbers`)
}

// refused words the script's own failure, whose reasons are in the C library's words.
func (t *transfer) refused(result *Result) error {
	reason := oneLine(result.Stderr, 400)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(result.Stderr, word) })
	}
	failure := errorf(KindFailed, "%s failed: %s", t.what, reason)
	switch {
	case result.ExitCode == remote.TransferLacksTool:
		return t.lacks(reason)
	case result.ExitCode == remote.TransferNotWhole:
		return errorf(KindUnavailable, "%s arrived cut, and nothing was kept", t.what)
	case result.ExitCode == remote.TransferWrongType && t.Verb == remote.PutVerb && !says("is a link to"):
		failure.kind, failure.hint = KindInvalid, "give the path that the file itself is to have"
	case result.ExitCode == remote.TransferWrongType:
		failure.kind = KindInvalid
	case result.ExitCode == remote.TransferUnreachable && says("No such file", "Not a directory") && (t.Verb == remote.GetVerb || t.Verb == remote.ReadVerb):
		return errorf(KindNotFound, "%s/%s has no file %q", result.Pod, result.Container, t.Path)
	case says("Permission denied", "Read-only file system"):
		failure.kind = KindForbidden
	case reason == "":
		return errorf(KindFailed, "%s ended with code %d", t.what, result.ExitCode)
	}
	return failure
}

// progress returns where a copy of the bytes goes. total is zero if it is not known.
func (t *transfer) progress(total int64) io.WriteCloser {
	if t.client.options.Progress == nil {
		return noProgress{io.Discard}
	}
	return t.client.options.Progress(t.what, total)
}

type noProgress struct{ io.Writer }

func (noProgress) Close() error { return nil }

// localError makes an [*Error] of what package files returns.
func localError(err error) error {
	if err == nil {
		return nil
	}
	if passing, ok := errors.AsType[*Error](err); ok {
		return passing
	}
	return &Error{kind: fault.KindOf(err), hint: fault.HintOf(err), err: err}
}
