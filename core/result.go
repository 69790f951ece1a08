package core

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/kstar-run/kstar/internal/capture"
)

// DefaultMaxOutput is how many bytes of a command's output are held in memory at most.
const DefaultMaxOutput = 256 << 20

// unknownCode stands for an exit code that is not known, as it does for CRI-O. Other negative codes are real on Windows.
const unknownCode = -1

// A Result is what a command produced. Beside an error it holds what had arrived by then.
type Result struct {
	// ExitCode is -1 unless it is known.
	ExitCode int
	// Stdout and Stderr hold the bytes as they came, which need not be UTF-8.
	Stdout, Stderr            string
	Duration                  time.Duration
	Namespace, Pod, Container string
	// Verified is whether the code and the end of both streams were proved from inside the
	// container. If not, a code is the word of the container runtime.
	Verified bool
	// ID names a [Process] or a resumable command, and is otherwise empty.
	ID string
}

// exitError returns the error for a result with a known code, which for 0 is nil.
// said is the stream in which the command would have explained itself.
func (c *Client) exitError(ctx context.Context, r *Result, what, said string) error {
	if r.ExitCode == 0 {
		return nil
	}
	const maxLines, maxBytes, searched = 3, 390, 1 << 20
	said = c.secretsOf(ctx).HideInCommand(said[max(0, len(said)-searched):]) // before it is cut, as that could cut a secret in two
	lines := strings.FieldsFunc(said[max(0, len(said)-maxBytes):], func(r rune) bool { return r == '\n' || r == '\r' })
	lastWords := strings.Join(lines[max(0, len(lines)-maxLines):], " | ")
	return &ExitError{Result: r, message: fmt.Sprintf("%s exited with code %d%s", what, r.ExitCode, detail(lastWords))}
}

var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// oneLine makes foreign text safe for a terminal, and at most about limit bytes long.
func oneLine(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	text = colourCodes.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// A budget is the memory that the streams of one command share.
type budget struct{ limit, used int64 }

// A sink receives one stream of a command. Its errors are of type [*Error].
type sink struct {
	budget *budget
	held   capture.Buffer
	to     io.Writer // if not nil, takes the place of held
	echo   io.Writer // if not nil, gets a copy
}

func (s *sink) Write(p []byte) (int, error) {
	for _, w := range []io.Writer{s.to, s.echo} {
		if w == nil {
			continue
		}
		if _, err := w.Write(p); err != nil {
			return 0, errorf(KindLost, "the output could not be written: %w", err)
		}
	}
	if s.to != nil {
		return len(p), nil
	}
	fits := min(int64(len(p)), s.budget.limit-s.budget.used)
	s.budget.used += fits
	_, _ = s.held.Write(p[:fits]) // it never fails
	if fits < int64(len(p)) {
		return int(fits), errorf(KindLimit, "the output passed the limit of %d bytes", s.budget.limit)
	}
	return len(p), nil
}
