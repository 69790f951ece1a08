package runtime

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Problem is what [Runtime.Check] has found.
type Problem struct {
	// Line and Column count from 1.
	File         string
	Line, Column int
	// Hint is the remedy, or empty.
	Message, Hint string
	// Certain is whether [Runtime.Compile] refuses it. Any other is only likely to be a mistake.
	Certain bool
	// Advisory is whether it has been worked out from the types of values. Later releases will find more of those.
	Advisory bool
}

// Check returns all that is wrong with a script and the files that it loads, in the order of their
// places. It runs nothing.
func (rt *Runtime) Check(source Source) (problems []Problem) {
	c := rt.newCompiler(source)
	c.compileRoot()
	for _, f := range c.findings {
		at := frame{file: source.Path, line: 1, column: 1}
		if len(f.frames) > 0 {
			at = f.frames[0]
		}
		problems = append(problems, Problem{at.file, at.line, at.column, f.message(), f.Hint(), f.certain, false})
	}
	if !c.hasEnough() {
		problems = append(problems, rt.advise(c.modules, problems)...)
	}
	slices.SortStableFunc(problems, compareProblems)
	return problems
}

func compareProblems(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

type finding struct {
	*Error
	certain bool
}

// A checker looks in one resolved file for the mistakes that need no run to be seen.
type checker struct {
	*compiler
	module  *module
	origins origins
	probed  map[string]bool // members that the script asks hasattr about, so as to run on an older kstar too
	// within is "probe" for a call under an if that asks so, and "catch" for one whose errors are caught.
	within  map[*syntax.CallExpr]string
	choices map[variableField]choices // what choicesOf has worked out
}

func (c *compiler) check(m *module, file *syntax.File) {
	k := &checker{
		compiler: c, module: m, origins: originsIn(file), probed: map[string]bool{}, within: map[*syntax.CallExpr]string{},
	}
	k.choices, m.globals = map[variableField]choices{}, map[string]*callee{}
	if resolved, ok := file.Module.(*resolve.Module); ok {
		for _, global := range resolved.Globals {
			m.globals[global.First.Name] = k.calleeOf(global.First)
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		k.probed[probedBy(node)] = true
		if branch, ok := node.(*syntax.IfStmt); ok && probedBy(branch.Cond) != "" {
			k.markCalls(&syntax.File{Stmts: branch.True}, "probe")
		}
		return true
	})
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DotExpr:
			k.checkMember(node)
		case *syntax.CallExpr:
			k.checkCall(node)
		case *syntax.BinaryExpr:
			k.checkPercent(node)
			k.checkComparison(node)
		case *syntax.ExprStmt:
			if k.isCallOf(node.X, "catch") {
				k.suspect(node, fault.New(fault.Mistake, "the result of catch is thrown away, and with it the error").
					WithHint("write value, err = catch(...), or _ = catch(...) if any failure may pass unseen"))
			}
		}
		return !c.hasEnough()
	})
}

// probedBy returns the name in hasattr(x, "name") or getattr(x, "name", default), and otherwise "".
func probedBy(node syntax.Node) (name string) {
	if call, ok := node.(*syntax.CallExpr); ok &&
		(isNamed(call.Fn, "hasattr") && len(call.Args) == 2 || isNamed(call.Fn, "getattr") && len(call.Args) == 3) {
		name, _ = starlark.AsString(literal(call.Args[1]))
	}
	return name
}

func (k *checker) refuse(at syntax.Node, err error) { k.note(at, err, true) }

func (k *checker) suspect(at syntax.Node, err error) { k.note(at, err, false) }

func (k *checker) note(at syntax.Node, err error, certain bool) {
	hint := cmp.Or(fault.HintOf(err), hintFor(runHabits, err.Error()))
	k.findings = append(k.findings, finding{k.module.errorAt(syntax.Start(at), err.Error(), hint), certain})
}

func (k *checker) checkMember(dot *syntax.DotExpr) {
	if module := k.moduleOf(dot.X); module != nil && !k.probed[dot.Name.Name] {
		if _, err := module.Attr(dot.Name.Name); err != nil {
			k.refuse(dot.Name, err)
		}
	}
}

func (k *checker) moduleOf(expr syntax.Expr) *namespace {
	if name, ok := expr.(*syntax.Ident); ok && k.isBuiltIn(name) {
		module, _ := k.runtime.predeclared[name.Name].(*namespace)
		return module
	}
	return nil
}

func (k *checker) isBuiltIn(name *syntax.Ident) bool {
	return scopeOf(name) == resolve.Predeclared && !k.module.earlier.Has(name.Name)
}

func isNamed(expr syntax.Expr, name string) bool {
	ident, ok := expr.(*syntax.Ident)
	return ok && ident.Name == name
}

// about puts what an error is about before its message.
func about(subject string, err error) error { return fmt.Errorf("%s: %w", subject, err) }
