package stream

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

var errBrokenOff = errors.New("a write was given up midway")

// Write sends data to the command. That it returns does not say that the command has read it.
// If ctx ends first, the input is broken off for good, since a part of data may have gone.
func (s *Stream) Write(ctx context.Context, data string) error {
	if s.input == nil {
		return fault.New(fault.Invalid, "%s has no input to write to", s.options.What).
			WithHint("start the stream with stdin=True")
	}
	// A command that answers as it reads would stop reading if its answers had no room.
	s.change(func() { s.wantMore++; s.noteInput(data) })
	defer s.change(func() { s.wantMore-- })
	defer context.AfterFunc(ctx, func() { s.input.CloseWithError(errBrokenOff) })()
	const piece = 1 << 20
	var err error
	for rest := data; rest != "" && err == nil; rest = rest[min(len(rest), piece):] {
		_, err = s.input.Write([]byte(rest[:min(len(rest), piece)]))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		return nil
	case s.ended:
		return s.failure("it had this input")
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "writing to %s", s.options.What)
	}
	return fault.New(fault.Failed, "the input of %s has been closed", s.options.What)
}

func (s *Stream) noteInput(data string) {
	if data != "" {
		s.hasInput = true
		s.stdout.beforeInput, s.stderr.beforeInput = s.stdout.taken+s.stdout.Len(), s.stderr.taken+s.stderr.Len()
	}
}

// CloseStdin ends the input of an interactive stream. It may be called again.
func (s *Stream) CloseStdin() {
	if s.input != nil {
		s.input.Close()
	}
}

func (s *Stream) checkReadable() error {
	if s.feeds {
		return fault.New(fault.Invalid, "the output of %s has been given to another command as stdin", s.options.What).
			WithHint("a stream can be read only once: start another")
	}
	return nil
}

// Expect waits until a line of either output matches, even one that has no end yet, and returns what has come
// on that output up to the end of the match. After an error nothing has been taken.
func (s *Stream) Expect(ctx context.Context, pattern *regexp.Regexp) (text string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkReadable(); err != nil {
		return "", err
	}
	searches := []*search{{output: &s.stdout}, {output: &s.stderr}}
	for _, search := range searches {
		search.wake = func() { s.change(func() {}) }
		defer search.stop()
	}
	found := false
	err = s.awaitMore(ctx, func() bool {
		for _, search := range searches {
			if end := search.find(pattern, s.ended || ctx.Err() != nil); end >= 0 {
				text, found, search.afterMatch = search.take(end), true, true
				return true
			}
		}
		return s.ended
	})
	s.changed.Broadcast()
	if found {
		return text, nil
	}
	if err != nil {
		return "", fault.Interrupted(ctx, "waiting for %s to print %q", s.options.What, pattern)
	}
	return "", s.failure("it printed " + strconv.Quote(pattern.String()))
}

func (o *output) take(length int) string {
	o.taken, o.searched = o.taken+length, 0
	o.dropReadBursts()
	return string(o.Next(length))
}

// passMatchedLine drops the end of a line that a match has used up.
func (o *output) passMatchedLine() {
	rest := o.Bytes()
	if !o.afterMatch || len(rest) == 0 || string(rest) == "\r" {
		return
	}
	o.afterMatch = false
	if after, isEnd := bytes.CutPrefix(bytes.TrimPrefix(rest, []byte("\r")), []byte("\n")); isEnd {
		o.take(len(rest) - len(after))
	}
}

// lineLength returns that of the first line, or 0 if there is none. last says that no more will come.
func (o *output) lineLength(last bool) int {
	o.passMatchedLine()
	if end := bytes.IndexByte(o.Bytes()[o.searched:], '\n'); end >= 0 {
		return o.searched + end + 1
	}
	o.searched = o.Len()
	if last {
		return o.Len()
	}
	return 0
}

// A Line is one of an output, without its end.
type Line struct{ Output, Text string }

// NextLine returns the next line of either output. At the end it returns nil, and the command's error.
func (s *Stream) NextLine(ctx context.Context) (line *Line, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkReadable(); err != nil {
		return nil, err
	}
	hasLine := func() bool {
		outputs := []*output{&s.stdout, &s.stderr}
		if len(s.stdout.bursts) > 0 && len(s.stderr.bursts) > 0 && s.stderr.bursts[0].number < s.stdout.bursts[0].number {
			outputs[0], outputs[1] = outputs[1], outputs[0]
		}
		for _, o := range outputs {
			if length := o.lineLength(s.ended && (s.err == nil || IsOwnExit(s.err))); length > 0 {
				text, ended := strings.CutSuffix(o.take(length), "\n")
				if ended {
					text = strings.TrimSuffix(text, "\r")
				}
				line = &Line{Output: o.name, Text: text}
				return true
			}
		}
		return s.ended
	}
	defer s.changed.Broadcast()
	isFull := func() bool { return max(s.stdout.Len(), s.stderr.Len()) >= bufferSize }
	err := s.await(ctx, func() bool { return hasLine() || isFull() })
	if err == nil && line == nil && !s.ended { // only a line that is longer than the buffer makes the stream hold more
		err = s.awaitMore(ctx, hasLine)
	}
	if err != nil {
		return nil, err
	}
	if line != nil {
		return line, nil
	}
	return nil, s.outcome()
}
