package remote

import (
	"bufio"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

const shellName = "kstar-shell"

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
	s := &Shell{Argv: scriptArgv(shellName, shellScript, []string{token, compact(runScript)}, nil), Greeting: newRun(Command{}, token)}
	s.Stdin, s.requests = io.Pipe()
	s.Stdout = shellStream{s, func(r *Run) *output { return r.stdout }}
	s.Stderr = shellStream{s, func(r *Run) *output { return r.stderr }}
	s.current.Store(s.Greeting)
	return s
}

// Send asks an idle shell for a command that fits it. Close the Run when it is over, or after End.
func (s *Shell) Send(command Command) *Run {
	token := rand.Text()
	run, words := newRun(command, token), slices.Concat(command.arguments(token), command.Argv)
	var request strings.Builder
	fmt.Fprintln(&request, len(words))
	for _, word := range words {
		fmt.Fprintln(&request, escapeWord(word))
	}
	s.current.Store(run)
	_, _ = io.WriteString(s.requests, request.String()+command.envLines()) // the end of the connection says why
	return run
}

// End makes a Send return that nothing is reading.
func (s *Shell) End() { s.requests.Close() }

type shellStream struct {
	shell *Shell
	of    func(*Run) *output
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

// escapeWord returns plain ASCII for %b, which no shell's read or locale can take amiss.
func escapeWord(word string) string {
	var line []byte
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\\' {
			line = fmt.Appendf(line, `\0%03o`, b)
		} else {
			line = append(line, b)
		}
	}
	return string(line)
}

func unescapeWord(escaped string) string {
	word, _ := strconv.Unquote(`"` + strings.NewReplacer(`\0`, `\`, `"`, `\"`).Replace(escaped) + `"`) // escapeWord wrote it
	return word
}

// IsShell reports whether argv is a [Shell.Argv].
func IsShell(argv []string) bool { return len(argv) > 5 && argv[0] == "sh" && argv[3] == shellName }

// ServeShell does as shell.sh does, with answer in the place of run.sh, until the input ends or answer returns false.
func ServeShell(argv []string, stdin io.Reader, stdout, stderr io.Writer, answer func(request *Request, stdin io.Reader) bool) {
	input := bufio.NewReader(stdin)
	for request := (&Request{token: argv[5]}); ; {
		request.mark(stdout, idleMark)
		request.mark(stderr, idleMark)
		if request = readRequest(input); request == nil || !answer(request, input) {
			return
		}
	}
}

func readRequest(input *bufio.Reader) *Request {
	var count int
	if _, err := fmt.Fscanln(input, &count); err != nil {
		return nil
	}
	var words []string
	for range count {
		line, err := input.ReadString('\n')
		if err != nil {
			return nil
		}
		words = append(words, unescapeWord(line[:len(line)-1]))
	}
	return requestOf(words)
}
