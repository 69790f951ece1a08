package typing

import (
	"errors"

	"go.starlark.net/syntax"
)

// An argument is one expression that a call passes.
type argument struct {
	keyword *syntax.Ident // nil for one that goes by position
	expr    syntax.Expr
	t       *Type
}

// A callSite is a call that is written out, or that a builtin such as catch makes.
type callSite struct {
	callee       syntax.Expr
	args, kwargs []*argument
	starred      []syntax.Expr // each may hold any number of further arguments
}

type boundArguments = Bound[*argument, *argument]

func callSiteOf(call *syntax.CallExpr) callSite {
	site := callSite{callee: call.Fn}
	for _, expr := range call.Args {
		named, _ := expr.(*syntax.BinaryExpr)
		unary, _ := expr.(*syntax.UnaryExpr)
		switch {
		case unary != nil && (unary.Op == syntax.STAR || unary.Op == syntax.STARSTAR):
			site.starred = append(site.starred, unary.X)
		case named != nil && named.Op == syntax.EQ:
			keyword, _ := named.X.(*syntax.Ident)
			site.kwargs = append(site.kwargs, &argument{keyword: keyword, expr: named.Y})
		default:
			site.args = append(site.args, &argument{expr: expr})
		}
	}
	return site
}

// passedOn returns the call that a builtin such as catch makes of its argument, or else the site itself.
func (s callSite) passedOn(fn *Function) callSite {
	at := fn.Params.Index("fn")
	passesOn := fn.Name == "catch" || fn.Name == "defer" || fn.Name == "scope" || fn.usesRecord()
	if passesOn && at >= 0 && len(s.args) > at {
		s.callee, s.args = s.args[at].expr, s.args[at+1:]
	}
	return s
}

// bind is [Bind], except that no argument counts as missing if a starred one may hold it.
func (s callSite) bind(params Params) (boundArguments, error) {
	bound, err := Bind(params, s.args, s.kwargs, func(a *argument) (string, *argument) { return a.keyword.Name, a })
	if errors.Is(err, errMissing) && s.starred != nil {
		return bound, nil
	}
	return bound, err
}

// mismatchAt returns the place of a call that cannot be bound: the first keyword that is unknown, or else the callee.
func (s callSite) mismatchAt(params Params) syntax.Expr {
	for _, arg := range s.kwargs {
		if params.Index(arg.keyword.Name) < 0 && params.rest("**") < 0 {
			return arg.keyword
		}
	}
	return s.callee
}

// Call returns the function that a call comes to, through catch, defer, scope or step too, and its arguments by the
// names of their parameters. The function is nil if it is not known.
func (a *Analysis) Call(call *syntax.CallExpr) (*Function, map[string]syntax.Expr) {
	site := callSiteOf(call)
	if fn := a.Types[site.callee].Function(); fn != nil {
		site = site.passedOn(fn)
	}
	fn := a.Types[site.callee].Function()
	if fn == nil {
		return nil, nil
	}
	bound, _ := site.bind(fn.Params) // a mismatch is a finding of its own
	given := map[string]syntax.Expr{}
	for i, arg := range bound.Values {
		if arg != nil {
			given[fn.Params[i].Name] = arg.expr
		}
	}
	return fn, given
}
