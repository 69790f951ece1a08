package typing

import (
	"fmt"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// A checker judges what one file has written out. It visits each node once, reachable or not, and asks for no types,
// so what refuses a script does not depend on how far an [Analysis] gets.
type checker struct {
	*File
	*compiler
	// guarded are the calls under an if that asks hasattr, so as to run on an older kstar too.
	// caught are those in a lambda whose errors are caught.
	guarded, caught map[*syntax.CallExpr]bool
	choices         map[variableField]choices // what choicesOf has worked out
}

func (c *compiler) check(f *File) {
	k := &checker{
		File: f, compiler: c, choices: map[variableField]choices{},
		guarded: map[*syntax.CallExpr]bool{}, caught: map[*syntax.CallExpr]bool{},
	}
	syntax.Walk(f.Syntax, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IfStmt:
			if _, mayBeAbsent := probeIn(node.Cond); mayBeAbsent {
				markCalls(&syntax.File{Stmts: node.True}, k.guarded)
			}
		case *syntax.DotExpr:
			k.checkMember(node)
		case *syntax.CallExpr:
			k.checkCall(callSiteOf(node), k.guarded[node], k.caught[node])
		case *syntax.BinaryExpr:
			k.checkPercent(node)
			k.checkComparison(node)
		case *syntax.ExprStmt:
			if k.builtinCalledBy(node.X).Name == "catch" {
				k.report(node, fault.New(fault.Mistake, "the result of catch is thrown away, and with it the error").
					WithHint("write value, err = catch(...), or _ = catch(...) if any failure may pass unseen"), Likely)
			}
		}
		return !c.HasEnough()
	})
}

func markCalls(root syntax.Node, marked map[*syntax.CallExpr]bool) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			marked[call] = true
		}
		return true
	})
}

func (k *checker) report(at syntax.Node, err error, severity Severity) {
	k.Findings = append(k.Findings, newFinding(syntax.Start(at), err, severity))
}

func certainUnless(mayBeMeant bool) Severity {
	if mayBeMeant {
		return Likely
	}
	return Certain
}

// declaredName returns the name that an expression is, if that means what a module has declared, and otherwise "".
func (k *checker) declaredName(expr syntax.Expr) string {
	name, isName := expr.(*syntax.Ident)
	if isName && dialect.ScopeOf(name) == resolve.Predeclared && !k.earlier.Has(name.Name) {
		return name.Name
	}
	return ""
}

func (k *checker) checkMember(dot *syntax.DotExpr) {
	module, member := k.declaredName(dot.X), dot.Name.Name
	if _, isModule := k.world.Modules[module]; isModule && !k.world.hasMember(module, member) && !k.probed[member] {
		k.report(dot.Name, data.NoSuchField("the "+module+" module", member, k.world.members[module]), Certain)
	}
}

// noBuiltin has no name, and declares nothing.
var noBuiltin = &Function{}

// builtinOf returns the declared builtin that an expression names, or [noBuiltin].
func (k *checker) builtinOf(expr syntax.Expr) *Function {
	name := k.declaredName(expr)
	if dot, ok := expr.(*syntax.DotExpr); ok && k.declaredName(dot.X) != "" {
		name = nameIn(dot)
	}
	if builtin := k.world.Builtins[name]; builtin != nil && !builtin.isStandard {
		return builtin
	}
	return noBuiltin
}

// builtinCalledBy is builtinOf for the callee of an expression that may be a call.
func (k *checker) builtinCalledBy(expr syntax.Expr) *Function {
	if call, ok := expr.(*syntax.CallExpr); ok {
		return k.builtinOf(call.Fn)
	}
	return noBuiltin
}

// calleeOf returns the builtin that an expression names, or the def that is the only value of its variable, or nil.
func (k *checker) calleeOf(expr syntax.Expr) *Function {
	if builtin := k.builtinOf(expr); builtin != noBuiltin {
		return builtin
	}
	file, only := k.File, k.onlyDefinition(expr)
	for only.load != nil {
		from, global := file.loadedBy(only)
		if global == nil {
			return nil
		}
		file, only = from, from.onlyDefinition(global)
	}
	if only.def == nil {
		return nil
	}
	return &Function{Name: only.def.Name.Name, Params: ParamsOf(only.def.Params), literals: file.literals}
}

func (k *checker) checkCall(written callSite, isGuarded, isCaught bool) {
	k.checkFormatCall(written)
	builtin := k.builtinOf(written.callee)
	outer, site := builtin.Name, written.passedOn(builtin)
	fn := k.calleeOf(site.callee)
	if outer == "catch" || fn != nil && fn.Name == "assert.fails" {
		for _, arg := range written.args {
			if _, isLambda := arg.expr.(*syntax.LambdaExpr); isLambda {
				markCalls(arg.expr, k.caught)
			}
		}
	}
	if fn == nil {
		return
	}
	bound, err := site.bind(fn.Params)
	if err != nil {
		k.report(site.mismatchAt(fn.Params), fmt.Errorf("%s: %w", fn.Name, err), certainUnless(isGuarded))
		return
	}
	// A bad value may be just what the script is to catch.
	severity := certainUnless(isGuarded || isCaught || site.callee != written.callee && outer == "catch")
	values := map[string]starlark.Value{}
	for i, arg := range bound.Values {
		if arg == nil {
			continue
		}
		name, value := fn.Params[i].Name, dialect.LiteralOrDict(arg.expr)
		values[name] = value
		if check := fn.literals[name]; check != nil && value != nil && value != starlark.None {
			if err := check(value); err != nil {
				k.report(arg.expr, fmt.Errorf("%s: %s: %w", fn.Name, name, err), severity)
			}
		}
	}
	if fn.check != nil && site.starred == nil {
		if err := fn.check(values); err != nil {
			k.report(site.callee, fmt.Errorf("%s: %w", fn.Name, err), severity)
		}
	}
}
