package runtime

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A callee is a builtin, or a function that is the only value of its variable.
type callee struct {
	name      string
	signature *signature
	builtin   Builtin
	literals  map[string]func(starlark.Value) error
}

func (k *checker) calleeOf(expr syntax.Expr) *callee {
	switch expr := expr.(type) {
	case *syntax.DotExpr:
		if module := k.moduleOf(expr.X); module != nil {
			return k.runtime.callees[module.Name+"."+expr.Name.Name]
		}
	case *syntax.Ident:
		switch from := k.origins.only(expr); {
		case k.isBuiltIn(expr):
			return k.runtime.callees[expr.Name]
		case from.def != nil:
			return &callee{name: expr.Name, signature: signatureOf(from.def), literals: k.runtime.literalsFor(k.module)}
		case from.load != nil && k.module.loads[from.load.ModuleName()] != nil:
			return k.module.loads[from.load.ModuleName()].globals[from.loaded]
		}
	}
	return nil
}

// literalsFor returns the checks that apply to the functions of a library's file.
func (rt *Runtime) literalsFor(m *module) map[string]func(starlark.Value) error {
	for _, module := range rt.modules {
		if m.inLibrary && module.Files != nil && strings.HasPrefix(m.path, "@"+module.Name+"/") {
			return module.Literals
		}
	}
	return nil
}

func signatureOf(def *syntax.DefStmt) *signature {
	s, starred := &signature{}, false
	for _, param := range def.Params {
		var fallback starlark.Value
		switch declared := param.(type) {
		case *syntax.UnaryExpr:
			starred = true
			s.varargs = s.varargs || declared.Op == syntax.STAR && declared.X != nil
			s.kwargs = declared.Op == syntax.STARSTAR
			continue
		case *syntax.BinaryExpr:
			param, fallback = declared.X, starlark.None
		}
		name, _ := param.(*syntax.Ident)
		s.names, s.defaults = append(s.names, name.Name), append(s.defaults, fallback)
		if !starred {
			s.positional++
		}
	}
	return s
}

func (k *checker) isCallOf(expr syntax.Expr, builtin string) bool {
	call, ok := expr.(*syntax.CallExpr)
	return ok && k.calleeOf(call.Fn) == k.runtime.callees[builtin]
}

// An argument stands in for the value that an expression will have.
type argument struct {
	starlark.Int // which fits any conversion of a format
	syntax.Expr
}

// arguments are those of a call as it is written.
type arguments struct {
	args    starlark.Tuple
	kwargs  []starlark.Tuple
	names   []*syntax.Ident // of kwargs
	starred bool            // there may be more
}

func argumentsOf(written []syntax.Expr) (a arguments) {
	for _, expr := range written {
		named, _ := expr.(*syntax.BinaryExpr)
		switch unary, _ := expr.(*syntax.UnaryExpr); {
		case unary != nil && (unary.Op == syntax.STAR || unary.Op == syntax.STARSTAR):
			a.starred = true
		case named != nil && named.Op == syntax.EQ:
			name, _ := named.X.(*syntax.Ident)
			a.kwargs = append(a.kwargs, starlark.Tuple{starlark.String(name.Name), argument{Expr: named.Y}})
			a.names = append(a.names, name)
		default:
			a.args = append(a.args, argument{Expr: expr})
		}
	}
	return a
}

func (k *checker) checkCall(call *syntax.CallExpr) {
	k.checkFormatCall(call)
	if k.isCallOf(call, "catch") {
		k.markLambdas(call)
	}
	fn, written, caught := call.Fn, call.Args, false
	for _, passingOn := range []string{"catch", "defer", "scope"} {
		if k.isCallOf(call, passingOn) && len(argumentsOf(written).args) > 0 {
			fn, written, caught = written[0], written[1:], passingOn == "catch"
			break
		}
	}
	called := k.calleeOf(fn)
	if called == nil {
		return
	}
	caught = caught || k.within[call] == "catch"
	if called.name == "assert.fails" {
		k.markLambdas(call)
	}
	certain := k.within[call] != "probe"
	given, bound := argumentsOf(written), &Call{}
	if err := called.signature.bind(bound, given.args, given.kwargs); err != nil &&
		(!given.starred || !strings.HasPrefix(err.Error(), "missing")) {
		var at syntax.Node = fn
		isUnknown := func(name *syntax.Ident) bool { return !slices.Contains(called.signature.names, name.Name) }
		if i := slices.IndexFunc(given.names, isUnknown); i >= 0 && !called.signature.kwargs {
			at = given.names[i]
		}
		k.note(at, about(called.name, err), certain)
		return
	}
	values := map[string]starlark.Value{}
	for i, name := range called.signature.names {
		arg, isGiven := bound.values[i].(argument)
		if !isGiven {
			continue
		}
		values[name] = constant(arg.Expr, true)
		if values[name] != nil && values[name] != starlark.None && called.literals[name] != nil {
			if err := called.literals[name](values[name]); err != nil {
				k.note(arg.Expr, about(called.name+": "+name, err), certain && !caught) // that may be just what it is to catch
			}
		}
	}
	if called.builtin.Check != nil && !given.starred {
		if err := called.builtin.Check(values); err != nil {
			k.note(fn, about(called.name, err), certain && !caught)
		}
	}
}

// markLambdas notes that a call catches the errors of the lambdas that it is given.
func (k *checker) markLambdas(call *syntax.CallExpr) {
	for _, arg := range call.Args {
		if _, ok := arg.(*syntax.LambdaExpr); ok {
			k.markCalls(arg, "catch")
		}
	}
}

func (k *checker) markCalls(root syntax.Node, within string) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && k.within[call] == "" {
			k.within[call] = within
		}
		return true
	})
}
