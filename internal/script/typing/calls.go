package typing

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

func (fr *frame) call(e *syntax.CallExpr) *Type {
	callee, site := fr.eval(e.Fn), callSiteOf(e)
	if strings.HasPrefix(nameIn(e.Fn), "assert.") && !fr.isAsserting {
		fr.isAsserting = true
		defer func() { fr.isAsserting = false }()
	}
	for _, arg := range slices.Concat(site.args, site.kwargs) {
		arg.t = fr.eval(arg.expr)
	}
	fr.evalAll(site.starred)
	if fr.noneHas(callee, implements[starlark.Callable]) {
		return fr.report(e.Fn, "leave out the brackets", "a %s cannot be called", callee.Members()[0].Name)
	}
	if dot, ok := e.Fn.(*syntax.DotExpr); ok && dot.Name.Name == "append" && len(site.args) == 1 {
		fr.grow(fr.variableOf(dot.X), site.args[0].t)
	}
	return fr.invoke(callee, site)
}

// grow notes that a list has one more item.
func (fr *frame) grow(v *variable, item *Type) {
	switch list, isOwn := fr.values[v]; {
	case list.is(nameList):
		fr.set(v, join(list.generalized(), newType(nameList, item.generalized())))
	case isOwn:
		fr.set(v, list.loosened())
	}
}

func (fr *frame) invoke(callee *Type, site callSite) *Type {
	members := callee.Members()
	if len(members) != 1 {
		return nil
	}
	fn := members[0].function
	if fn == nil {
		return members[0].arg(0)
	}
	bound, fits := fr.bind(fn, site)
	if !fits {
		return nil
	}
	if fn.closure == nil {
		return fr.callBuiltin(fn, site, bound)
	}
	types := make([]*Type, len(fn.Params))
	for i, arg := range bound.Values {
		if arg != nil {
			types[i] = arg.t
		} else if site.starred == nil {
			types[i] = never
		}
	}
	return fn.closure.call(types)
}

// bind reports whether a call fits its function. Starlark's own take more than they declare, and get no finding.
func (fr *frame) bind(fn *Function, site callSite) (bound boundArguments, fits bool) {
	bound, err := site.bind(fn.Params)
	switch {
	case err == nil:
		return bound, true
	case fn.isStandard:
		return bound, errors.Is(err, errMissing)
	case errors.Is(err, errUnknownKeyword), errors.Is(err, errMissing):
		fr.report(site.mismatchAt(fn.Params), "", "%s: %s", fn.Name, err)
	default:
		fr.report(site.callee, "", "%s: got more arguments than it takes", fn.Name)
	}
	return bound, false
}

// A builtinCall is one whose arguments are being checked.
type builtinCall struct {
	*frame
	fn        *Function
	site      callSite
	bound     boundArguments
	variables bindings
}

func (fr *frame) callBuiltin(fn *Function, site callSite, bound boundArguments) *Type {
	c := builtinCall{frame: fr, fn: fn, site: site, bound: bound, variables: bindings{}}
	maps.Copy(c.variables, fn.receiver)
	c.refine(bound.Values)
	// The functions go last, as the other arguments may say what they are called with.
	for _, ofFunctions := range []bool{false, true} {
		for i, arg := range bound.Values {
			if arg != nil && arg.t.is(nameFunction) == ofFunctions {
				c.pass(fn.Params[i], arg)
			}
		}
	}
	for _, arg := range bound.Args {
		c.pass(fn.Params[fn.Params.rest("*")], arg)
	}
	switch fn.Name {
	case nameStruct:
		return structOf(site)
	case "str", "string.format", "text.format":
		for _, arg := range slices.Concat(site.args, site.kwargs) {
			fr.checkShown(arg.expr, arg.t)
		}
	case "zip":
		var items []*Type
		for _, arg := range bound.Args {
			items = append(items, fr.World.itemOf(arg.t).generalized())
		}
		if site.starred == nil {
			return newType(nameList, newType(nameTuple, items...))
		}
	case "min", "max":
		if len(bound.Args) == 1 {
			return fr.World.itemOf(bound.Args[0].t)
		}
	}
	return fr.World.parse(fn.Returns, c.variables)
}

func structOf(site callSite) *Type {
	t := &Type{Name: nameStruct, fields: map[string]*Type{}}
	for _, arg := range site.kwargs {
		field := newType("", arg.t.loosened()) // which bounds its depth
		t.fields[arg.keyword.Name], t.depth = field.arg(0), max(t.depth, field.depth)
	}
	if site.starred != nil {
		t.fields = nil
	}
	return t
}

// A standIn takes the place of an argument of which at most the type is known.
type standIn struct {
	starlark.Value
	name string
}

func (s standIn) Type() string { return s.name }

