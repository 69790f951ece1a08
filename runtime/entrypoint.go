package runtime

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Param is a parameter of one of a script's functions.
type Param struct {
	Name     string
	Required bool
	// Default is the default if that is a literal, and otherwise nil.
	Default starlark.Value
}

// Doc returns the script's docstring, followed by that of its main.
func (p *Program) Doc() string { return p.doc }

// Params returns the parameters of main, if [Runtime.Run] will call it: that is, if the script
// defines it and its top level does not refer to it.
func (p *Program) Params() []Param { return slices.Clone(p.declared[p.entry].Params) }

// Variadic returns the name of main's *args, which gets [RunOptions.Words], or "" if it has none.
func (p *Program) Variadic() string { return p.declared[p.entry].Variadic }

// Functions returns the name in each def at the script's top level, in order.
func (p *Program) Functions() []string { return slices.Clone(p.functions) }

// A Function is one that a script defines at its top level, and that [RunOptions.Entry] can name.
type Function struct {
	Doc    string
	Params []Param
	// Variadic is the name of its *args, or empty.
	Variadic string
}

// Function describes one of [Program.Functions], and reports whether there is one of that name.
func (p *Program) Function(name string) (Function, bool) {
	function, defined := p.declared[name]
	function.Params = slices.Clone(function.Params)
	return function, defined
}

func (p *Program) findFunctions(file *syntax.File) {
	functions := map[string]*syntax.DefStmt{}
	var reached []syntax.Node
	for _, statement := range file.Stmts {
		if def, ok := statement.(*syntax.DefStmt); ok {
			functions[def.Name.Name] = def
			p.functions = append(p.functions, def.Name.Name)
			p.declared[def.Name.Name] = functionOf(def)
		} else {
			reached = append(reached, statement)
		}
	}
	// A top level that calls a function that calls main has its own plans for it too.
	for i := 0; i < len(reached); i++ {
		syntax.Walk(reached[i], func(node syntax.Node) bool {
			if name, ok := node.(*syntax.Ident); ok && dialect.ScopeOf(name) == resolve.Global && functions[name.Name] != nil {
				reached = append(reached, functions[name.Name])
				delete(functions, name.Name)
			}
			return true
		})
	}
	if functions["main"] != nil {
		p.entry, p.doc = "main", strings.TrimSpace(p.doc+"\n\n"+p.declared["main"].Doc)
	}
}

func functionOf(def *syntax.DefStmt) Function {
	function := Function{Doc: dialect.Docstring(def.Body)}
	for _, param := range typing.ParamsOf(def.Params) {
		switch {
		case param.Stars == "*":
			function.Variadic = param.Name
		case param.DefaultExpr != nil:
			function.Params = append(function.Params, Param{Name: param.Name, Default: dialect.Literal(param.DefaultExpr)})
		case param.Stars == "":
			function.Params = append(function.Params, Param{Name: param.Name, Required: true})
		}
	}
	return function
}

// withWords returns the arguments for a call whose *args is to get words. The parameters before that must
// then be given by position.
func withWords(callee starlark.Value, named []starlark.Tuple, words []string) (starlark.Tuple, []starlark.Tuple) {
	fn, isFunction := callee.(*starlark.Function)
	if !isFunction || len(words) == 0 {
		return nil, named
	}
	positional := fn.NumParams() - fn.NumKwonlyParams() - 1
	if fn.HasKwargs() {
		positional--
	}
	var args starlark.Tuple
	for i := range positional {
		name, _ := fn.Param(i)
		args = append(args, fn.ParamDefault(i))
		if at := slices.IndexFunc(named, func(arg starlark.Tuple) bool { return arg[0] == starlark.String(name) }); at >= 0 {
			args[i], named = named[at][1], slices.Delete(slices.Clone(named), at, at+1)
		}
	}
	for _, word := range words {
		args = append(args, starlark.String(word))
	}
	return args, named
}

