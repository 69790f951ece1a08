package standin

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/sim/shell"
)

// A Run is what the wrapper's command line asks for.
type Run struct {
	Argv    []string
	Workdir string

	token     string
	heartbeat time.Duration // zero if the program has no stdin
	envCount  int
	framed    bool
	staysOpen bool // the client keeps stdin open, and in a session sends the next request on it

	scriptOnStdin bool
}

// ParseRun returns the request in a [scripts.Run.Argv], or nil for any other argv.
func ParseRun(argv []string) *Run {
	args, ok := argumentsOf(argv, scripts.RunName)
	if !ok {
		return nil
	}
	script := args.next()
	run := runOf(args)
	if run != nil {
		run.scriptOnStdin = script == scripts.ScriptOnStdin
	}
	return run
}

// runOf reads the arguments of run.sh. It returns nil if they name no program.
func runOf(args arguments) *Run {
	token, heartbeat, envCount, workdir := args.next(), args.nextInt(), args.nextInt(), args.next()
	framed, staysOpen := args.next() != "", args.next() != ""
	if len(args) == 0 {
		return nil
	}
	return &Run{
		Argv: args, Workdir: workdir, token: token, heartbeat: time.Duration(heartbeat) * time.Second, envCount: envCount,
		framed: framed, staysOpen: staysOpen,
	}
}

func (r *Run) mark(w io.Writer, text string) {
	_, _ = io.WriteString(w, scripts.Mark(r.token, text)) // the client has gone
}

// Refuse reports that the program is not run, and returns the wrapper's code.
func (r *Run) Refuse(stderr io.Writer, refusal scripts.Refusal) int {
	r.mark(stderr, string(refusal))
	return 125
}

// Decline reports that a session's shell has not found the program.
func (r *Run) Decline(stdin io.Reader, stderr io.Writer) {
	_, _ = readLines(bufio.NewReader(stdin), r.envCount) // the next request would be cut too
	r.Refuse(stderr, scripts.Absent)
}

// Answer does as run.sh does, with run in the program's place, and returns the wrapper's code.
// run gets NAME=VALUE pairs and a stdin that may be nil, and returns when its output has ended.
// If the wrapper would not have survived it, nothing more is reported.
func (r *Run) Answer(
	stdin io.Reader, stdout, stderr io.Writer, run func(env []string, stdin io.Reader) (code int, survived bool),
) int {
	raw := bufio.NewReader(stdin)
	if r.scriptOnStdin {
		if _, err := raw.ReadString('\n'); err != nil {
			return 1
		}
	}
	r.mark(stdout, scripts.StartMark)
	r.mark(stderr, scripts.StartMark)
	env, err := readLines(raw, r.envCount)
	if err != nil {
		return r.Refuse(stderr, scripts.BadEnv)
	}
	input := &endingReader{Reader: raw, ended: make(chan struct{})}
	if r.framed {
		_, _ = raw.ReadString('\n') // unframe.sh; if that is cut, so is what follows
		r.mark(stderr, scripts.FramedMark)
		input.Reader = &unframer{frames: raw}
		if _, err := input.Read(make([]byte, 1)); err != nil { // the line that lets the program start
			return 125
		}
	}
	stdin = nil
	if r.heartbeat > 0 {
		stdin = input
		defer r.beat(stderr)()
	}

	code, survived := run(env, stdin)
	if survived {
		r.mark(stdout, scripts.EndMark)
		r.mark(stderr, scripts.EndMark)
		r.mark(stderr, scripts.ExitMark+" "+strconv.Itoa(code))
		if stdin != nil {
			<-input.ended
		}
		if stdin != nil || r.envCount > 0 && !r.staysOpen {
			_, _ = io.Copy(io.Discard, raw) // an error is an end too
		}
	}
	return code
}

func (r *Run) beat(stderr io.Writer) (stop func()) {
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(r.heartbeat):
				r.mark(stderr, "beat")
			}
		}
	})
	return func() { close(done); beating.Wait() }
}

// An endingReader tells when Read has come to the end. It must not be read further.
type endingReader struct {
	io.Reader
	ended chan struct{}
}

func (e *endingReader) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil {
		close(e.ended)
	}
	return n, err
}

// An unframer does as unframe.sh. It fails with [shell.ErrInputCut] if the frames break off.
type unframer struct {
	frames *bufio.Reader
	due    int // bytes of the present frame
}

func (u *unframer) Read(p []byte) (int, error) {
	if u.due == 0 {
		line, _ := u.frames.ReadString('\n') // without its end it is no header
		if line == scripts.EndOfFrames {
			return 0, io.EOF
		}
		size, err := strconv.Atoi(strings.TrimSuffix(line, "\n"))
		if err != nil {
			return 0, shell.ErrInputCut
		}
		u.due = size
	}
	n, _ := u.frames.Read(p[:min(len(p), u.due)])
	u.due -= n
	if n == 0 {
		return 0, shell.ErrInputCut
	}
	return n, nil
}

// IsShell reports whether argv is a [scripts.Shell.Argv].
func IsShell(argv []string) bool {
	_, ok := argumentsOf(argv, scripts.ShellName)
	return ok
}

// ServeShell does as shell.sh does, with answer in the place of run.sh, until the input ends or answer returns false.
func ServeShell(argv []string, stdin io.Reader, stdout, stderr io.Writer, answer func(*Run, io.Reader) bool) {
	args, _ := launchedArgumentsOf(argv, scripts.ShellName)
	input := bufio.NewReader(stdin)
	for run := (&Run{token: args.next()}); ; {
		run.mark(stdout, scripts.IdleMark)
		run.mark(stderr, scripts.IdleMark)
		var count int
		if _, err := fmt.Fscanln(input, &count); err != nil {
			return
		}
		words, _ := readLines(input, count) // after an error there are none
		run = runOf(words)
		if run == nil || !answer(run, input) {
			return
		}
	}
}
