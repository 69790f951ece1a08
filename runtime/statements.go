package runtime

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// statementHook names the builtin that calls [Options.OnStatement]. No script can write that name.
const statementHook = "<statement>"

func (rt *Runtime) declareStatementHook() {
	rt.predeclared[statementHook] = starlark.NewBuiltin(statementHook, func(
		thread *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, _ []starlark.Tuple,
	) (starlark.Value, error) {
		at := thread.CallFrame(1).Pos
		rt.options.OnStatement(at.Filename(), int(at.Line))
		return starlark.None, nil
	})
}

// Statements returns the lines that [Options.OnStatement] may be called for, by file and in order.
// It is empty unless the runtime that compiled the program has that option.
func (p *Program) Statements() map[string][]int {
	lines := map[string][]int{}
	for path, m := range p.modules {
		if len(m.statements) > 0 {
			lines[path] = slices.Sorted(maps.Keys(m.statements))
		}
	}
	return lines
}

// hookStatements compiles a module anew, with a call of the hook before each statement. The interpreter has no
// hook of its own, and the checks must see the file as it was written.
func (m *module) hookStatements(predeclared starlark.StringDict) error {
	file, err := m.parse()
	if err != nil {
		return err
	}
	m.statements = map[int]bool{}
	file.Stmts = m.hooked(file.Stmts)
	m.code, err = starlark.FileProgram(file, predeclared.Has)
	return err
}

func (m *module) hooked(statements []syntax.Stmt) (all []syntax.Stmt) {
	for i, statement := range statements {
		switch statement := statement.(type) {
		case *syntax.DefStmt:
			statement.Body = m.hooked(statement.Body)
		case *syntax.IfStmt:
			statement.True, statement.False = m.hooked(statement.True), m.hooked(statement.False)
		case *syntax.ForStmt:
			statement.Body = m.hooked(statement.Body)
		case *syntax.WhileStmt:
			statement.Body = m.hooked(statement.Body)
		}
		if i > 0 || docstring(statements) == "" {
			at := startOf(statement)
			m.statements[int(at.Line)] = true
			all = append(all, &syntax.ExprStmt{
				X: &syntax.CallExpr{Fn: &syntax.Ident{Name: statementHook, NamePos: at}, Lparen: at, Rparen: at},
			})
		}
		all = append(all, statement)
	}
	return all
}
