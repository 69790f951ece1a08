package scripts

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
)

//go:embed spool.sh
var spoolScript string

// A Spool is where, in a container, a command that outlives its connections keeps its streams.
type Spool struct {
	// Claim is the name of the claim file: whoever creates it starts the command, and any client finds the spool by it.
	Claim string
	// Folders are where it may be, after TMPDIR. None has white space or a wildcard in it.
	Folders []string
	// Pin, unless it is empty, is a [Dialogue.Run]. A later run under the same claim then counts as none.
	Pin string

	// The rest is for a client that starts the command.
	stage   string
	command Command
	// Launched is whether a [Launch] has been sent. From then on a spool that has gone is not made anew.
	Launched bool
}

// Prepare makes the spool one that can start a command. It returns the input that is to be put, and
// the function that gives the digest for [Launch] once all of that has been read.
func (s *Spool) Prepare(command Command) (input io.Reader, digest func() string) {
	s.stage, s.command = ".kstar-"+rand.Text(), command
	sum, stdin := digestOf(command), command.Stdin
	if stdin != nil {
		stdin = io.TeeReader(stdin, sum)
	}
	return command.input(stdin), func() string { return hex.EncodeToString(sum.Sum(nil)) }
}

// digestOf begins the sum that tells one command from another; the command's stdin completes it.
// It is part of the spool's format, so its escapes must stay as they are whatever [Escape] does.
func digestOf(command Command) hash.Hash {
	sum := sha256.New()
	fmt.Fprintf(sum, "%d %d\x00%s\x00", len(command.Argv), len(command.Env), command.Workdir)
	fmt.Fprintf(sum, "%s\x00", strings.Join(command.Argv, "\x00"))
	fmt.Fprint(sum, command.envLines(strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace))
	return sum
}

// A Query is a request to a spool.
type Query struct {
	verb, first, second string
	payload             []byte
}

// Put stores one chunk of the input. Chunks count from 0.
func Put(index int, chunk []byte) Query {
	return Query{verb: "put", first: strconv.Itoa(index), second: strconv.Itoa(len(chunk)), payload: chunk}
}

// Launch starts the command, unless one has been started under the spool's claim.
func Launch(digest string, chunks int) Query {
	return Query{verb: "launch", first: digest, second: strconv.Itoa(chunks)}
}

// Poll asks how the command is.
func Poll() Query { return Query{verb: "poll"} }

// Collect asks for the output that has not arrived yet, and how the command was before that was read.
func Collect() Query { return Query{verb: "collect"} }

// Signal sends TERM or KILL to the command's processes. The reply is [Running] until all have ended.
func Signal(name string) Query { return Query{verb: "signal", first: name} }

// Discard removes the spool, unless the reply is [Running].
func Discard() Query { return Query{verb: "discard"} }

// Unstage removes what has been put. It is for a client that has sent no [Launch].
func Unstage() Query { return Query{verb: "unstage"} }

// IsLaunch reports whether the query may start the command.
func (q Query) IsLaunch() bool { return q.verb == "launch" }

// A Reply is a spool's greeting, or its answer to a query.
type Reply string

// The replies, beside those that [Reply.ExitCode] and [Reply.Lacks] read.
const (
	OK          Reply = "ok"
	Found       Reply = "found" // a greeting: a command has been started under the claim
	Running     Reply = "running"
	Dead        Reply = "dead"     // what watched the command has ended, and left no code
	Cut         Reply = "cut"      // some of the output could not be written
	Gone        Reply = "gone"     // there is no such spool
	Conflict    Reply = "conflict" // the claim is another command's
	Busy        Reply = "busy"     // the claim is just being written
	Full        Reply = "full"     // a file could not be written or removed
	Nowhere     Reply = "nowhere"  // no folder can be written
	NoWorkdir   Reply = "workdir"
	Foreign     Reply = "foreign" // the claim is another user's
	OtherFormat Reply = "format"
)

