package runtime

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Console is one run that gets its statements bit by bit, as from a prompt. It is not safe for concurrent use.
type Console struct {
	run *execution
	// To each input, the variables of the earlier ones are predeclared. Those are looked up at each use,
	// so a function sees a variable's present value, which it would not after [starlark.ExecREPLChunk].
	names     starlark.StringDict
	variables starlark.StringDict // the names that inputs have assigned
}

// Console begins a run that lasts until [Console.Close]. It ignores the Entry and Args of options.
func (rt *Runtime) Console(options RunOptions) *Console {
	return &Console{
		run:   rt.newRun(&Program{modules: map[string]*typing.File{}}, options),
		names: maps.Clone(rt.predeclared), variables: starlark.StringDict{},
	}
}

// Globals returns all that the next input can name, less Starlark's own functions.
func (c *Console) Globals() starlark.StringDict {
	globals := maps.Clone(c.run.runtime.predeclared)
	maps.Copy(globals, c.variables)
	return globals
}

// Eval checks and runs some statements. If the last is an expression, that is the result's value, and unless it is None
// also that of _. After an error, or the end of ctx, the console goes on with what has been assigned so far.
func (c *Console) Eval(ctx context.Context, source Source) (Result, error) {
	m, err := c.compile(source)
	if err != nil {
		return Result{Value: starlark.None, ExitCode: exitUsage}, err
	}
	var value starlark.Value
	c.names[keepName] = starlark.NewBuiltin(keepName, func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple,
	) (starlark.Value, error) {
		input, _ := thread.DebugFrame(1).Callable().(*starlark.Function)
		c.assign(input.Globals())
		if len(args) > 0 && args[0] != starlark.None {
			value = args[0]
			c.assign(starlark.StringDict{"_": value})
		}
		return starlark.None, nil
	})
	var failure *Error
	c.run.steps, c.run.atPrompt = 0, true
	c.run.phase(ctx, func(t *task) {
		failure = t.protect(func() error {
			_, err := t.execute(m, c.names)
			return err
		})
	})
	return outcome(Result{Value: value}, failure)
}

// Close makes the deferred calls, as at the end of a script that has had that failure, or with nil
// none. It returns the first.
func (c *Console) Close(ctx context.Context, failure error) (Result, error) {
	first, placed := errors.AsType[*Error](failure)
	if failure != nil && !placed {
		first = &Error{err: failure}
	}
	return outcome(Result{}, c.run.runDeferred(ctx, first))
}

func (c *Console) assign(variables starlark.StringDict) {
	maps.Copy(c.variables, variables)
	for name, value := range variables {
		c.names[name], c.names[name+aliasSuffix] = value, value
	}
}

// aliasSuffix gives a variable a second name, which no input assigns, and which is therefore always predeclared.
const aliasSuffix = " "

// aliasInFunctions makes the functions of an input use the console's variables, and not the input's own.
// checked is the same input, resolved.
func aliasInFunctions(file, checked *syntax.File) {
	aliased := map[string]bool{} // by position
	note := func(node syntax.Node) bool {
		if name, ok := node.(*syntax.Ident); ok && dialect.ScopeOf(name) == resolve.Global {
			aliased[name.NamePos.String()] = true
		}
		return true
	}
	syntax.Walk(checked, func(node syntax.Node) bool {
		switch function := node.(type) {
		case *syntax.LambdaExpr:
			syntax.Walk(function.Body, note)
		case *syntax.DefStmt:
			syntax.Walk(&syntax.File{Stmts: function.Body}, note)
		}
		return true
	})
	syntax.Walk(file, func(node syntax.Node) bool {
		if name, ok := node.(*syntax.Ident); ok && aliased[name.NamePos.String()] {
			name.Name += aliasSuffix
		}
		return true
	})
}

// keepName cannot be typed. Its function makes an input's variables the console's, and takes the last value.
const keepName = "<keep>"

// compile checks an input as it was typed, and gives it code in which calls of keepName stand between the statements.
func (c *Console) compile(source Source) (m *typing.File, err error) {
	source.Path = filepath.ToSlash(source.Path)
	script := c.run.runtime.world().Compile(dialect.Source(source), c.variables)
	if err := refusalOf(script); err != nil {
		return nil, err
	}
	maps.Copy(c.run.program.modules, script.Files)
	m = script.Root

	options := dialect.Options()
	options.LoadBindsGlobally = true
	file, _ := options.Parse(m.Path, m.Text, 0) // again, as a tree can be resolved only once
	aliasInFunctions(file, m.Syntax)
	var resumed []syntax.Stmt // x = x, so that x += 1 has a value to start from
	resolved, _ := m.Syntax.Module.(*resolve.Module)
	for _, global := range resolved.Globals {
		if from, to := *global.First, *global.First; c.variables.Has(to.Name) {
			from.Binding, to.Binding = nil, nil
			resumed = append(resumed, &syntax.AssignStmt{OpPos: to.NamePos, Op: syntax.EQ, LHS: &to, RHS: &from})
		}
	}
	if last := len(file.Stmts) - 1; last >= 0 {
		if statement, ok := file.Stmts[last].(*syntax.ExprStmt); ok {
			file.Stmts[last] = callAt(statement, keepName, statement.X)
		}
	}
	file.Stmts = slices.Concat(resumed, keeping(file.Stmts))
	m.Code, err = starlark.FileProgram(file, func(name string) bool {
		return name == keepName || strings.HasSuffix(name, aliasSuffix) || c.names.Has(name)
	})
	return m, err
}

func keeping(statements []syntax.Stmt) (kept []syntax.Stmt) {
	for _, statement := range statements {
		switch block := statement.(type) {
		case *syntax.IfStmt:
			block.True, block.False = keeping(block.True), keeping(block.False)
		case *syntax.WhileStmt:
			block.Body = keeping(block.Body)
		case *syntax.ForStmt:
			block.Body = append([]syntax.Stmt{callAt(block.Vars, keepName)}, keeping(block.Body)...)
		}
		kept = append(kept, statement, callAt(statement, keepName))
	}
	return kept
}
