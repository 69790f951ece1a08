package typing

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/syntax"
)

// A Function is a builtin, a method, or a function of a script.
type Function struct {
	Name, Doc string
	Params    []Param
	// Returns is as a builtin declares it.
	Returns string

	builtin  Builtin
	receiver bindings
	closure  *closure // nil for a builtin
}

func functionOf(builtin Builtin, receiver bindings) *Type {
	return &Type{Name: nameFunction, Function: &Function{
		Name: builtin.Name, Doc: builtin.Doc, Params: paramsOf(builtin.Params), Returns: builtin.Returns,
		builtin: builtin, receiver: receiver,
	}}
}

var parsedParams sync.Map

// paramsOf is [ParseParams] for declarations, which are few and never change.
func paramsOf(list string) []Param {
	cached, isCached := parsedParams.Load(list)
	if !isCached {
		cached = ParseParams(list)
		parsedParams.Store(list, cached)
	}
	params, _ := cached.([]Param)
	return params
}

// A closure is a def or a lambda, with the frame in which it was made.
type closure struct {
	node     syntax.Node
	frame    *frame
	defaults []*Type
	calls    []outcome
	isActive bool
}

// An outcome is what a function has returned for some types of its parameters.
type outcome struct {
	params  []*Type
	returns *Type
}

// arguments are the types that calls have given to a function's parameters. Each is never until one does.
type arguments struct{ types []*Type }

func (fr *frame) define(node syntax.Node) *Type {
	resolved := Resolved(node)
	if resolved == nil {
		return nil
	}
	fn := &Function{Name: resolved.Name, closure: &closure{node: node, frame: fr}}
	for _, declared := range resolved.Params {
		name, stars, fallback := partsOf(declared)
		param, t := Param{Stars: stars}, never
		if name != nil {
			param.Name = name.Name
		}
		if fallback != nil {
			param.Default, t = sketch(fallback), fr.eval(fallback)
		}
		fn.Params, fn.closure.defaults = append(fn.Params, param), append(fn.closure.defaults, t)
	}
	if first, ok := resolved.Body[0].(*syntax.ExprStmt); ok && fr.Types != nil {
		if literal, ok := first.X.(*syntax.Literal); ok {
			doc, _ := literal.Value.(string)
			fn.Doc = strings.ReplaceAll(doc, "\n"+strings.Repeat(" ", int(literal.TokenPos.Col)-1), "\n")
		}
	}
	fr.closures = append(fr.closures, fn.closure)
	return &Type{Name: nameFunction, Function: fn}
}

// sketch writes a default that is short, and dots for any other.
func sketch(expr syntax.Expr) string {
	if literal, ok := expr.(*syntax.Literal); ok {
		return literal.Raw
	}
	return cmp.Or(nameIn(expr), "...")
}

// parameterTypes returns what is known of the parameters in all of the calls.
func (c *closure) parameterTypes() []*Type {
	types, given := make([]*Type, len(c.defaults)), c.frame.given[c.node]
	isMain := Resolved(c.node).Name == "main" && c.frame.function == nil
	for i, fallback := range c.defaults {
		switch {
		case given != nil && given.types[i] != never:
			types[i] = join(given.types[i], fallback)
		case isMain && given == nil && fallback != never && !fallback.is(nameNone): // a flag has its default's type
			types[i] = fallback.inGeneral().loosened()
		}
	}
	return types
}

// run works through the body. Its findings count only if it reports.
func (c *closure) run(params []*Type, reports bool) *frame {
	resolved, fr := Resolved(c.node), c.frame.newFrame(c.node, c.frame, reports)
	for i, declared := range resolved.Params {
		if name, stars, _ := partsOf(declared); name != nil && stars == "" {
			fr.assign(name, params[i])
		} else if name != nil {
			fr.assign(name, newType(map[string]string{"*": nameTuple, "**": nameDict}[stars]))
		}
	}
	c.isActive = true
	fr.callDepth++
	fr.block(resolved.Body)
	fr.callDepth--
	c.isActive = false
	switch {
	case fr.steps <= 0:
		fr.returns = nil
	case canEnd(resolved.Body):
		fr.returns = join(fr.returns, noneType)
	}
	return fr
}

// call returns the result for arguments by parameter, in which one that is not given is never.
func (c *closure) call(args []*Type) *Type {
	// The first few calls are followed with their constants, the next few without, and the others with nothing.
	const withConstants, withTypes, maxCallDepth = 3, 8, 32
	given := c.frame.given[c.node]
	if given == nil {
		given = &arguments{slices.Repeat([]*Type{never}, len(args))}
		c.frame.given[c.node] = given
	}
	for i, t := range args {
		if given.types[i] = join(given.types[i], t); t == never {
			args[i] = c.defaults[i]
		}
		switch {
		case len(c.calls) >= withTypes || args[i] == never:
			args[i] = nil
		case len(c.calls) >= withConstants:
			args[i] = args[i].inGeneral()
		}
	}
	if i := slices.IndexFunc(c.calls, func(o outcome) bool { return slices.EqualFunc(o.params, args, same) }); i >= 0 {
		return c.calls[i].returns
	}
	if c.isActive || c.frame.callDepth > maxCallDepth {
		return nil
	}
	returns := c.run(args, false).returns
	c.calls = append(c.calls, outcome{args, returns})
	return returns
}
