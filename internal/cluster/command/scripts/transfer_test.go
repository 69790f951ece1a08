package scripts

import (
	"bufio"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
)

// endless is a stream that repeats a text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAListingIsBounded(t *testing.T) {
	for _, text := range []string{"./a name with no end", "./" + strings.Repeat("a", 5000) + "//1 2\n"} {
		if _, err := ReadHead(bufio.NewReader(&endless{text: text})); !fault.Is(err, fault.Limit) {
			t.Errorf("%.30q: got %v", text, err)
		}
	}
}

func TestAListingTakesTheLongestPath(t *testing.T) {
	name := strings.Repeat("a", 4095)
	head, err := ReadHead(bufio.NewReader(strings.NewReader("./" + name + "//7 0\nfolder 755 0 0\n")))
	if err != nil || head.Listing[name].Inode != "7" {
		t.Fatalf("got %d entries and %v", len(head.Listing), err)
	}
}

func TestAReasonShowsNothingOfTheScript(t *testing.T) {
	for _, test := range []struct{ path, stderr, want string }{
		{path: "/a b/x", stderr: "kstar-transfer: line 45: can't create /a b/.kstar-A2.partial: no", want: "can't create /a b/x: no"},
		{path: "x", stderr: "kstar-transfer: 45: cannot create ./.kstar-A2.partial: no", want: "cannot create x: no"},
		{path: "/a", stderr: "kstar-transfer: eval: line 4: can't create /a/b/.kstar-A2.partial.new/c: no", want: "can't create /a/b/c: no"},
		{path: "/a", stderr: "kstar-transfer: 4: eval: cannot create /.kstar-A2.partial: no", want: "cannot create /a: no"},
		{path: "/etc", stderr: "mv: '/etc/.kstar-A2.partial/tree/x': no", want: "mv: '/etc/x': no"},
	} {
		if got := (Transfer{Path: test.path}).Reword(test.stderr); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
