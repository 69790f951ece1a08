package scripts

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
)

//go:embed shell.sh
var shellScript string

// A shell reads its input byte by byte, so for a longer request an exec of its own is quicker.
const maxRequestWords, maxRequestBytes = 256, 16 << 10

// FitsAShell reports whether a [Shell] can run it.
func (c Command) FitsAShell() bool {
	size := len(c.Workdir)
	for _, word := range c.Argv {
		size += len(word)
	}
	for name, value := range c.Env {
		size += len(name) + len(value)
	}
	return c.Stdin == nil && len(c.Argv)+len(c.Env) <= maxRequestWords && size <= maxRequestBytes
}

// A Shell is one exec that runs many commands, one at a time. Run Argv in the container, connected to
// the three streams, and call End when the connection has ended. Stdout and Stderr are for one goroutine.
type Shell struct {
	Argv           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Greeting is a run of no program, which is over when the shell is ready.
	Greeting *Run

	requests *io.PipeWriter
	current  atomic.Pointer[Run] // nil while it is idle
}

// NewShell prepares one.
func NewShell() *Shell {
	token := rand.Text()
	argv := hiddenArgvOf(ShellName, shellScript, token, compact(wrapperScript))
	s := &Shell{Argv: argv, Greeting: newRun(Command{}, token)}
	s.Stdin, s.requests = io.Pipe()
	s.Stdout = shellStream{shell: s, of: func(r *Run) io.Writer { return r.Stdout }}
	s.Stderr = shellStream{shell: s, of: func(r *Run) io.Writer { return r.Stderr }}
	s.current.Store(s.Greeting)
	return s
}

// Send asks an idle shell for a command that fits it. Close the Run when it is over, or after End.
func (s *Shell) Send(command Command) *Run {
	token := rand.Text()
	run, words := newRun(command, token), command.arguments(token)
	var request strings.Builder
	fmt.Fprintln(&request, len(words))
	for _, word := range words {
		fmt.Fprintln(&request, Escape(word))
	}
	s.current.Store(run)
	_, _ = io.WriteString(s.requests, request.String()+command.envLines(Escape)) // the connection's end says why
	return run
}

// End makes a Send return that nothing is reading.
func (s *Shell) End() { s.requests.Close() }

type shellStream struct {
	shell *Shell
	of    func(*Run) io.Writer
}

func (w shellStream) Write(p []byte) (int, error) {
	run := w.shell.current.Load()
	if run == nil {
		return len(p), nil
	}
	n, err := w.of(run).Write(p)
	if err == nil && run.stdout.idle && run.stderr.idle {
		w.shell.current.Store(nil)
		close(run.over)
	}
	return n, err
}
