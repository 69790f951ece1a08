package remote

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Request is what the wrapper's command line asks for. With it a simulated container answers the
// wrapper by its name, so that a test may redefine cat or sleep and still get its result.
type Request struct {
	Argv    []string
	Workdir string

	token     string
	heartbeat time.Duration // zero if the program has no stdin
	envCount  int
}

// Unwrap returns the request in a [Run.Argv], or nil for any other argv.
func Unwrap(argv []string) *Request {
	const argumentsAt = 5
	if len(argv) <= argumentsAt || argv[0] != "sh" || argv[3] != Name {
		return nil
	}
	return requestOf(argv[argumentsAt:])
}

func requestOf(arguments []string) *Request {
	const programAt = 4
	if len(arguments) <= programAt {
		return nil
	}
	seconds, _ := strconv.Atoi(arguments[1])
	count, _ := strconv.Atoi(arguments[2])
	return &Request{token: arguments[0], heartbeat: time.Duration(seconds) * time.Second, envCount: count, Workdir: arguments[3], Argv: arguments[programAt:]}
}

func (r *Request) mark(w io.Writer, text string) {
	_, _ = io.WriteString(w, string(delimiter)+r.token+text+string(delimiter)) // the client has gone
}

// Refuse reports that the program is not run, and returns the wrapper's code.
func (r *Request) Refuse(stderr io.Writer, refusal Refusal) int {
	r.mark(stderr, string(refusal))
	return 125
}

// Decline reports that a [Shell] has not found the program.
func (r *Request) Decline(stdin io.Reader, stderr io.Writer) {
	_, _ = r.readEnv(bufio.NewReader(stdin)) // the next request would be cut too
	r.Refuse(stderr, Absent)
}

// Answer does as run.sh does, with run in the program's place, and returns the wrapper's code.
// run gets NAME=VALUE pairs and a stdin that may be nil, and returns when its output has ended.
// If the wrapper would not have survived it, nothing more is reported.
func (r *Request) Answer(stdin io.Reader, stdout, stderr io.Writer, run func(env []string, stdin io.Reader) (code int, survived bool)) int {
	r.mark(stdout, startMark)
	r.mark(stderr, startMark)
	input := &endingReader{Reader: bufio.NewReader(stdin), ended: make(chan struct{})}
	env, err := r.readEnv(input.Reader)
	if err != nil {
		return r.Refuse(stderr, BadEnv)
	}
	if stdin = nil; r.heartbeat > 0 {
		stdin = input
		defer r.beat(stderr)()
	}

	code, survived := run(env, stdin)
	if survived {
		r.mark(stdout, endMark)
		r.mark(stderr, endMark)
		if r.mark(stderr, exitMark+" "+strconv.Itoa(code)); stdin != nil {
			<-input.ended
		}
	}
	return code
}

func (r *Request) readEnv(input *bufio.Reader) (env []string, err error) {
	for range r.envCount {
		line, err := input.ReadString('\n')
		if err != nil {
			return nil, err
		}
		env = append(env, strings.NewReplacer(`\\`, `\`, `\n`, "\n").Replace(line[:len(line)-1]))
	}
	return env, nil
}

func (r *Request) beat(stderr io.Writer) (stop func()) {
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
	*bufio.Reader
	ended chan struct{}
}

func (e *endingReader) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil {
		close(e.ended)
	}
	return n, err
}
