package lsp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
)

func notify(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "method": %q, "params": %s}`, method, params)
}

// change replaces a document's text with each of the texts in turn.
func change(address string, version int, texts ...string) string {
	var changes []map[string]string
	for _, text := range texts {
		changes = append(changes, map[string]string{"text": text})
	}
	encoded, _ := json.Marshal(changes)
	return notify("textDocument/didChange",
		fmt.Sprintf(`{"textDocument": {"uri": %q, "version": %d}, "contentChanges": %s}`, address, version, encoded))
}

func closeDocument(address string) string {
	return notify("textDocument/didClose", fmt.Sprintf(`{"textDocument": {"uri": %q}}`, address))
}

func span(line, start, end int) string {
	return fmt.Sprintf(`"range":{"start":{"line":%d,"character":%d},"end":{"line":%[1]d,"character":%[3]d}}`, line, start, end)
}

var shutdown, exit = request("shutdown", "null"), notify("exit", "null")

func TestAMessageMayArriveInPiecesAndHaveOtherHeaders(t *testing.T) {
	input := "Content-Type: application/vscode-jsonrpc; charset=utf-8\r\n" + framed(initialize(""), open(script, "é😀"), shutdown)
	answers, err := serve(t, iotest.OneByteReader(strings.NewReader(input)))
	want(t, answers, initialized, `"diagnostics":[{`, `"result":null`)
	if err != nil {
		t.Error(err)
	}
}

func TestABrokenFrameEndsTheServerWithAnError(t *testing.T) {
	for _, frame := range []string{
		"Content-Length: many\r\n\r\n{}", "Content-Length: -2\r\n\r\n{}", "Content-Type: text/plain\r\n\r\n{}",
		"Content-Length: 99999999999999\r\n\r\n{}", "Content-Length: 100\r\n\r\n{}",
	} {
		answers, err := serve(t, strings.NewReader(framed(initialize(""), shutdown)+frame))
		want(t, answers, initialized, `"result":null`)
		if err == nil {
			t.Errorf("%q: got no error", frame)
		}
	}
}

func TestOnlyAnEndAfterShutdownIsGood(t *testing.T) {
	for name, c := range map[string]struct {
		messages []string
		isGood   bool
	}{
		"exit after shutdown":      {[]string{initialize(""), shutdown, exit}, true},
		"the end after shutdown":   {[]string{initialize(""), shutdown}, true},
		"exit without shutdown":    {[]string{initialize(""), exit}, false},
		"the end without shutdown": {[]string{initialize("")}, false},
		"shutdown comes too early": {[]string{shutdown, exit}, false},
	} {
		if _, err := serve(t, strings.NewReader(framed(c.messages...))); (err == nil) != c.isGood {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnUnknownRequestGetsAnErrorAndAnUnknownNotificationNothing(t *testing.T) {
	want(t, converse(t, initialize(""), notify("initialized", "{}"), notify("kstar/unknown", "{}"),
		notify("$/cancelRequest", `{"id": 7}`), request("kstar/unknown", "{}"), ask("references", script, 0, 0), shutdown),
		initialized, "-32601", "-32601", `"result":null`)
}

func TestAnAnswerHasTheIDOfItsRequest(t *testing.T) {
	withID := func(id, message string) string { return strings.Replace(message, `"id": 1`, `"id": `+id, 1) }
	want(t, converse(t, withID(`"first"`, initialize("")), withID("0", ask("hover", script, 0, 0)), withID("42", shutdown)),
		`"id":"first"`, `"id":0`, `"id":42`)
}

func TestParamsOfTheWrongShapeAreRefusedAndTheServerGoesOn(t *testing.T) {
	want(t, converse(t, request("initialize", `"text"`), initialize(""),
		notify("textDocument/didOpen", `{"textDocument": 1}`), request("textDocument/hover", `{"position": "here"}`),
		request("textDocument/hover", "null"), ask("hover", script, -1, 0), open(script, "len")),
		`"error"`, initialized, `"error"`, `"error"`, `"error"`, noProblems)
}

func TestPositionsCountUnitsOfUTF16(t *testing.T) {
	// The first string is 3 runes, 4 units and 7 bytes long.
	const line = `s = "é😀x"; größe = 1; print(größe, nme)`
	for name, c := range map[string]struct {
		before      string
		line, shift int
	}{
		"the first line":          {},
		"after CRLF":              {before: "pass\r\npass\r\n", line: 2},
		"after CR":                {before: "pass\rpass\r", line: 2},
		"after a byte order mark": {before: "\ufeff", shift: 1},
	} {
		t.Run(name, func(t *testing.T) {
			want(t, converse(t, initialize(""), open(script, c.before+line), ask("hover", script, c.line, c.shift+29),
				ask("definition", script, c.line, c.shift+29), ask("hover", script, c.line, c.shift+28)),
				initialized, span(c.line, c.shift+36, c.shift+39), "größe: int", span(c.line, c.shift+12, c.shift+17), "print(")
		})
	}
}

func TestAPositionBeyondTheTextIsAtItsEnd(t *testing.T) {
	want(t, converse(t, initialize(""), open(script, "slee\r\nroun"), ask("completion", script, 0, 99), ask("completion", script, 99, 0)),
		initialized, "undefined: slee", `[{"label":"sleep"`, `[{"label":"round"`)
}

func TestEachChangeIsCheckedBeforeTheNextRequest(t *testing.T) {
	answers := converse(t, initialize(""), open(script, "x = 1"), change(script, 2, "x = nme"),
		change(script, 3, "x = (", `x = "a"`), ask("hover", script, 0, 0), change("file:///work/closed.star", 1, "("),
		closeDocument(script), ask("hover", script, 0, 0))
	want(t, answers, initialized, noProblems, "undefined: nme", noProblems, "x: string", noProblems, "is not open")
	want(t, answers[1:4], `"version":1`, `"version":2`, `"version":3`)
}

func TestAChangeOfAFileReachesTheScriptsThatLoadIt(t *testing.T) {
	const library = "file:///work/lib.star"
	answers := converse(t, initialize(""), open(library, "x = 1"), open(script, `load("lib.star", "x")`),
		change(library, 2, "y = 1"), closeDocument(library))
	if len(answers) == 7 && strings.Contains(answers[3], script) { // the two documents are checked in any order
		answers[3], answers[4] = answers[4], answers[3]
	}
	want(t, answers, initialized, noProblems, noProblems, noProblems, "does not define x", noProblems, "cannot read")
}
