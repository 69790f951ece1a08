// Package editor answers what an editor or the prompt asks about a place in a script, which need not parse yet.
// It runs nothing.
package editor

import (
	"io/fs"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// A Script is one that is being typed. A cursor is an offset in its Text.
type Script struct {
	Runtime    *runtime.Runtime
	Path, Text string
	// Open opens the files that it loads.
	Open func(path string) (fs.File, error)
	// Earlier are the variables that it has at a prompt.
	Earlier starlark.StringDict
}

// marker is a name that is put at the cursor, so that what is around it parses and can be found again.
const marker = "__cursor__"

// A view is an analyzed script, and the nodes that hold the cursor, from the outside in.
type view struct {
	*typing.Analysis
	cursor syntax.Position
	path   []syntax.Node
}

// view analyzes a text in place of the script's own. If that cannot be repaired, no node holds the cursor.
func (s Script) view(text string, cursor int) *view {
	source := dialect.Source{Path: s.Path, Text: strings.NewReader(repair(text)), Open: s.Open}
	file := typing.NewWorld(s.Runtime.Modules()).Analyze(source, s.Earlier)
	if file == nil {
		return &view{}
	}
	before := text[:cursor]
	line, column := strings.Count(before, "\n"), utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	at := syntax.MakePosition(nil, int32(line+1), int32(column+1)) //nolint:gosec // a script is far smaller
	v := &view{Analysis: file, cursor: at}
	syntax.Walk(file.Syntax, func(node syntax.Node) bool {
		if node == nil || node == file.Syntax {
			return true
		}
		start, end := node.Span()
		holds := !isBefore(v.cursor, start) && !isBefore(end, v.cursor)
		if holds {
			v.path = append(v.path, node)
		}
		return holds || start.Line <= v.cursor.Line && v.cursor.Line <= end.Line // some spans lack their last bracket
	})
	return v
}

func isBefore(a, b syntax.Position) bool { return a.Line < b.Line || a.Line == b.Line && a.Col < b.Col }

// name returns the one at the cursor, or nil, and the node that it is a part of.
func (v *view) name() (name *syntax.Ident, parent syntax.Node) {
	for _, node := range v.path {
		if name, ok := node.(*syntax.Ident); ok {
			return name, parent
		}
		parent = node
	}
	return nil, parent
}

// call returns the innermost one whose brackets hold the cursor, and its function. That is nil if it is not known.
func (v *view) call() (call *syntax.CallExpr, fn *typing.Function) {
	for _, node := range v.path {
		if c, ok := node.(*syntax.CallExpr); ok && isBefore(c.Lparen, v.cursor) && !isBefore(c.Rparen, v.cursor) {
			call = c
		}
	}
	if call != nil {
		fn = v.Types[call.Fn].Function()
	}
	return call, fn
}

// keywordOf returns nil for an argument that goes by position.
func keywordOf(argument syntax.Node) (keyword *syntax.Ident) {
	if named, ok := argument.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
		keyword, _ = named.X.(*syntax.Ident)
	}
	return keyword
}

func isInName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
