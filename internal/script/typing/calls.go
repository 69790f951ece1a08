package typing

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/data"
)

// An argument is one of a call.
type argument struct {
	keyword *syntax.Ident // nil for one that goes by position
	expr    syntax.Expr
	t       *Type
}

// A site is a call that is written out, or that a builtin such as catch makes.
type site struct {
	callee  syntax.Expr
	args    []argument
	starred bool // there may be more arguments
}

func (fr *frame) call(e *syntax.CallExpr) *Type {
	callee, s := fr.eval(e.Fn), site{callee: e.Fn}
	if strings.HasPrefix(nameIn(e.Fn), "assert.") && !fr.isAsserting {
		fr.isAsserting = true
		defer func() { fr.isAsserting = false }()
	}
	for _, expr := range e.Args {
		named, _ := expr.(*syntax.BinaryExpr)
		switch rest, _ := expr.(*syntax.UnaryExpr); {
		case rest != nil && (rest.Op == syntax.STAR || rest.Op == syntax.STARSTAR):
			s.starred = true
			fr.eval(rest.X)
		case named != nil && named.Op == syntax.EQ:
			keyword, _ := named.X.(*syntax.Ident)
			s.args = append(s.args, argument{keyword, named.Y, fr.eval(named.Y)})
		default:
			s.args = append(s.args, argument{nil, expr, fr.eval(expr)})
		}
	}
	if fr.noneHas(callee, implements[starlark.Callable]) {
		return fr.report(e.Fn, "leave out the brackets", "a %s cannot be called", callee.Members()[0].Name)
	}
	if dot, ok := e.Fn.(*syntax.DotExpr); ok && dot.Name.Name == "append" && len(s.args) == 1 {
		fr.grow(fr.variableOf(dot.X), s.args[0].t)
	}
	return fr.invoke(callee, s)
}

// grow notes that a list has one more item.
func (fr *frame) grow(v *variable, item *Type) {
	switch list, isOwn := fr.values[v]; {
	case list.is(nameList):
		fr.set(v, join(list.inGeneral(), newType(nameList, item.inGeneral())))
	case isOwn:
		fr.set(v, list.loosened())
	}
}

func (fr *frame) invoke(callee *Type, s site) *Type {
	members := callee.Members()
	if len(members) != 1 {
		return nil
	}
	fn := members[0].Function
	if fn == nil {
		return members[0].arg(0)
	}
	bound, rest, fits := fr.bind(fn, s)
	if !fits {
		return nil
	}
	if fn.closure == nil {
		return fr.callBuiltin(fn, s, bound, rest)
	}
	types := make([]*Type, len(bound))
	for i, arg := range bound {
		if arg != nil {
			types[i] = arg.t
		} else if !s.starred {
			types[i] = never
		}
	}
	return fn.closure.call(types)
}

// bind returns the argument of each parameter, or nil, and those that are left for *args and **kwargs.
func (fr *frame) bind(fn *Function, s site) (bound []*argument, rest []argument, fits bool) {
	has := func(stars string) bool {
		return slices.ContainsFunc(fn.Params, func(p Param) bool { return p.Stars == stars && p.Name != "" })
	}
	refuse := func(at syntax.Node, format string, args ...any) ([]*argument, []argument, bool) {
		if !fn.builtin.isStock {
			fr.report(at, "", fn.Name+": "+format, args...)
		}
		return nil, nil, false
	}
	bound, next := make([]*argument, len(fn.Params)), 0
	for i, arg := range s.args {
		named := slices.IndexFunc(fn.Params, func(p Param) bool {
			return arg.keyword != nil && p.Stars == "" && p.Name == arg.keyword.Name
		})
		switch {
		case arg.keyword == nil && next < len(fn.Params) && fn.Params[next].Stars == "":
			bound[next], next = &s.args[i], next+1
		case named >= 0 && bound[named] == nil:
			bound[named] = &s.args[i]
		case arg.keyword == nil && has("*"), arg.keyword != nil && has("**"):
			rest = append(rest, arg)
		case arg.keyword == nil || named >= 0:
			return refuse(s.callee, "got more arguments than it takes")
		default:
			return refuse(arg.keyword, "unexpected keyword argument %s%s",
				arg.keyword.Name, spell.Suggest(arg.keyword.Name, fn.Keywords()))
		}
	}
	for i, param := range fn.Params {
		if bound[i] == nil && param.Stars+param.Default == "" && !s.starred && !fn.builtin.isStock {
			return refuse(s.callee, "missing argument for %s", param.Name)
		}
	}
	return bound, rest, true
}

// Keywords returns the names by which arguments can be given.
func (fn *Function) Keywords() (names []string) {
	for _, param := range fn.Params {
		if param.Stars == "" && (!fn.builtin.isStock || fn.Name == "sorted" && param.Default != "" || param.Name == "key") {
			names = append(names, param.Name)
		}
	}
	return names
}

// A builtinCall is one whose arguments are being checked.
type builtinCall struct {
	*frame
	fn        *Function
	site      site
	rest      []argument
	variables bindings
}