// EndsDialogue reports whether the script may answer nothing more after this reply to a query.
func (r Reply) EndsDialogue(q Query) bool {
	return q.verb == "discard" || q.verb == "unstage" || r != OK && r != Running && r.ExitCode() < 0
}

// ExitCode returns the code in the reply for a command that has ended, and otherwise -1.
func (r Reply) ExitCode() int {
	digits, ended := strings.CutPrefix(string(r), ExitMark+" ")
	if code, err := strconv.ParseUint(digits, 10, 8); ended && err == nil {
		return int(code)
	}
	return -1
}

// Lacks returns what the script needs and the container does not have, or "".
func (r Reply) Lacks() string {
	_, what, _ := strings.Cut(string(r), "lacks ")
	return what
}

// An Outlet takes one stream of a command, over any number of connections.
type Outlet struct {
	To io.Writer
	// Received is how many bytes To has taken, and Err why it took no more.
	Received int64
	Err      error
}

func (o *Outlet) Write(p []byte) (n int, err error) {
	n, o.Err = o.To.Write(p)
	o.Received += int64(n)
	return n, o.Err
}

// A Dialogue is one connection to a spool. Run Argv in the container, connected to the three streams.
// Take the greeting from Replies, and then one reply for each query that is sent.
type Dialogue struct {
	Argv           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Replies        <-chan Reply
	// Run tells the run under the claim from all others, once a reply has shown that there is one.
	Run string

	queries    *io.PipeWriter
	marks      *markedStream
	complaints *markedStream
	outlets    [2]*Outlet
	collecting bool
}

// Open prepares a connection, whose output goes on from where the outlets are.
func (s *Spool) Open(stdout, stderr *Outlet) *Dialogue {
	token, replies := rand.Text(), make(chan Reply, 1)
	d := &Dialogue{Replies: replies, outlets: [2]*Outlet{stdout, stderr}}
	d.complaints = newMarkedStream(token, io.Discard, func(string) {})
	d.marks = newMarkedStream(token, io.Discard, func(text string) {
		d.marks.to = io.Discard
		switch word, argument, _ := strings.Cut(text, " "); word {
		case StartMark:
		case "run":
			d.Run = argument
		case "out":
			d.marks.to = stdout
		case "err":
			d.marks.to = stderr
		default:
			select {
			case replies <- Reply(text):
			default: // no one asked
			}
		}
	})
	d.Stdout, d.Stderr = d.marks, d.complaints
	d.Stdin, d.queries = io.Pipe()
	d.Stdin = io.MultiReader(strings.NewReader(asLine(variablesScript+spoolScript)), d.Stdin)

	stage, mode := s.stage, "new"
	if stage == "" {
		stage = ".kstar-none"
	}
	if s.stage == "" || s.Launched {
		mode = "old"
	}
	name := fmt.Sprintf("%s%.8x", SpoolName, sha256.Sum256([]byte(s.Claim)))
	envCount, folders := strconv.Itoa(len(s.command.Env)), strings.Join(s.Folders, " ")
	arguments := []string{token, s.Claim, stage, s.Pin, mode, envCount, s.command.workdir(), folders}
	d.Argv = hiddenArgvOf(name, ScriptOnStdin, append(arguments, s.command.Argv...)...)
	return d
}

// Send returns when the query is on its way, or the dialogue has ended.
func (d *Dialogue) Send(q Query) {
	if q.verb == "collect" {
		q.first, q.second = "0", "0" // the script keeps its place
		if !d.collecting {
			q.first, q.second = strconv.FormatInt(d.outlets[0].Received, 10), strconv.FormatInt(d.outlets[1].Received, 10)
		}
		d.collecting = true
	}
	_, _ = d.queries.Write(append(fmt.Appendln(nil, q.verb, q.first, q.second), q.payload...)) // the lack of a reply tells
}

// End ends the script's input, and any Send.
func (d *Dialogue) End() { d.queries.Close() }

// Preamble returns, once the connection has ended, what came in place of a greeting.
func (d *Dialogue) Preamble() string {
	return string(d.complaints.preamble) + string(d.marks.preamble)
}
