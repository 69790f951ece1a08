// Package listing writes the report of a preview for people to read.
package listing

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
	"mvdan.cc/sh/v3/syntax"

	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/preview"
)

// maxAligned is the width beyond which a cell does not move the columns of the other rows.
const maxAligned = 48

// Text returns a line for each entry, with its reason and its diff beneath, and then the summary.
func Text(report preview.Report) []byte {
	contexts, namespaces := placesIn(report)
	rows := make([][]string, len(report.Entries))
	widths := make([]int, 5)
	for i, entry := range report.Entries {
		rows[i] = []string{
			strconv.Itoa(entry.Number), fmt.Sprintf("%s:%d", entry.File, entry.Line),
			subject(entry, len(contexts) > 1, len(namespaces) > 1), detail(entry), remarks(entry),
		}
		for column, cell := range rows[i] {
			rows[i][column] = termtext.Line(cell)
			if width := uniseg.StringWidth(rows[i][column]); width <= maxAligned || column == 1 {
				widths[column] = max(widths[column], width)
			}
		}
	}
	var out bytes.Buffer
	for i, entry := range report.Entries {
		var line strings.Builder
		for column, cell := range rows[i] {
			line.WriteString(cell + strings.Repeat(" ", max(widths[column]-uniseg.StringWidth(cell), 0)+2))
		}
		fmt.Fprintln(&out, strings.TrimRight(line.String(), " "))
		for _, note := range notes(entry) {
			fmt.Fprintf(&out, "%*s%s\n", widths[0]+4, "", termtext.Line(note))
		}
	}
	for _, line := range report.Summary {
		fmt.Fprintln(&out, termtext.Line(line))
	}
	return out.Bytes()
}

// Place returns, as the fields of a line of the log, the context and the namespace that [Text] leaves out because all
// entries share them.
func Place(report preview.Report) (fields []any) {
	contexts, namespaces := placesIn(report)
	if len(contexts) == 1 {
		fields = append(fields, "context", contexts[0])
	}
	if len(namespaces) == 1 {
		fields = append(fields, "namespace", namespaces[0])
	}
	return fields
}

func placesIn(report preview.Report) (contexts, namespaces []string) {
	for _, entry := range report.Entries {
		if entry.Context != "" && !slices.Contains(contexts, entry.Context) {
			contexts = append(contexts, entry.Context)
		}
		if entry.Namespace != "" && !slices.Contains(namespaces, entry.Namespace) {
			namespaces = append(namespaces, entry.Namespace)
		}
	}
	return contexts, namespaces
}

func subject(entry preview.Entry, withContext, withNamespace bool) string {
	text := strings.TrimSpace(entry.Action + " " + entry.Target)
	if entry.Container != "" {
		text += " -c " + entry.Container
	}
	if withNamespace && entry.Namespace != "" {
		text += " -n " + entry.Namespace
	}
	if withContext && entry.Context != "" {
		text = entry.Context + ": " + text
	}
	return text
}

func detail(entry preview.Entry) string {
	words := []string{commandLine(entry.Command), entry.Detail}
	if entry.Command != nil && entry.Detail != "" {
		words[1] = "[" + entry.Detail + "]"
	}
	if entry.Input != "" {
		words = append(words, "< "+quote(entry.Input))
	}
	if entry.Output != "" {
		words = append(words, "> "+quote(entry.Output))
	}
	return strings.TrimSpace(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
}

// commandLine shows a string that was given to sh as the script has written it.
func commandLine(argv []string) string {
	if len(argv) > 2 && argv[0] == "sh" && argv[1] == "-c" {
		switch rest := argv[2:]; {
		case len(rest) == 1, len(rest) == 2 && rest[1] == "sh":
			return strings.TrimSpace(rest[0])
		case len(rest) == 2 && rest[0] == "--":
			return strings.TrimSpace(rest[1])
		}
	}
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil {
		return quoted
	}
	return strconv.Quote(word)
}

func remarks(entry preview.Entry) string {
	var all []string
	if entry.Deferred {
		all = append(all, "deferred")
	}
	switch {
	case entry.Action == "confirm":
		all = append(all, "taken as yes")
	case entry.State == preview.NotRun && !entry.Changes && entry.Command != nil:
		all = append(all, "read-only", string(entry.State))
	case entry.State != preview.Checked:
		all = append(all, string(entry.State))
	}
	if len(all) == 0 {
		return ""
	}
	return "(" + strings.Join(all, "; ") + ")"
}

// notes returns the lines beneath an entry.
func notes(entry preview.Entry) (lines []string) {
	if entry.Reason != "" {
		lines = strings.Split(entry.Reason, "\n")
	}
	const headers = 2
	if diff := strings.Split(strings.TrimSuffix(entry.Diff, "\n"), "\n"); entry.Detail == "" && len(diff) > headers {
		lines = append(lines, diff[headers:]...)
	}
	return lines
}
