package typing

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
)

// A Function is a builtin, a method, or a function of a script.
type Function struct {
	Name, Doc string
	Params    Params
	// Returns is as a builtin declares it.
	Returns string

	// These are as package runtime documents them, which calls itemChoices Yields.
	refine      func(given map[string]starlark.Value) map[string]string
	check       func(given map[string]starlark.Value) error
	itemChoices map[string][]string
	literals    literalChecks

	isStandard bool // it is Starlark's own, and takes its arguments in more ways than its Params say
	receiver   bindings
	closure    *closure // nil for a builtin
}

// TakesByName reports whether the argument for one of its parameters can be given as a keyword.
func (fn *Function) TakesByName(param Param) bool {
	return param.Stars == "" && (!fn.isStandard || fn.Name == "sorted" && param.Default != "" || param.Name == "key")
}

func typeOfFunction(fn *Function) *Type { return &Type{Name: nameFunction, function: fn} }

// A closure is a def or a lambda, with the frame in which it was made.
type closure struct {
	node     syntax.Node
	frame    *frame
	params   Params
	defaults []*Type // never for a parameter that has none
	calls    []outcome
	isActive bool
}

// An outcome is what a function has returned for some types of its parameters.
type outcome struct {
	params  []*Type
	returns *Type
}

func (fr *frame) define(node syntax.Node) *Type {
	resolved := dialect.Resolved(node)
	if resolved == nil {
		return nil
	}
	c := &closure{node: node, frame: fr, params: ParamsOf(resolved.Params)}
	for _, param := range c.params {
		t := never
		if param.DefaultExpr != nil {
			t = fr.eval(param.DefaultExpr)
		}
		c.defaults = append(c.defaults, t)
	}
	fn := &Function{Name: resolved.Name, Params: c.params, closure: c}
	if fr.Types != nil {
		fn.Doc = dialect.Docstring(resolved.Body)
	}
	fr.closures = append(fr.closures, c)
	return typeOfFunction(fn)
}

// parameterTypes returns what is known of the parameters in all of the calls.
func (c *closure) parameterTypes() []*Type {
	types, given := make([]*Type, len(c.defaults)), c.frame.given[c.node]
	isMain := dialect.Resolved(c.node).Name == "main" && c.frame.function == nil
	for i, fallback := range c.defaults {
		switch {
		case given != nil && given[i] != never:
			types[i] = join(given[i], fallback)
		case isMain && given == nil && fallback != never && !fallback.is(nameNone): // a flag has its default's type
			types[i] = fallback.generalized().loosened()
		}
	}
	return types
}

// run works through the body. Its findings count only if it reports.
func (c *closure) run(params []*Type, reports bool) *frame {
	resolved, fr := dialect.Resolved(c.node), c.frame.newFrame(c.node, c.frame, reports)
	for i, param := range c.params {
		if param.Stars == "" {
			fr.assign(param.variable, params[i])
		} else if param.variable != nil {
			fr.assign(param.variable, newType(map[string]string{"*": nameTuple, "**": nameDict}[param.Stars]))
		}
	}
	c.isActive = true
	fr.callDepth++
	fr.block(resolved.Body)
	fr.callDepth--
	c.isActive = false
	switch {
	case fr.stepsLeft <= 0:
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
		given = slices.Repeat([]*Type{never}, len(args))
		c.frame.given[c.node] = given
	}
	for i, t := range args {
		given[i] = join(given[i], t)
		if t == never {
			args[i] = c.defaults[i]
		}
		switch {
		case len(c.calls) >= withTypes || args[i] == never:
			args[i] = nil
		case len(c.calls) >= withConstants:
			args[i] = args[i].generalized()
		}
	}
	if i := slices.IndexFunc(c.calls, func(o outcome) bool { return slices.EqualFunc(o.params, args, same) }); i >= 0 {
		return c.calls[i].returns
	}
	if c.isActive || c.frame.callDepth > maxCallDepth {
		return nil
	}
	returns := c.run(args, false).returns
	c.calls = append(c.calls, outcome{params: args, returns: returns})
	return returns
}
