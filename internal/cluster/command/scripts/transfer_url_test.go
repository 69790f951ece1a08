package scripts

import (
	"io"
	"net/url"
	"strings"
	"testing"
)

func TestATransferFitsTheURLThatNginxAllows(t *testing.T) {
	const room = 8<<10 - 600 // less the longest names of a namespace, a pod and a container, and the other parameters
	for _, verb := range []string{ReadVerb, GetVerb, ResumeVerb, WriteVerb, PutVerb, UnpackVerb} {
		transfer := Transfer{Verb: verb, Size: 1, Path: strings.Repeat("/directory", 20)}
		run := Wrap(Command{Argv: transfer.Argv(), Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: io.Discard})
		if length := len(url.Values{"command": run.Argv}.Encode()); length > room {
			t.Errorf("%s needs %d bytes of a query, which may have %d", verb, length, room)
		}
	}
}
