// Package dialect reads, parses and resolves one file of kstar's dialect of Starlark. It also has the remedies for the
// errors of those who expect Python.
package dialect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
)

// maxNesting bounds the depth of a syntax tree, over which the resolver and compiler recurse.
const maxNesting = 10_000

// maxUndefined is how many undefined names of a file are reported. The suggestion for each
// takes a look at all other names, so the time for all of them would grow with the square of the file.
const maxUndefined = 100

// Options returns what the dialect adds to standard Starlark.
func Options() *syntax.FileOptions {
	return &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
}

// A File is one of a script's. [File.Parse] and then [File.Resolve] fill it in.
type File struct {
	Path, Text string
	// Syntax is nil if the file does not parse, and Code if it does not resolve.
	Syntax *syntax.File
	Code   *starlark.Program

	lines []string
}

// An Error is a mistake in a script's text.
type Error struct {
	Err  error
	Hint string
	// Places are its own, if it has one, and then those of the load statements that lead to it.
	Places []syntax.Position
}

func (e *Error) Error() string { return e.Err.Error() }

// ErrorAt returns an error that has a place. Its hint may be empty.
func ErrorAt(at syntax.Position, message, hint string) *Error {
	return &Error{Err: errors.New(message), Hint: hint, Places: []syntax.Position{at}}
}

// Line returns the text of a line, counted from 1, or "" if there is none.
func (f *File) Line(number int) string {
	if number < 1 || number > len(f.lines) {
		return ""
	}
	return f.lines[number-1]
}

func (f *File) position(line, column int) syntax.Position {
	return syntax.MakePosition(&f.Path, int32(line), int32(column)) //nolint:gosec // a file is within 1 MiB
}

// Parse sets the file's Text and Syntax from its bytes.
func (f *File) Parse(raw string) error {
	if err := f.decode(raw); err != nil {
		return err
	}
	file, err := Options().Parse(f.Path, f.Text, 0)
	if problem, ok := errors.AsType[syntax.Error](err); ok {
		return f.syntaxError(problem)
	}
	if err == nil {
		err = f.checkLayout(file)
	}
	if err == nil {
		f.Syntax = file
	}
	return err
}

// decode sets the file's text. Left to itself, the parser would take a NUL for the end of the file, and change what is
// not UTF-8 without a word.
func (f *File) decode(raw string) error {
	text, err := data.DecodeText(raw)
	if err != nil {
		return unreadable(f.Path, err)
	}
	text = WithNewlines(text)
	refuse := func(offset int, message string) error {
		return ErrorAt(f.position(data.Position(text, offset)), message, "save the file as UTF-8")
	}
	if offset := strings.IndexByte(text, 0); offset >= 0 {
		return refuse(offset, "the file has a NUL byte, as UTF-16 without a byte order mark does")
	}
	if offset := data.InvalidUTF8(text); offset >= 0 {
		return refuse(offset, fmt.Sprintf("the byte %#x is not UTF-8", text[offset]))
	}
	f.Text, f.lines = text, strings.Split(text, "\n")
	return nil
}

// WithNewlines returns a text whose lines all end in LF.
func WithNewlines(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}

// checkLayout refuses a file that nests too deeply, or whose indentation is ambiguous.
func (f *File) checkLayout(file *syntax.File) error {
	var statementLines []int
	var innermost syntax.Node // the statement being walked
	depth, tooDeep := 0, false
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return false
		}
		tooDeep = tooDeep || depth == maxNesting
		if tooDeep {
			return false
		}
		if statement, ok := node.(syntax.Stmt); ok {
			innermost = statement
			statementLines = append(statementLines, int(StartOf(statement).Line))
		}
		if branch, ok := node.(*syntax.IfStmt); ok && branch.ElsePos.IsValid() {
			statementLines = append(statementLines, int(branch.ElsePos.Line))
		}
		depth++
		return true
	})
	if tooDeep {
		return ErrorAt(StartOf(innermost),
			fmt.Sprintf("this statement nests more than %d deep", maxNesting), "split it")
	}
	slices.Sort(statementLines)
	return f.checkIndentation(slices.Compact(statementLines))
}

// checkIndentation refuses a file in which the given lines are indented with both tabs and spaces,
// since its nesting would depend on the width of a tab.
func (f *File) checkIndentation(lines []int) error {
	var first byte
	for _, number := range lines {
		line := f.lines[number-1]
		for column, char := range []byte(line[:len(line)-len(strings.TrimLeft(line, " \t"))]) {
			if first == 0 {
				first = char
			}
			if char != first {
				at := f.position(number, column+1)
				return ErrorAt(at, "the indentation mixes tabs and spaces", "indent the whole file with spaces")
			}
		}
	}
	return nil
}

// Resolve binds the names in the file's Syntax, and sets its Code. It goes on after an error.
func (f *File) Resolve(predeclared []string) (errs []error) {
	undefined := 0
	var err error
	f.Code, err = starlark.FileProgram(f.Syntax, func(name string) bool {
		if isPredeclared := slices.Contains(predeclared, name); isPredeclared || starlark.Universe.Has(name) {
			return isPredeclared
		}
		undefined++
		return undefined > maxUndefined
	})
	problems, _ := errors.AsType[resolve.ErrorList](err) // it has no other errors
	for _, problem := range problems {
		errs = append(errs, f.resolveError(problem, predeclared))
	}
	if undefined > maxUndefined {
		errs = append(errs, fmt.Errorf("%s has more undefined names than the %d that are listed", f.Path, maxUndefined))
	}
	return errs
}