// bind checks the arguments for a function, or with "" for none, before anything has run.
func (p *Program) bind(function string, args map[string]any, words []string) ([]starlark.Tuple, error) {
	declared, defined := p.declared[function]
	if !defined && function != "" {
		return nil, fmt.Errorf("the script has no function %s%s", function, spell.Suggest(function, p.functions))
	}
	if len(words) > 0 && declared.Variadic == "" {
		return nil, fmt.Errorf("the script has no *args to take the word %q", words[0])
	}
	var names []string
	for _, param := range declared.Params {
		if _, given := args[param.Name]; param.Required && !given {
			return nil, fmt.Errorf("%s needs an argument for %s", function, param.Name)
		}
		names = append(names, param.Name)
	}
	var kwargs []starlark.Tuple
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the script has no parameter %s%s", name, spell.Suggest(name, names))
		}
		value, err := data.FromGo(args[name])
		if err != nil {
			return nil, fmt.Errorf("the argument for %s: %w", name, err)
		}
		kwargs = append(kwargs, starlark.Tuple{starlark.String(name), value})
	}
	return kwargs, nil
}

// fitArguments makes the arguments of the entry function fit the types of their parameters' defaults.
func fitArguments(entry string, params []Param, args []starlark.Tuple) error {
	for _, arg := range args {
		i := slices.IndexFunc(params, func(p Param) bool { return p.Name == data.Str(arg[0]) })
		if i < 0 {
			continue
		}
		// Its flag could not know that a computed default is a boolean, and "false" would count as true.
		if _, isSwitch := params[i].Default.(starlark.Bool); isSwitch && arg[1].Type() == "string" {
			return fault.New(fault.Mistake, "%s got a string for %s, whose default is a boolean", entry, params[i].Name).
				WithHint("only a literal True or False as its default makes it a switch")
		}
		arg[1] = withIntsAsIn(params[i].Default, arg[1])
	}
	return nil
}

// withIntsAsIn turns whole floats into ints where example has ints. encoding/json gives a host
// every number as a float64.
func withIntsAsIn(example, value starlark.Value) starlark.Value {
	switch example := example.(type) {
	case starlark.Int:
		if x, isFloat := value.(starlark.Float); isFloat && math.Trunc(float64(x)) == float64(x) {
			if whole, err := starlark.NumberToInt(x); err == nil {
				return whole
			}
		}
	case *starlark.List:
		if list, isList := value.(*starlark.List); isList && example.Len() > 0 && example.Index(0).Type() == "int" {
			items := make([]starlark.Value, list.Len())
			for i := range items {
				items[i] = withIntsAsIn(example.Index(0), list.Index(i))
			}
			return starlark.NewList(items)
		}
	}
	return value
}

// settingsOf returns what the entry function's namespace, context and read_only parameters say. As on the
// command line, an argument wins over the default, and an empty one counts as not given.
func settingsOf(params []Param, args []starlark.Tuple) run.Settings {
	valueOf := func(name string) starlark.Value {
		for _, arg := range args {
			if data.Str(arg[0]) == name && arg[1] != starlark.String("") && arg[1] != starlark.None {
				return arg[1]
			}
		}
		if i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name }); i >= 0 && params[i].Default != nil {
			return params[i].Default
		}
		return starlark.None
	}
	settings := run.Settings{ReadOnly: bool(valueOf("read_only").Truth())}
	settings.Namespace, _ = starlark.AsString(valueOf("namespace"))
	settings.Context, _ = starlark.AsString(valueOf("context"))
	return settings
}

// evaluatedParams returns the parameters of a function that has been defined, so with computed defaults too.
func evaluatedParams(entry starlark.Value) (params []Param) {
	if function, ok := entry.(*starlark.Function); ok {
		for i := range function.NumParams() {
			name, _ := function.Param(i)
			params = append(params, Param{Name: name, Default: function.ParamDefault(i)})
		}
	}
	return params
}

// ArgsFromJSON returns the members of a JSON object as [RunOptions.Args] for one run. They are what json.decode gives
// a script: integers keep all of their digits, and dicts their order.
func ArgsFromJSON(object []byte) (map[string]any, error) {
	decoded, err := data.DecodeJSON(string(object))
	if err != nil {
		return nil, err
	}
	members, isObject := decoded.(*starlark.Dict)
	if !isObject {
		return nil, fmt.Errorf("the arguments are a %s, and must be a JSON object", decoded.Type())
	}
	args := map[string]any{}
	for name, value := range members.Entries() {
		args[data.Str(name)] = value
	}
	return args, nil
}
