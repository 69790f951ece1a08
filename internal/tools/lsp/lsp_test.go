package lsp_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/tools/lsp"
	"github.com/kstar-run/kstar/runtime"
)

type pipe struct {
	io.Reader
	io.Writer
}

func (pipe) Close() error { return nil }

func framed(messages ...string) (input string) {
	for _, message := range messages {
		input += fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(message), message)
	}
	return input
}

// converse sends the messages to a server, and returns what it has sent back, an item for each message.
func converse(t *testing.T, messages ...string) []string {
	answers, _ := serve(t, strings.NewReader(framed(messages...))) // the input ends with no exit
	return answers
}

// serve runs a server on the input, and returns its messages and how it has ended.
func serve(t *testing.T, input io.Reader) (answers []string, ending error) {
	var output bytes.Buffer
	rt := runtime.New(runtime.Options{})
	check := func(source runtime.Source) ([]runtime.Problem, *runtime.Runtime) { return rt.Check(source), rt }
	ending = lsp.Serve(t.Context(), pipe{input, &output}, lsp.Options{Check: check})
	for reader := bufio.NewReader(&output); ; {
		header, err := textproto.NewReader(reader).ReadMIMEHeader()
		if err != nil {
			return answers, ending
		}
		size, _ := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
		body, _ := io.ReadAll(io.LimitReader(reader, size))
		answers = append(answers, string(body))
	}
}

func request(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params)
}

func initialize(capabilities string) string {
	return request("initialize", `{"capabilities": {"textDocument": {`+capabilities+`}}}`)
}

func open(address, text string) string {
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf(`{"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument":
		{"uri": %q, "languageId": "starlark", "version": 1, "text": %s}}}`, address, quoted)
}

func ask(method, address string, line, character int) string {
	return request("textDocument/"+method, fmt.Sprintf(
		`{"textDocument": {"uri": %q}, "position": {"line": %d, "character": %d}}`, address, line, character))
}

// want checks that each answer has its part.
func want(t *testing.T, answers []string, parts ...string) {
	t.Helper()
	if len(answers) != len(parts) {
		t.Fatalf("got %d answers, want %d:\n%s", len(answers), len(parts), strings.Join(answers, "\n"))
	}
	for i, part := range parts {
		if !strings.Contains(answers[i], part) {
			t.Errorf("answer %d lacks %s: %.600s", i, part, answers[i])
		}
	}
}

const (
	script      = "file:///work/a.star"
	initialized = `"capabilities"`
	noProblems  = `"diagnostics":[]`
)

func TestABadMessageGetsAnErrorAndTheServerGoesOn(t *testing.T) {
	want(t, converse(t, `{"jsonrpc": `, `{"id": 1, "method": "initialize"}`, `[]`, initialize("")),
		`"id":null,"error":{"code":-32700`, "-32600", "-32600", initialized)
}

func TestOnlyRequestsBetweenInitializeAndShutdownAreServed(t *testing.T) {
	hover := ask("hover", script, 0, 0)
	want(t, converse(t, open(script, "len"), hover, initialize(""), initialize(""), hover,
		request("shutdown", "null"), hover),
		"-32002", initialized, "-32600", "is not open", `"result":null`, "-32600")
}

func TestALoadOfADeviceIsAProblem(t *testing.T) {
	if info, err := os.Stat("/dev/zero"); err != nil || info.Mode().IsRegular() {
		t.Skip("this system has no /dev/zero")
	}
	want(t, converse(t, initialize(""), open(script, `load("/dev/zero", "x")`)), initialized, "not a regular file")
}

func TestADocumentIsKnownByItsWholeAddress(t *testing.T) {
	const revision = "git:/work/lib.star?HEAD"
	want(t, converse(t, initialize(""),
		open(revision, "old = 1\nprint(old)"), ask("definition", revision, 1, 7),
		open("git:/work/b.star?HEAD", `load("lib.star", "old")`), open(script, `load("lib.star", "old")`)),
		initialized, noProblems, `"uri":"git:/work/lib.star?HEAD"`, noProblems, "cannot read")
}

func TestMarkdownAndOffsetsAreOnlyForClientsThatAsk(t *testing.T) {
	const rich = `"hover": {"contentFormat": ["markdown", "plaintext"]},
		"completion": {"completionItem": {"documentationFormat": ["markdown"]}},
		"signatureHelp": {"signatureInformation":
			{"documentationFormat": ["markdown"], "parameterInformation": {"labelOffsetSupport": true}}}`
	answersFor := func(capabilities string) []string {
		return converse(t, initialize(capabilities), open(script, "round(1)"),
			ask("hover", script, 0, 1), ask("completion", script, 0, 5), ask("signatureHelp", script, 0, 6))[2:]
	}
	want(t, answersFor(rich), "```python", `"documentation":{"kind":"markdown"`, `"label":[6,`)
	want(t, answersFor(""), `"kind":"plaintext","value":"round(`, `"documentation":"Rounds`, `"label":"number: `)
	want(t, answersFor(`"hover": {"contentFormat": ["plaintext", "markdown"]}`)[:1], `"kind":"plaintext"`)
}
