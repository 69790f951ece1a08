package standin

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
)

// maxSpooled is the size of a simulated spool's disk.
const maxSpooled = 512 << 20

// Spools do as spool.sh does, in memory, for one run of a simulated container. The zero value is ready to use.
type Spools struct {
	mu     sync.Mutex
	claims map[string]*spooled
	stages map[string]*spooled
}

type spooled struct {
	spools  *Spools
	name    string
	chunks  map[int][]byte
	argv    []string
	digest  string
	streams [2][]byte
	state   scripts.Reply
	cut     bool
	signal  func(name string) bool // nil until the program has started
	killed  bool
}

// A SpoolRequest is what the command line of a [scripts.Dialogue] asks for.
type SpoolRequest struct {
	Run
	claim, stage, pin string
	isNew             bool
}

// ParseSpool returns the request in a [scripts.Dialogue.Argv], or nil for any other argv.
func ParseSpool(argv []string) *SpoolRequest {
	args, ok := launchedArgumentsOf(argv, scripts.SpoolName)
	if !ok {
		return nil
	}
	token, claim, stage, pin, mode := args.next(), args.next(), args.next(), args.next(), args.next()
	envCount, workdir, _ := args.nextInt(), args.next(), args.next()
	return &SpoolRequest{
		Run:   Run{Argv: args, Workdir: workdir, token: token, envCount: envCount},
		claim: claim, stage: stage, pin: pin, isNew: mode == "new",
	}
}

// A query is one line of a spool's input, and for put the bytes that follow it.
type query struct {
	verb, first, second string
	payload             []byte
}

// A Container is what [Spools] need of a simulated one.
type Container interface {
	HasFolder(dir string) bool
	// Start starts the request's program, and returns the function that signals its processes and
	// reports whether there were any. ended is called once its output has ended, unless the container has.
	Start(env []string, stdin io.Reader, stdout, stderr io.Writer, ended func(code int)) (signal func(name string) bool)
	// Attend is told which program the connection is for, and then whenever its code is about to be sent.
	Attend(argv []string) (beforeCode func())
}

// Serve answers one connection, until its input ends.
func (s *Spools) Serve(r *SpoolRequest, container Container, stdin io.Reader, stdout io.Writer) {
	v := &visit{Spools: s, SpoolRequest: r, container: container}
	input := bufio.NewReader(stdin)
	if _, err := input.ReadString('\n'); err != nil { // the script
		return
	}
	r.mark(stdout, scripts.StartMark)
	r.mark(stdout, string(v.greet()))
	for {
		line, err := input.ReadString('\n')
		words := arguments(strings.Fields(line))
		q := query{verb: words.next(), first: words.next(), second: words.next()}
		if size, _ := strconv.Atoi(q.second); q.verb == "put" && err == nil {
			q.payload = make([]byte, size)
			_, err = io.ReadFull(input, q.payload)
		}
		if err != nil {
			return
		}
		reply, output := v.answer(q)
		if q.verb == "collect" {
			for i, name := range []string{"out", "err"} {
				r.mark(stdout, name)
				for piece := range slices.Chunk(output[i], 32<<10) {
					_, _ = stdout.Write(piece) // the client has gone
				}
			}
		}
		v.attend()
		if reply.ExitCode() >= 0 {
			v.beforeCode()
		}
		if v.run != nil {
			r.mark(stdout, "run "+v.run.name)
		}
		r.mark(stdout, string(reply))
	}
}

// A visit is the state of one connection.
type visit struct {
	*Spools
	*SpoolRequest
	container  Container
	run        *spooled // nil until it is known
	sent       [2]int
	beforeCode func()
}

func (v *visit) attend() {
	if v.beforeCode == nil && v.run != nil {
		v.beforeCode = v.container.Attend(v.run.argv)
	}
}

func (v *visit) locate() *spooled {
	if run := v.claims[v.claim]; run != nil && (v.pin == "" || v.pin == run.name) {
		return run
	}
	return nil
}

func (v *visit) greet() scripts.Reply {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.claims == nil {
		v.claims, v.stages = map[string]*spooled{}, map[string]*spooled{}
	}
	v.run = v.locate()
	switch {
	case v.run != nil:
		return scripts.Found
	case v.stages[v.stage] != nil:
		return scripts.OK
	case !v.isNew:
		return scripts.Gone
	case !v.container.HasFolder(v.Workdir):
		return scripts.NoWorkdir
	}
	v.stages[v.stage] = &spooled{spools: v.Spools, name: v.stage, chunks: map[int][]byte{}}
	return scripts.OK
}

func (v *visit) answer(q query) (reply scripts.Reply, output [2][]byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	first, _ := strconv.Atoi(q.first)
	second, _ := strconv.Atoi(q.second)
	run, stage := v.locate(), v.stages[v.stage]
	switch {
	case q.verb == "put" && stage != nil:
		stage.chunks[first] = q.payload
		return scripts.OK, output
	case q.verb == "launch":
		return v.launch(q.first, second), output
	case q.verb == "signal" && run != nil && (run.state == scripts.Running || run.killed):
		run.killed = true
		if run.signal(q.first) || run.state == scripts.Running {
			return scripts.Running, output
		}
		return scripts.OK, output
	case q.verb == "discard" && run != nil && run.state == scripts.Running:
		return scripts.Running, output
	case q.verb == "discard" && run != nil:
		delete(v.claims, v.claim)
		fallthrough
	case q.verb == "discard", q.verb == "signal", q.verb == "unstage":
		delete(v.stages, v.stage)
		return scripts.OK, output
	case run == nil || q.verb == "put":
		return scripts.Gone, output
	case q.verb == "collect" && run.cut:
		return scripts.Cut, output
	case q.verb == "collect":
		for i, skip := range []int{first, second} {
			output[i], v.sent[i] = run.streams[i][v.sent[i]+skip:], len(run.streams[i])
		}
	}
	return run.state, output
}

func (v *visit) launch(digest string, chunks int) scripts.Reply {
	stage := v.stages[v.stage]
	delete(v.stages, v.stage)
	if v.claims[v.claim] == nil {
		if stage == nil || len(stage.chunks) != chunks {
			return scripts.Gone
		}
		var parts []io.Reader
		for i := range chunks {
			parts = append(parts, bytes.NewReader(stage.chunks[i]))
		}
		input := bufio.NewReader(io.MultiReader(parts...))
		env, _ := readLines(input, v.envCount) // all of it has been put
		stage.chunks, stage.argv, stage.digest, stage.state, v.claims[v.claim] = nil, v.Argv, digest, scripts.Running, stage
		stage.signal = v.container.Start(env, input, stage.stream(0), stage.stream(1), func(code int) {
			v.mu.Lock()
			defer v.mu.Unlock()
			stage.state = scripts.Reply(fmt.Sprint(scripts.ExitMark, " ", code))
		})
	}
	v.run = v.claims[v.claim]
	if v.run.digest != digest {
		return scripts.Conflict
	}
	return scripts.OK
}

func (s *spooled) stream(i int) io.Writer { return spooledStream{spooled: s, index: i} }

type spooledStream struct {
	*spooled
	index int
}

func (s spooledStream) Write(p []byte) (int, error) {
	s.spools.mu.Lock()
	defer s.spools.mu.Unlock()
	s.cut = s.cut || len(s.streams[0])+len(s.streams[1])+len(p) > maxSpooled
	if s.cut {
		s.streams = [2][]byte{}
	} else {
		s.streams[s.index] = append(s.streams[s.index], p...)
	}
	return len(p), nil
}
