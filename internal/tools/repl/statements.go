package repl

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.starlark.net/syntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// feedStatement calls readLine once, and again while brackets or a string are open. A block ends with an empty line.
func feedStatement(readLine func() (string, error)) (err error) {
	// Whether it parses is for the console to say, which has the hints.
	_, _ = new(syntax.FileOptions).ParseCompoundStmt("", func() ([]byte, error) {
		var line string
		line, err = readLine()
		if strings.TrimSpace(line) == "" {
			line = ""
		}
		return []byte(line + "\n"), err
	})
	return err
}

// A pipe has statements as a file does: a block ends not at an empty line, but where the next statement begins.
type pipe struct {
	input *bufio.Reader
	ahead string // a line that has been read and not used
}

func newPipe(input io.Reader) *pipe {
	return &pipe{input: bufio.NewReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))}
}

var (
	continuation = regexp.MustCompile(`^(\s|else\b|elif\b|#)`)
	noCode       = regexp.MustCompile(`^\s*(#.*\s*)?$`)
)

// readStatement may return the last one together with [io.EOF].
func (p *pipe) readStatement(ctx context.Context) (string, error) {
	var text strings.Builder
	err := feedStatement(func() (line string, err error) {
		for line, p.ahead = p.ahead, ""; line == ""; {
			line, err = await(ctx, p.readLine)
			if err != nil {
				return "", err
			}
			switch sofar := text.String(); {
			case sofar == "" || strings.HasSuffix(sofar, "\\\n"):
			case noCode.MatchString(line) && !strings.Contains(line, `"""`) && !strings.Contains(line, "'''"):
				text.WriteString(line)
				line = ""
			case !continuation.MatchString(line):
				p.ahead = line // the parser asks for it if an empty line does not end the statement
				return "", nil
			}
		}
		text.WriteString(line)
		return strings.TrimSuffix(line, "\n"), nil
	})
	return text.String(), err
}

func (p *pipe) readLine() (string, error) {
	line, err := p.input.ReadString('\n')
	if line != "" && errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimRight(line, "\r\n") + "\n", err
}

// await gives up on a read when ctx ends, since one of standard input cannot be interrupted.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