func (fr *frame) callBuiltin(fn *Function, s site, bound []*argument, rest []argument) *Type {
	c := builtinCall{fr, fn, s, rest, bindings{}}
	maps.Copy(c.variables, fn.receiver)
	c.refine(bound)
	// The functions go last, as the other arguments may say what they are called with.
	for _, ofFunctions := range []bool{false, true} {
		for i, param := range fn.Params {
			if bound[i] != nil && bound[i].t.is(nameFunction) == ofFunctions {
				c.pass(param, *bound[i])
			}
		}
	}
	for _, arg := range rest {
		if i := slices.IndexFunc(fn.Params, func(p Param) bool { return p.Stars == "*" }); i >= 0 && arg.keyword == nil {
			c.pass(fn.Params[i], arg)
		}
	}
	switch fn.Name {
	case nameStruct:
		return structOf(s)
	case "str", "string.format", "text.format":
		for _, arg := range s.args {
			fr.checkShown(arg.expr, arg.t)
		}
	case "zip":
		var items []*Type
		for _, arg := range rest {
			items = append(items, fr.World.itemOf(arg.t).inGeneral())
		}
		if !s.starred {
			return newType(nameList, newType(nameTuple, items...))
		}
	case "min", "max":
		if len(rest) == 1 {
			return fr.World.itemOf(rest[0].t)
		}
	}
	return fr.World.parse(fn.Returns, c.variables)
}

func structOf(s site) *Type {
	t := &Type{Name: nameStruct, fields: map[string]*Type{}}
	for _, arg := range s.args {
		if arg.keyword != nil {
			field := newType("", arg.t.loosened()) // which bounds its depth
			t.fields[arg.keyword.Name], t.depth = field.arg(0), max(t.depth, field.depth)
		}
	}
	if s.starred {
		t.fields = nil
	}
	return t
}

// A standIn is what a declaration's Refine gets for an argument of which only the type is known.
type standIn struct {
	starlark.Value
	name string
}

func (s standIn) Type() string { return s.name }

// refine lets the declaration say what T is in this call, and which argument counts as another parameter's.
func (c builtinCall) refine(bound []*argument) {
	if c.fn.builtin.Refine == nil {
		return
	}
	given, place := map[string]starlark.Value{}, map[string]int{}
	for i, param := range c.fn.Params {
		if place[param.Name] = i; bound[i] == nil {
			continue
		}
		switch members := bound[i].t.Members(); {
		case bound[i].t.is(nameNone) && param.Name != "default": // which is as good as none
		case len(members) != 1:
			given[param.Name] = nil
		case members[0].value != nil && !members[0].isLike:
			given[param.Name] = members[0].value
		default:
			given[param.Name] = standIn{starlark.None, members[0].Name}
			if members[0].value != nil { // "deploy/" + name says which kind it is
				if before, _, hasRest := strings.Cut(data.Str(members[0].value), "/"); hasRest && !strings.Contains(before, "%") {
					given[param.Name] = starlark.String(before + "/")
				}
			}
		}
	}
	if c.site.starred {
		for name, i := range place {
			if bound[i] == nil {
				given[name] = nil
			}
		}
	}
	for name, meaning := range c.fn.builtin.Refine(given) {
		if isVariable(name) {
			c.variables[name] = c.World.parse(meaning, bindings{})
		} else {
			bound[place[meaning]], bound[place[name]] = bound[place[name]], nil
		}
	}
}

// pass checks one argument, learns from it what the declaration's variables are, and follows a call of it.
func (c builtinCall) pass(param Param, arg argument) {
	wanted := c.World.parse(cmp.Or(param.Type, typeOfDefault(param.Default)), nil)
	if wanted == nil {
		return
	}
	_, isCall := Unparenthesized(arg.expr).(*syntax.CallExpr)
	takesFunction := slices.ContainsFunc(wanted.alternatives(), func(t *Type) bool { return t.Name == nameFunction })
	if !c.World.accepts(wanted, arg.t) || arg.t.is(nameNone) && isCall && wanted.is(nameFunction) {
		hint := hintForOutput(c.World, arg.t)
		if isCall && takesFunction {
			hint = "this calls the function at once: pass it and its arguments apart, or write lambda: before the call"
		}
		c.report(arg.expr, hint, "%s: %s: got %s, want %s", c.fn.Name, param.Name, c.World.misfit(wanted, arg.t),
			c.World.spelt(wanted))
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

func (c builtinCall) learn(declared, actual *Type, arg argument) {
	switch {
	case declared.is(nameUnion):
		for _, member := range declared.Args {
			c.learn(member, actual, arg)
		}
	case declared.is(nameTruth):
		c.checkTruth(arg.expr, actual)
	case declared != nil && isVariable(declared.Name):
		if _, isBound := c.variables[declared.Name]; !isBound {
			c.variables[declared.Name] = actual.inGeneral()
		}
	}
}

// callBack returns the result of a function that the builtin is given. It gets the arguments that its type names,
// or else the builtin's own *args and **kwargs.
func (c builtinCall) callBack(declared *Type, fn argument) *Type {
	s := site{callee: fn.expr, args: c.rest, starred: c.site.starred}
	if len(declared.Args) == 0 {
		s.starred = true
	}
	for _, t := range declared.Args[min(1, len(declared.Args)):] {
		if t != nil && isVariable(t.Name) {
			t = c.variables[t.Name]
		}
		s.args = append(slices.Clip(s.args), argument{nil, fn.expr, t})
	}
	return c.invoke(fn.t, s)
}

// checkConstant judges an argument whose value is known, although it may not be written out at the call.
func (c builtinCall) checkConstant(param Param, wanted *Type, arg argument) {
	if !c.reports || arg.t == nil {
		return
	}
	var err error
	if _, isText := arg.t.text(); isText && c.fn.builtin.Literals[param.Name] != nil && FirstMention(arg.expr) != nil {
		err = c.fn.builtin.Literals[param.Name](arg.t.value)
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
	if t == nil || t.Name != nameList || t.items == nil {
		if t.is(nameString) {
			return t.value
		}
		return nil
	}
	items := make([]starlark.Value, len(t.items))
	for i, item := range t.items {
		if items[i] = item.example(); items[i] == nil {
			return nil
		}
	}
	return starlark.NewList(items)
}
