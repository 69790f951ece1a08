package command

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// Verify says when a command's outcome is proved from inside the container. Package core documents the values.
type Verify string

// The values of [Verify].
const (
	VerifyAuto   Verify = "auto"
	VerifyAlways Verify = "always"
	VerifyNever  Verify = "never"
)

// Validate refuses any other value.
func (v Verify) Validate() error {
	if v != VerifyAuto && v != VerifyAlways && v != VerifyNever {
		return fault.New(fault.Invalid, "verify: got %q, want auto, always or never", string(v))
	}
	return nil
}

// A Request describes a command. Package core documents most of its fields.
type Request struct {
	Target    lookup.Target
	Container string
	Command   []string
	Script    string
	Env       map[string]string
	Workdir   string
	Stdin     io.Reader
	Output    capture.Options
	Verify    Verify
	Resumable bool
	ReadOnly  bool
	Terminal  *wire.Terminal
	OnStart   func()

	// Purpose and Path take the command line's place in the audit log and in messages, if the
	// command is one of kstar's own scripts. A purpose is a noun, such as "download".
	Purpose, Path string
	// NodeIsUnknown is whether the caller of [Client.ExecIn] could not read the pod, which may be on a virtual node.
	// The command is then verified if its container allows.
	NodeIsUnknown bool
	// Carrier, if set, makes the request in kstar's place. It counts as a relay, so Verify must be always or never.
	Carrier Carrier

	followsName bool // it is for a session that goes on to a pod which has replaced the target
}

func (r *Request) findPod(ctx context.Context, c *api.Client) (*corev1.Pod, error) {
	if r.followsName {
		return lookup.PodByName(ctx, c, r.Target)
	}
	return lookup.PodByUID(ctx, c, r.Target)
}

// findContainer looks up the running container that the request names.
func (r *Request) findContainer(ctx context.Context, c *api.Client) (lookup.ContainerInstance, error) {
	pod, err := r.findPod(ctx, c)
	if err != nil {
		return lookup.ContainerInstance{}, err
	}
	return lookup.RunningContainer(pod, r.Container)
}

// maxWord is a little under the 128 KiB that Linux allows an argument.
const maxWord = 131_000

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (r *Request) validate() error {
	argv := r.argv()
	line := strings.Join(argv, " ") + " " + r.Workdir
	switch {
	case len(r.Command) > 0 && r.Script != "":
		return fault.New(fault.Invalid, "a command is argv or a script, not both")
	case strings.TrimSpace(argv[0]) == "" || len(r.Command) == 0 && strings.TrimSpace(r.Script) == "":
		return fault.New(fault.Invalid, "the command is empty")
	case strings.HasPrefix(argv[0], "-"):
		return fault.New(fault.Invalid, "the command starts with %.40q, which is an option and not a program", argv[0])
	case strings.Contains(line, "\x00"):
		return fault.New(fault.Invalid, "a command line cannot hold a NUL byte").WithHint("pass binary data on stdin")
	case slices.ContainsFunc(argv, func(word string) bool { return len(word) > maxWord }):
		return fault.New(fault.Limit, "the command has a word of more than %d bytes, which Linux would refuse", maxWord).
			WithHint("pass it on stdin")
	case !utf8.ValidString(line):
		return fault.New(fault.Invalid, "the exec API takes only a command line that is UTF-8").
			WithHint("pass binary data on stdin, or in env")
	case r.Terminal != nil && r.Resumable:
		return fault.New(fault.Invalid, "a command on a terminal cannot be resumable")
	case r.Output.MaxOutput < 0:
		return fault.New(fault.Invalid, "the output limit %d is negative", r.Output.MaxOutput)
	}
	for name, value := range r.Env {
		if !identifier.MatchString(name) || strings.HasPrefix(name, "kstar_") {
			return fault.New(fault.Invalid, "env: %q cannot be set through sh", name).
				WithHint("a name is letters, digits and _, and starts with neither a digit nor kstar_")
		}
		if strings.Contains(value, "\x00") {
			return fault.New(fault.Invalid, "env: the value of %s holds a NUL byte", name)
		}
	}
	return r.Verify.Validate()
}

func (r *Request) checkWrappable() error {
	if len(r.Command) > scripts.MaxArgs {
		return fault.New(fault.Limit, "%s was not run: a command of more than %d words cannot be verified",
			r.what(), scripts.MaxArgs).WithHint("pass them to xargs on stdin")
	}
	return nil
}

// newCall returns the call for the request, which the audit log is to know as action.
func (r *Request) newCall(ctx context.Context, action string) *Call {
	logged := effect.Effect{Name: cmp.Or(r.Purpose, action), ReadOnly: r.ReadOnly, Path: r.Path}
	if r.Purpose == "" {
		logged.Command = r.argv()
	}
	if r.Purpose == "" && r.Terminal == nil {
		logged.Remedy = "if the command changes nothing, " + caller.Words{
			Go: "set ReadOnly", Script: "pass read_only=True", CommandLine: "run it from a script, with read_only=True",
		}.For(ctx)
	}
	return NewCall(logged, r.what(), *r)
}

// command returns the request as the scripts take it.
func (e *execution) command() scripts.Command {
	r := &e.Request
	return scripts.Command{
		Argv: r.argv(), Env: r.Env, Workdir: r.Workdir, Stdin: r.Stdin, Stdout: e.Stdout, Stderr: e.Stderr,
		Heartbeat: e.client.api.Timing.Ping * 3 / 5, // sooner than a silent connection is pinged
		Framed:    r.Purpose == "",                  // kstar's own scripts notice a cut, and clean up after it
		OnHangUp:  e.onHangUp,
		Live:      r.isReadLive(),
	}
}

func (r *Request) what() string {
	switch {
	case r.Purpose != "":
		return "the " + r.Purpose
	case len(r.Command) > 0:
		return strconv.Quote(termtext.Excerpt(r.Command[0], 80))
	}
	return "the shell command"
}

// needsWrapper reports whether the command cannot run at all without the wrapper.
func (r *Request) needsWrapper() bool {
	return r.Verify == VerifyAlways || len(r.Env) > 0 || r.Workdir != ""
}

// isReadLive reports whether someone may be acting on the output before the command has ended.
func (r *Request) isReadLive() bool {
	out := r.Output
	return r.Purpose == "" && (out.Stdout != nil || out.Stderr != nil || out.EchoStdout != nil || out.EchoStderr != nil)
}

func (r *Request) argv() []string {
	if len(r.Command) > 0 {
		return r.Command
	}
	if strings.HasPrefix(r.Script, "-") || strings.HasPrefix(r.Script, "+") {
		return []string{"sh", "-c", " " + r.Script} // or sh would take it for an option
	}
	return []string{"sh", "-c", r.Script}
}
