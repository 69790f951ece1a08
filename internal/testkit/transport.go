package testkit

import (
	"bufio"
	"io"
	"net/http"
	"strings"
)

// A RoundTripper is a function that serves as an [http.RoundTripper].
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// ReplaceInAnswers returns a wrapper of transports that changes a text in each line of each answer,
// those of a watch too.
func ReplaceInAnswers(old, replacement string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return RoundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusOK {
				resp.Body = &replacingBody{
					Closer: resp.Body, lines: bufio.NewReader(resp.Body), replacer: strings.NewReplacer(old, replacement),
				}
			}
			return resp, err
		})
	}
}

type replacingBody struct {
	io.Closer
	lines    *bufio.Reader
	replacer *strings.Replacer
	rest     string
}

func (b *replacingBody) Read(p []byte) (int, error) {
	if b.rest == "" {
		line, err := b.lines.ReadString('\n')
		if line == "" {
			return 0, err
		}
		b.rest = b.replacer.Replace(line)
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}