// refine lets the declaration say what T is in this call, and which argument counts as another parameter's.
func (c builtinCall) refine(bound []*argument) {
	if c.fn.refine == nil {
		return
	}
	given := map[string]starlark.Value{}
	for i, param := range c.fn.Params {
		if bound[i] == nil {
			if c.site.starred != nil {
				given[param.Name] = nil
			}
			continue
		}
		switch members := bound[i].t.Members(); {
		case bound[i].t.is(nameNone) && param.Name != "default": // which is as good as none
		case len(members) != 1:
			given[param.Name] = nil
		case members[0].value != nil && !members[0].isPartial:
			given[param.Name] = members[0].value
		default:
			given[param.Name] = standIn{Value: starlark.None, name: members[0].Name}
			if members[0].value != nil { // "deploy/" + name says which kind it is
				if before, _, hasRest := strings.Cut(data.Str(members[0].value), "/"); hasRest && !strings.Contains(before, "%") {
					given[param.Name] = starlark.String(before + "/")
				}
			}
		}
	}
	for name, meaning := range c.fn.refine(given) {
		if isVariable(name) {
			c.variables[name] = c.World.parse(meaning, bindings{})
		} else if from, to := c.fn.Params.Index(name), c.fn.Params.Index(meaning); from >= 0 && to >= 0 {
			bound[to], bound[from] = bound[from], nil
		}
	}
}

// pass checks one argument, learns from it what the declaration's variables are, and follows a call of it.
func (c builtinCall) pass(param Param, arg *argument) {
	wanted := c.World.parse(cmp.Or(param.Type, typeOfDefault(param.Default)), nil)
	if wanted == nil {
		return
	}
	_, isCall := dialect.Unparenthesized(arg.expr).(*syntax.CallExpr)
	takesFunction := slices.ContainsFunc(wanted.alternatives(), func(t *Type) bool { return t.Name == nameFunction })
	if !c.World.accepts(wanted, arg.t) || arg.t.is(nameNone) && isCall && wanted.is(nameFunction) {
		hint := hintForOutput(c.World, arg.t)
		if isCall && takesFunction {
			hint = "this calls the function at once: pass it and its arguments apart, or write lambda: before the call"
		}
		c.report(arg.expr, hint, "%s: %s: got %s, want %s", c.fn.Name, param.Name, c.World.describeGiven(wanted, arg.t),
			c.World.describeWanted(wanted))
		return
	}
	c.checkConstant(param, wanted, arg)
	for _, alternative := range wanted.alternatives() {
		switch {
		case alternative.Name == nameFunction && arg.t.is(nameFunction):
			c.learn(alternative.arg(0), c.callBack(alternative, arg), arg)
		case alternative.Name == nameIterable:
			c.learn(alternative.arg(0), c.World.itemOf(arg.t), arg)
		default:
			c.learn(alternative, arg.t, arg)
		}
	}
}

// typeOfDefault returns the type of a parameter that declares none.
func typeOfDefault(text string) string {
	switch {
	case text == "True" || text == "False":
		return nameBool
	case strings.HasPrefix(text, `"`):
		return nameString
	case text != "" && strings.Trim(text, "0123456789o") == "":
		return nameInt
	}
	return ""
}

func (c builtinCall) learn(declared, actual *Type, arg *argument) {
	switch {
	case declared.is(nameUnion):
		for _, member := range declared.Args {
			c.learn(member, actual, arg)
		}
	case declared.is(nameTruth):
		c.checkTruth(arg.expr, actual)
	case declared != nil && isVariable(declared.Name):
		if _, isBound := c.variables[declared.Name]; !isBound {
			c.variables[declared.Name] = actual.generalized()
		}
	}
}

// callBack returns the result of a function that the builtin is given. It gets the arguments that its type names,
// or else the builtin's own *args and **kwargs.
func (c builtinCall) callBack(declared *Type, fn *argument) *Type {
	site := callSite{callee: fn.expr, args: c.bound.Args, kwargs: c.bound.Kwargs, starred: c.site.starred}
	if len(declared.Args) == 0 { // it may get any arguments
		site.starred = []syntax.Expr{fn.expr}
	}
	for _, t := range declared.Args[min(1, len(declared.Args)):] {
		if t != nil && isVariable(t.Name) {
			t = c.variables[t.Name]
		}
		site.args = append(slices.Clip(site.args), &argument{expr: fn.expr, t: t})
	}
	return c.invoke(fn.t, site)
}

// checkConstant judges an argument whose value is known, although it may not be written out at the call.
func (c builtinCall) checkConstant(param Param, wanted *Type, arg *argument) {
	if !c.reports || arg.t == nil {
		return
	}
	var err error
	if _, isText := arg.t.text(); isText && c.fn.literals[param.Name] != nil && dialect.FirstMention(arg.expr) != nil {
		err = c.fn.literals[param.Name](arg.t.value)
	}
	if declared := c.World.declarationOf(wanted); declared != nil && declared.Check != nil && arg.t.example() != nil {
		err = cmp.Or(err, declared.Check(arg.t.example()))
	}
	if err != nil {
		c.report(arg.expr, fault.HintOf(err), "%s: %s: %s", c.fn.Name, param.Name, err.Error())
	}
}

// example returns a string or a list of them that the value is known to be like, or nil.
func (t *Type) example() starlark.Value {
	if t.is(nameString) {
		return t.value
	}
	if !t.is(nameList) || t.items == nil {
		return nil
	}
	items := make([]starlark.Value, len(t.items))
	for i, item := range t.items {
		items[i] = item.example()
		if items[i] == nil {
			return nil
		}
	}
	return starlark.NewList(items)
}
