package scripts

import (
	"io"
	"strings"
	"testing"
)

// A run that one release has started is joined by the next only if both compute this digest, of spool format 1.
func TestTheDigestOfACommandNeverChanges(t *testing.T) {
	input, digest := new(Spool).Prepare(Command{
		Argv:    []string{"sh", "-c", "echo \"$A\" é"},
		Env:     map[string]string{"A": "naïve\n\\ %s\x01\xff", "B": ""},
		Workdir: "/données",
		Stdin:   strings.NewReader("in"),
	})
	if _, err := io.Copy(io.Discard, input); err != nil {
		t.Fatal(err)
	}
	if got := digest(); got != "72ed1dc0b6a2b63f69f1063069b8f0806dc521d854ebfaebfd41d3a86fb6aded" {
		t.Errorf("got %s", got)
	}
}
