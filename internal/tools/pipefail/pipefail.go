// Package pipefail finds the pipelines in a script's commands whose failure would go unseen. A shell reports only the
// last program of a pipeline, so "pg_dump shop | gzip" succeeds, with an empty archive, where pg_dump is missing.
package pipefail

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// Check returns a problem for each such pipeline whose output goes to a file or a stream, in a script and in those of
// its own files that it loads. rt is the runtime that the script is for.
func Check(rt *runtime.Runtime, path string) (problems []runtime.Problem) {
	source := dialect.Source(runtime.File(filepath.ToSlash(path)))
	files := []*typing.Analysis{typing.NewWorld(rt.Modules()).Analyze(source, nil)}
	for i := 0; i < len(files) && files[i] != nil; i++ {
		s := &script{Analysis: files[i]}
		syntax.Walk(s.Syntax, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.LoadStmt:
				loaded := s.Load(node.ModuleName())
				if loaded != nil && !strings.HasPrefix(node.ModuleName(), "@") && !slices.Contains(files, loaded) {
					loaded.AnalyzeFunctions()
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
	*typing.Analysis
	lookups int
}

func (s *script) checkCall(call *syntax.CallExpr) []runtime.Problem {
	fn, given := s.Call(call)
	if fn == nil || !slices.ContainsFunc(fn.Params, func(p typing.Param) bool { return p.Type == "command" }) {
		return nil
	}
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
		File: s.Path, Line: int(at.Line), Column: int(at.Col), Advisory: true,
		Message: fmt.Sprintf("%s: the pipeline can succeed although %s fails, and its output then counts as whole",
			fn.Name, program),
		Hint: `begin the command with "set -o pipefail; "`,
	}}
}

// shellScriptOf returns what a command gives a shell to run: a string, or the word after -c in a list.
func (s *script) shellScriptOf(command syntax.Expr) string {
	items := dialect.ItemsOf(s.resolve(command))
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
	expr = dialect.Unparenthesized(expr)
	if value := s.OnlyValue(expr); value != nil && s.lookups < maxLookups {
		s.lookups++
		return s.resolve(value)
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
			if fn := s.Types[method].Function(); fn != nil && fn.Name == "text.format" && len(expr.Args) > 0 {
				return s.textOf(expr.Args[0])
			}
			return s.textOf(method.X)
		}
	}
	return unknown
}
