package scripts

import (
	_ "embed"
	"io"
	"strconv"
	"sync"
)

//go:embed unframe.sh
var unframeScript string

// The wrapper announces with one of these marks how it wants its input.
const (
	FramedMark   = "framed"
	UnframedMark = "unframed"
)

// EndOfFrames is the line that says that framed input is whole.
const EndOfFrames = "end\n"

// maxFrame bounds what each side holds. Every frame costs the container a process.
const maxFrame = 512 << 10

// A framedInput passes on what its source yields as unframe.sh reads it, after the variables and that script.
// A frame holds what has come while the one before was sent, so a short message leaves at once, and bulk
// travels in large frames.
//
// After the last frame it stays open until the exit code has arrived, and so keeps the wrapper alive. A relay that is
// built on client-go pings its server, and a server that has finished answers with a reset, which discards the output
// that the relay has not read yet.
type framedInput struct {
	source io.Reader

	mu              sync.Mutex
	changed         sync.Cond
	started, framed bool
	released        bool // End has been called
	gathered        []byte
	taken           int64 // from the source, in all
	end             error // of the source, or io.EOF once no more of it is wanted

	// These belong to the reader.
	header, body, spare []byte
	finished, dismissed bool // the last frame has been sent, and the line that follows it
}

func newFramedInput(variables string, source io.Reader) *framedInput {
	in := &framedInput{source: source, header: []byte(variables + asLine(unframeScript))}
	in.changed.L = &in.mu
	return in
}

// onMark begins to read the source, on a goroutine that ends when the source does, or when a Read of it
// returns after End. If the wrapper cannot take frames, its bytes pass as they are.
func (in *framedInput) onMark(word string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.started || word != FramedMark && word != UnframedMark {
		return
	}
	in.started, in.framed = true, word == FramedMark
	if in.framed {
		in.gathered = []byte("\n") // the line that lets the program start
		in.changed.Broadcast()
	}
	go func() {
		_, err := io.Copy(in, struct{ io.Reader }{in.source}) // a WriteTo may copy it whole
		if err == nil {
			err = io.EOF
		}
		in.endWith(err)
	}()
}

// Write takes bytes from the source.
func (in *framedInput) Write(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.gathered)+len(p) > maxFrame && in.end == nil {
		in.changed.Wait()
	}
	if in.end != nil {
		return 0, io.ErrClosedPipe
	}
	in.gathered = append(in.gathered, p...)
	in.taken += int64(len(p))
	in.changed.Broadcast()
	return len(p), nil
}

func (in *framedInput) mayFillAPipe() bool {
	const surelyFits = 32 << 10 // half of what Linux gives a pipe
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.taken > surelyFits
}

// End ends the input in good order, as the program wants no more.
func (in *framedInput) End() {
	in.mu.Lock()
	in.released = true
	in.mu.Unlock()
	in.endWith(io.EOF)
}

func (in *framedInput) endWith(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.end == nil {
		in.end = err
	}
	in.changed.Broadcast()
}

func (in *framedInput) Read(p []byte) (int, error) {
	for len(in.header)+len(in.body) == 0 {
		if err := in.nextFrame(); err != nil {
			return 0, err
		}
	}
	ofHeader := copy(p, in.header)
	ofBody := copy(p[ofHeader:], in.body)
	in.header, in.body = in.header[ofHeader:], in.body[ofBody:]
	return ofHeader + ofBody, nil
}

func (in *framedInput) nextFrame() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.gathered) == 0 && (in.end == nil || in.finished && !in.released) {
		in.changed.Wait()
	}
	switch {
	case len(in.gathered) > 0:
		in.body, in.spare, in.gathered = in.gathered, in.gathered, in.spare[:0]
		in.changed.Broadcast()
		if in.framed {
			in.header = []byte(strconv.Itoa(len(in.body)) + "\n")
		}
	case in.end == io.EOF && in.framed && !in.finished: //nolint:errorlint // a failure that wraps it is no end
		in.header, in.finished = []byte(EndOfFrames), true
	case in.finished && !in.dismissed: // the wrapper would take a bare end for a hang-up
		in.header, in.dismissed = []byte("\n"), true
	default:
		return in.end
	}
	return nil
}
