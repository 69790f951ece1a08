// Package pipefail finds the pipelines in a script's commands whose failure would go unseen. A shell reports only the
// last program of a pipeline, so "pg_dump shop | gzip" succeeds, with an empty archive, where pg_dump is missing.
package pipefail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/inspect"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// Check returns a problem for each such pipeline whose output goes to a file or a stream, in a script and in those of
// its own files that it loads. rt is the runtime that the script is for.
func Check(rt *runtime.Runtime, path string) (problems []runtime.Problem) {
	text, err := os.ReadFile(path) //nolint:gosec // the user's own
	if err != nil {
		return nil // [runtime.Runtime.Check] says so
	}
	files := []*typing.File{inspect.Of(rt).Analyze(filepath.ToSlash(path), string(text), runtime.File(path).Open, nil)}
	for i := 0; i < len(files) && files[i] != nil; i++ {
		s := newScript(files[i])
		syntax.Walk(s.Syntax, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.LoadStmt:
				loaded := s.Load(node.ModuleName())
				if loaded != nil && !strings.HasPrefix(node.ModuleName(), "@") && !slices.Contains(files, loaded) {
					loaded.Check()
					files = append(files, loaded)
				}
			case *syntax.CallExpr:
				problems = append(problems, s.checkCall(node)...)
			}
			return true
		})
	}
	return problems
}

// unknown stands in a command for a part that is not written out.
const unknown = "VALUE"

// maxLookups bounds the variables that are followed for one command, as they may refer to each other.
const maxLookups = 100

type script struct {
	*typing.File
	assigned map[*syntax.Ident][]syntax.Expr // by a variable's first mention; only a lone one is known
	lookups  int
}

func newScript(file *typing.File) *script {
	s := &script{File: file, assigned: map[*syntax.Ident][]syntax.Expr{}}
	syntax.Walk(file.Syntax, func(node syntax.Node) bool {
		if assignment, ok := node.(*syntax.AssignStmt); ok && typing.FirstMention(assignment.LHS) != nil {
			variable := typing.FirstMention(assignment.LHS)
			if assignment.Op != syntax.EQ || assignment.LHS != variable {
				s.assigned[variable] = append(s.assigned[variable], nil)
			}
			s.assigned[variable] = append(s.assigned[variable], assignment.RHS)
		}
		return true
	})
	return s
}

func (s *script) functionOf(expr syntax.Expr) *typing.Function {
	if members := s.Types[expr].Members(); len(members) == 1 {
		return members[0].Function
	}
	return nil
}

func (s *script) checkCall(call *syntax.CallExpr) []runtime.Problem {
	fn, args := s.functionOf(call.Fn), call.Args
	if fn != nil && slices.Contains([]string{"catch", "defer", "scope"}, fn.Name) && len(args) > 0 {
		fn, args = s.functionOf(args[0]), args[1:]
	}
	if fn == nil || !slices.ContainsFunc(fn.Params, func(p typing.Param) bool { return p.Type == "command" }) {
		return nil
	}
	given := argumentsOf(fn, args)
	file, isIdent := given["stdout_file"].(*syntax.Ident)
	isKept := fn.Returns == "stream" || given["stdout_file"] != nil && (!isIdent || file.Name != "None")
	s.lookups = 0
	program := hiddenProgram(s.shellScriptOf(given["command"]), isKept)
	if program == "" {
		return nil
	}
	if program == unknown {
		program = "an earlier program"
	}
	at := syntax.Start(given["command"])
	return []runtime.Problem{{
		File: s.Syntax.Path, Line: int(at.Line), Column: int(at.Col), Advisory: true,
		Message: fmt.Sprintf("%s: the pipeline can succeed although %s fails, and its output then counts as whole",
			fn.Name, program),
		Hint: `begin the command with "set -o pipefail; "`,
	}}
}

// argumentsOf returns the arguments of a call by the names of their parameters.
func argumentsOf(fn *typing.Function, args []syntax.Expr) map[string]syntax.Expr {
	given := map[string]syntax.Expr{}
	for i, arg := range args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			keyword, _ := named.X.(*syntax.Ident)
			given[keyword.Name] = named.Y
		} else if i < len(fn.Params) {
			given[fn.Params[i].Name] = arg
		}
	}
	return given
}

// shellScriptOf returns what a command gives a shell to run: a string, or the word after -c in a list.
func (s *script) shellScriptOf(command syntax.Expr) string {
	items := typing.ItemsOf(s.resolve(command))
	if items == nil {
		return s.textOf(command)
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = s.textOf(item)
	}
	return scriptIn(words)
}

// resolve returns the value of a variable that is assigned once, or else the expression itself.
func (s *script) resolve(expr syntax.Expr) syntax.Expr {
	expr = typing.Unparenthesized(expr)
	if values := s.assigned[typing.FirstMention(expr)]; len(values) == 1 && s.lookups < maxLookups {
		s.lookups++
		return s.resolve(values[0])
	}
	return expr
}

// textOf returns a string as far as it is written out. The placeholders of a format stay, as a shell takes them for
// parts of words.
func (s *script) textOf(expr syntax.Expr) string {
	switch expr := s.resolve(expr).(type) {
	case *syntax.Literal:
		if text, ok := expr.Value.(string); ok {
			return text
		}
	case *syntax.BinaryExpr:
		if expr.Op == syntax.PLUS {
			return s.textOf(expr.X) + s.textOf(expr.Y)
		}
		if expr.Op == syntax.PERCENT {
			return s.textOf(expr.X)
		}
	case *syntax.CallExpr:
		if method, ok := expr.Fn.(*syntax.DotExpr); ok && method.Name.Name == "format" {
			if fn := s.functionOf(method); fn != nil && fn.Name == "text.format" && len(expr.Args) > 0 {
				return s.textOf(expr.Args[0])
			}
			return s.textOf(method.X)
		}
	}
	return unknown
}
