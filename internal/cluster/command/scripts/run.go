package scripts

import (
	"crypto/rand"
	_ "embed"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

var (
	//go:embed run.sh
	runScript string
	//go:embed hang_up.sh
	hangUpScript string
	//go:embed unblock.sh
	unblockScript string

	// wrapperScript proves how a program has ended.
	wrapperScript = variablesScript + hangUpScript + runScript
)

// maxQuery leaves room for the rest of a URL within the 8 KiB that nginx allows by default.
const maxQuery = 7000

// A Command is a program to run under the wrapper.
type Command struct {
	Argv []string
	// Env has shell identifiers for names and no NUL in its values. It travels on stdin.
	Env            map[string]string
	Workdir        string
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer
	// Heartbeat is how often the wrapper shows that it is alive while the program has stdin: at least a second.
	Heartbeat time.Duration
	// Framed has the program killed if Stdin breaks off, before it can take that for the end.
	Framed bool
	// OnHangUp is what becomes of the program's output if the client goes first. Unless it is empty, the wrapper
	// has an input even if the program has none, whose end tells it of that. Input that is not Framed cannot.
	OnHangUp HangUp
	// Live is whether someone reads the output while the program runs, and may be waiting for its last byte.
	Live bool
}

// A HangUp is one of the ways to end that hang_up.sh describes.
type HangUp string

// The values of [HangUp].
const (
	DrainOutput HangUp = "drain"
	CloseOutput HangUp = "close"
)

// A Refusal is the wrapper's reason for not running the program.
type Refusal string

// The wrapper's refusals.
const (
	NoCat      Refusal = "cat"
	NoStty     Refusal = "stty"
	BadWorkdir Refusal = "workdir"
	BadEnv     Refusal = "env"
	Absent     Refusal = "absent" // only a [Shell] looks for the program first
)

// A Run is one execution of a Command. Run Argv in the container, connected to the three streams,
// and call Close when the connection has ended. Stdout and Stderr are for one goroutine.
type Run struct {
	Argv []string
	// Stdin is nil if the wrapper needs none. It takes nothing from the command's Stdin until the
	// wrapper has started, so a container without sh leaves that whole for another attempt.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// StdinStaysOpen is whether Stdin ends only with the connection.
	StdinStaysOpen bool

	stdout, stderr *markedStream
	live           []*liveStream
	report         Report
	exited         bool
	token, pid     string // the wrapper tells its process number if its input is framed
	input          input
	over, closed   chan struct{}
}

// An input is what a wrapper reads. It yields nothing before the mark that asks for it.
type input interface {
	onMark(word string)
	// End ends it in good order.
	End()
}

type plainInput struct{ *pipe.Reader }

func (in plainInput) onMark(word string) {
	if word == StartMark {
		in.Start()
	}
}

// An openInput holds only the variables. Its end would tell the wrapper that the client has gone, and could reset
// the connection of one that has exited, so it comes only when the run is closed.
type openInput struct {
	plainInput
	closed chan struct{}
}

func (in openInput) Read(p []byte) (int, error) {
	n, err := in.plainInput.Read(p)
	if err != nil {
		<-in.closed
	}
	return n, err
}

// Over is closed when a [Shell] has done with the run, and is idle.
func (r *Run) Over() <-chan struct{} { return r.over }

// A Report is what the wrapper has proved.
type Report struct {
	// Started is whether the program may have run. If the output is known to be whole, false
	// means that it did not.
	Started bool
	// Refusal, if not empty, proves that the program did not run.
	Refusal Refusal
	// Complete is whether the program ended with ExitCode and both of its streams arrived whole.
	Complete bool
	ExitCode int
	// Unframed is whether the container lacks what [Command.Framed] needs.
	Unframed bool
	// Preamble is the start of what came before the wrapper's first mark, such as the runtime's
	// complaint that there is no sh.
	Preamble string
}

// Wrap prepares one execution of command.
func Wrap(command Command) *Run {
	// The token is random, so that no output can hold a mark by chance.
	return wrap(command, rand.Text())
}

func wrap(command Command, token string) *Run {
	run := newRun(command, token)
	switch {
	case command.isFramed():
		framed := newFramedInput(command.envLines(Escape), command.Stdin)
		run.input, run.Stdin = framed, framed
	case command.Stdin == nil && command.OnHangUp != "":
		open := openInput{plainInput: plainInput{pipe.From(command.input(nil))}, closed: run.closed}
		run.input, run.Stdin, run.StdinStaysOpen = open, open, true
	case command.Stdin != nil || len(command.Env) > 0:
		plain := plainInput{pipe.From(command.input(command.Stdin))}
		run.input, run.Stdin = plain, plain
	}
	run.Argv = hiddenArgvOf(RunName, wrapperScript, command.arguments(token)...)
	if run.Stdin != nil && len(url.Values{"command": run.Argv}.Encode()) > maxQuery {
		run.Argv = hiddenArgvOf(RunName, ScriptOnStdin, command.arguments(token)...)
		run.Stdin = io.MultiReader(strings.NewReader(asLine(wrapperScript)), run.Stdin)
	}
	return run
}

func newRun(command Command, token string) *Run {
	run := &Run{
		input: plainInput{pipe.From(strings.NewReader(""))}, token: token,
		over: make(chan struct{}), closed: make(chan struct{}),
	}
	run.stdout = newMarkedStream(token, command.Stdout, run.mark)
	run.stderr = newMarkedStream(token, command.Stderr, run.mark)
	run.Stdout, run.Stderr = run.stdout, run.stderr
	if command.Live {
		lock := make(chan struct{}, 1)
		run.live = []*liveStream{{stream: run.stdout, lock: lock}, {stream: run.stderr, lock: lock}}
		run.Stdout, run.Stderr = run.live[0], run.live[1]
	}
	return run
}

func (c Command) isFramed() bool { return c.Framed && c.Stdin != nil }

// arguments returns those of run.sh.
func (c Command) arguments(token string) []string {
	var heartbeat, framed string
	if c.isFramed() {
		framed = FramedMark
	}
	if c.Stdin != nil {
		heartbeat = strconv.Itoa(max(int(c.Heartbeat.Seconds()), 1))
	}
	own := []string{token, heartbeat, strconv.Itoa(len(c.Env)), c.workdir(), framed, string(c.OnHangUp)}
	return append(own, c.Argv...)
}

func (c Command) workdir() string {
	if c.Workdir != "" && !path.IsAbs(c.Workdir) {
		return "./" + c.Workdir // neither an option nor a name to look up in CDPATH
	}
	return c.Workdir
}

func (r *Run) mark(text string) {
	word, argument, _ := strings.Cut(text, " ")
	r.input.onMark(word)
	switch word {
	case StartMark:
		r.report.Started = true
	case FramedMark:
		r.pid = argument
	case UnframedMark:
		r.report.Unframed = true
	case ExitMark:
		code, err := strconv.ParseUint(argument, 10, 8)
		r.report.ExitCode, r.exited = int(code), err == nil
		r.input.End()
	case string(NoCat), string(NoStty), string(BadWorkdir), string(BadEnv), string(Absent):
		r.report.Refusal = Refusal(word)
	}
}

// Close passes on any output that was held back as the possible start of a mark, and reports. Call it once.
func (r *Run) Close() (Report, error) {
	r.input.End()
	close(r.closed)
	for _, stream := range r.live {
		stream.stop()
	}
	for _, stream := range slices.Compact([]*markedStream{r.stderr, r.stdout}) { // on a terminal they are one
		if err := stream.flush(); err != nil {
			return r.report, err
		}
		r.report.Preamble += string(stream.preamble)
	}
	r.report.Complete = r.exited && r.stdout.whole() && r.stderr.whole() && r.report.Refusal == ""
	return r.report, nil
}

// UnblockArgv returns, for a run that has been closed, the command that tells its wrapper so.
// It is nil unless that may be unable to see the end of its input.
func (r *Run) UnblockArgv() []string {
	framed, isFramed := r.input.(*framedInput)
	if !isFramed || r.pid == "" || r.exited || !framed.mayFillAPipe() {
		return nil
	}
	return argvOf(UnblockName, hangUpScript+unblockScript, r.pid, r.token)
}

// input returns what a script reads: the variables, and then stdin, which may be nil.
func (c Command) input(stdin io.Reader) io.Reader {
	if stdin == nil {
		return strings.NewReader(c.envLines(Escape))
	}
	return io.MultiReader(strings.NewReader(c.envLines(Escape)), stdin)
}

func (c Command) envLines(escape func(string) string) string {
	var env strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env.WriteString(escape(name+"="+c.Env[name]) + "\n")
	}
	return env.String()
}
