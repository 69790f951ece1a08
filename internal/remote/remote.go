// Package remote holds the shell scripts that kstar runs in containers, and reads what they report.
//
// A user's text reaches a script as arguments or on standard input, never as part of its source.
package remote

import (
	"crypto/rand"
	_ "embed"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/pipe"
)

// Name is the wrapper's $0, which identifies it in process lists and audit logs.
const Name = "kstar-run"

// MaxArgs is the longest argv whose names fit the one variable that launch.sh lists them in.
const MaxArgs = 4000

// heartbeatSeconds is below the period at which a silent connection is pinged.
const heartbeatSeconds = "3"

var (
	//go:embed launch.sh
	launchScript string
	//go:embed run.sh
	runScript string
)

// A Command is a program to run under the wrapper.
type Command struct {
	Argv []string
	// Env has shell identifiers for names and no NUL in its values. It travels on stdin.
	Env            map[string]string
	Workdir        string
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer
}

// A Refusal is the wrapper's reason for not running the program.
type Refusal string

// The wrapper's refusals.
const (
	NoCat      Refusal = "cat"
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

	stdout, stderr *output
	report         Report
	exited         bool
	input          *pipe.Reader
	over           chan struct{}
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
	if command.Stdin != nil || len(command.Env) > 0 {
		run.input = pipe.From(inputOf(command))
		run.Stdin = run.input
	}
	run.Argv = scriptArgv(Name, runScript, command.arguments(token), command.Argv)
	return run
}

func newRun(command Command, token string) *Run {
	run := &Run{input: pipe.From(strings.NewReader("")), over: make(chan struct{})}
	run.stdout = newOutput(token, command.Stdout, run.mark)
	run.stderr = newOutput(token, command.Stderr, run.mark)
	run.Stdout, run.Stderr = run.stdout, run.stderr
	return run
}

// arguments are those of run.sh that come before the program.
func (c Command) arguments(token string) []string {
	heartbeat := ""
	if c.Stdin != nil {
		heartbeat = heartbeatSeconds
	}
	return []string{token, heartbeat, strconv.Itoa(len(c.Env)), c.workdir()}
}

func (c Command) workdir() string {
	if c.Workdir != "" && !path.IsAbs(c.Workdir) {
		return "./" + c.Workdir // neither an option nor a name to look up in CDPATH
	}
	return c.Workdir
}

// scriptArgv returns the command line that runs a script through launch.sh.
func scriptArgv(name, script string, arguments, program []string) []string {
	return slices.Concat([]string{"sh", "-c", compact(launchScript), name, compact(script)}, arguments, program)
}

// compact drops comments and indentation, because a script travels in a URL.
func compact(script string) string {
	var lines []string
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

func (r *Run) mark(text string) {
	switch word, argument, _ := strings.Cut(text, " "); word {
	case startMark:
		r.report.Started = true
		r.input.Start()
	case exitMark:
		code, err := strconv.ParseUint(argument, 10, 8)
		r.report.ExitCode, r.exited = int(code), err == nil
		r.input.End()
	case string(NoCat), string(BadWorkdir), string(BadEnv), string(Absent):
		r.report.Refusal = Refusal(word)
	}
}

// Close passes on any output that was held back as the possible start of a mark, and reports.
func (r *Run) Close() (Report, error) {
	r.input.End()
	for _, stream := range []*output{r.stdout, r.stderr} {
		if err := stream.flush(); err != nil {
			return r.report, err
		}
	}
	r.report.Complete = r.exited && r.stdout.whole() && r.stderr.whole() && r.report.Refusal == ""
	r.report.Preamble = string(r.stderr.preamble) + string(r.stdout.preamble)
	return r.report, nil
}

// inputOf returns the wrapper's stdin.
func inputOf(command Command) io.Reader {
	parts := []io.Reader{strings.NewReader(command.envLines())}
	if command.Stdin != nil {
		parts = append(parts, command.Stdin)
	}
	return io.MultiReader(parts...)
}

func (c Command) envLines() string {
	var env strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env.WriteString(escapeLine(name + "=" + c.Env[name]))
	}
	return env.String()
}

// escapeLine returns text as one line, which printf's %b turns back.
func escapeLine(text string) string {
	return strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(text) + "\n"
}
