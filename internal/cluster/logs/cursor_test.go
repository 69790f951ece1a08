package logs

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// stamped turns each "@15.2" in text into a timestamp with those seconds.
func stamped(text string) string {
	return regexp.MustCompile(`@([\d.]+)`).ReplaceAllString(text, "2026-01-01T00:00:${1}Z")
}

// readTwice reads with one cursor from a kubelet that has these answers. It returns the lines that were given,
// followed by a pending one in brackets, with the sinceTime and the error of the second reading.
func readTwice(t *testing.T, answers ...string) (given, sinceTime string, err error) {
	queue, asked := make(chan string, len(answers)), make(chan string, 10)
	for _, answer := range answers {
		queue <- stamped(answer)
	}
	close(queue)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked <- req.URL.Query().Get("sinceTime")
		io.WriteString(w, <-queue)
	}))
	defer server.Close()
	client, err := api.New(&rest.Config{Host: server.URL}, api.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	c := &cursor{source: source{client, "default", "web", "main"}}
	var lines strings.Builder
	give := func(line stampedLine) error {
		lines.WriteString(line.text)
		return nil
	}
	if _, err := c.read(bounded.Context(t), false, give); err != nil {
		t.Fatal(err)
	}
	bounded.Receive(t, "the first request", asked)
	second, err := c.read(bounded.Context(t), false, give)
	if second.pending.text != "" {
		lines.WriteString("[" + second.pending.text + "]")
	}
	return lines.String(), bounded.Receive(t, "the second request", asked), err
}

func TestACursorGivesEachLineOnce(t *testing.T) {
	for name, test := range map[string]struct {
		answers []string
		want    string
		wantErr error
	}{
		"lines that come again": {
			answers: []string{"@10 a\n@11 b\n", "@10 a\n@11 b\n@12 c\n"}, want: "a\nb\nc\n",
		},
		"equal lines with one timestamp": {
			answers: []string{"@10 a\n@10 a\n", "@10 a\n@10 a\n@10 a\n"}, want: "a\na\na\n",
		},
		"a step back in time": {
			answers: []string{"@11 a\n@10.5 b\n", "@11 a\n@10.5 b\n@10.7 c\n"}, want: "a\nb\nc\n",
		},
		"a cut within a line": {
			answers: []string{"@10 a\n@11 hal", "@10 a\n@11 half\n"}, want: "a\nhalf\n",
		},
		"a last line without an end": {
			answers: []string{"@10 a\n", "@10 a\n@11 50%\r60%"}, want: "a\n[50%\r60%]",
		},
		"the end of a line that began before sinceTime": {
			answers: []string{"@01 slow line\n@10 a\n", " line\n@10 a\n@11 b\n"}, want: "slow line\na\nb\n",
		},
		"such an end that looks like a later line": {
			answers: []string{"@01 at @59 x\n@10 a\n", "@59 x\n@10 a\n@11 b\n", "@01 at @59 x\n"},
			want:    "at @59 x\na\nb\n",
		},
		"a log that has been rotated": {
			answers: []string{"@10 a\n", "@20 z\n", "@20 z\n"}, want: "a\n", wantErr: errNewFile,
		},
		"the kubelet's own words": {
			answers: []string{"@10 a\n", "@10 a\nfailed to read the log\n"}, want: "a\n", wantErr: errInconsistent,
		},
		"a cut within a timestamp": {
			answers: []string{"@10 a\n", "@10 a\n2026-01-"}, want: "a\n", wantErr: errCutLog,
		},
	} {
		got, _, err := readTwice(t, test.answers...)
		if got != stamped(test.want) || !errors.Is(err, test.wantErr) {
			t.Errorf("%s: got %q, %v; want %q, %v", name, got, err, stamped(test.want), test.wantErr)
		}
	}
}

func TestACursorAsksAgainFromAWholeSecondBeforeItsPlace(t *testing.T) {
	if _, since, err := readTwice(t, "@10.9 a\n", "@10.9 a\n"); err != nil || since != stamped("@08") {
		t.Errorf("got %q, %v", since, err)
	}
}
