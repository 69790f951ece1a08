package runtime

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// statementHook names the builtin that calls [Options.OnStatement]. No script can write that name.
const statementHook = "<statement>"

func (rt *Runtime) onStatement(
	thread *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, _ []starlark.Tuple,
) (starlark.Value, error) {
	at := thread.CallFrame(1).Pos
	rt.options.OnStatement(at.Filename(), int(at.Line))
	return starlark.None, nil
}

// Statements returns the lines that [Options.OnStatement] may be called for, by file and in order.
// It is empty unless the runtime that compiled the program has that option.
func (p *Program) Statements() map[string][]int {
	lines := map[string][]int{}
	for path, hooked := range p.statements {
		lines[path] = slices.Compact(slices.Sorted(slices.Values(hooked)))
	}
	return lines
}

// hookStatements compiles a module anew, with a call of the hook before each statement. The interpreter has no
// hook of its own, and the checks must see the file as it was written.
func (p *Program) hookStatements(m *typing.File) (err error) {
	file, _ := dialect.Options().Parse(m.Path, m.Text, 0) // it has parsed before
	file.Stmts = p.hooked(file.Stmts)
	m.Code, err = starlark.FileProgram(file, p.compiledBy.predeclared.Has)
	return err
}

func (p *Program) hooked(statements []syntax.Stmt) (all []syntax.Stmt) {
	for i, statement := range statements {
		switch statement := statement.(type) {
		case *syntax.DefStmt:
			statement.Body = p.hooked(statement.Body)
		case *syntax.IfStmt:
			statement.True, statement.False = p.hooked(statement.True), p.hooked(statement.False)
		case *syntax.ForStmt:
			statement.Body = p.hooked(statement.Body)
		case *syntax.WhileStmt:
			statement.Body = p.hooked(statement.Body)
		}
		if i > 0 || dialect.Docstring(statements) == "" {
			at := dialect.StartOf(statement)
			p.statements[at.Filename()] = append(p.statements[at.Filename()], int(at.Line))
			all = append(all, callAt(statement, statementHook))
		}
		all = append(all, statement)
	}
	return all
}

// callAt returns a statement that calls a function, and has the place of a node.
func callAt(node syntax.Node, function string, args ...syntax.Expr) syntax.Stmt {
	at := dialect.StartOf(node)
	return &syntax.ExprStmt{
		X: &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: function}, Lparen: at, Args: args, Rparen: at},
	}
}
