package typing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
)

// A Param is one parameter of a builtin or of a script's function, as it is written.
type Param struct {
	// Stars is "*" or "**" for one that takes the rest. A bare * has no Name.
	Stars, Name string
	// Type and Default are empty if it has none.
	Type, Default string
	// DefaultExpr is nil unless the parameter is a script's, and has a default.
	DefaultExpr syntax.Expr

	variable *syntax.Ident // nil unless the parameter is a script's, and has a name
}

// String writes the parameter as in Python.
func (p Param) String() string {
	switch {
	case p.Type == "":
		return strings.TrimSuffix(p.Stars+p.Name+"="+p.Default, "=")
	case p.Default == "":
		return p.Stars + p.Name + ": " + p.Type
	}
	return p.Stars + p.Name + ": " + p.Type + " = " + p.Default
}

// Params is a parameter list.
type Params []Param

// Index returns the position of the parameter that a keyword names, or -1.
func (params Params) Index(keyword string) int {
	for i := range params {
		if params[i].Name == keyword && params[i].Stars == "" {
			return i
		}
	}
	return -1
}

// Names returns the names of the parameters that have no star.
func (params Params) Names() (names []string) {
	for _, param := range params {
		if param.Stars == "" {
			names = append(names, param.Name)
		}
	}
	return names
}

// rest returns the position of *args or **kwargs, or -1.
func (params Params) rest(stars string) int {
	return slices.IndexFunc(params, func(p Param) bool { return p.Stars == stars && p.Name != "" })
}

var parsedParams sync.Map // by their text, as declarations are few and never change

// ParseParams splits a declaration's list, such as `target: string, *, check=True`. What is malformed stays so in its
// parts. The result is shared, and must not be changed.
func ParseParams(list string) Params {
	cached, _ := parsedParams.Load(list)
	params, isCached := cached.(Params)
	if !isCached {
		params = splitParams(list + ",")
		parsedParams.Store(list, params)
	}
	return params
}

func splitParams(list string) (params Params) {
	var current Param
	part, from, depth := &current.Name, 0, 0
	for at := 0; at < len(list); at++ {
		token := list[at]
		switch {
		case token == '"' || token == '\'':
			at = closingQuote(list, at)
		case strings.IndexByte("([{", token) >= 0:
			depth++
		case strings.IndexByte(")]}", token) >= 0:
			depth--
		case depth > 0:
		case token == ',':
			*part, from, part = strings.TrimSpace(list[from:at]), at+1, &current.Name
		case token == ':' && part == &current.Name:
			*part, from, part = strings.TrimSpace(list[from:at]), at+1, &current.Type
		case token == '=' && part != &current.Default:
			*part, from, part = strings.TrimSpace(list[from:at]), at+1, &current.Default
		}
		if token == ',' && depth == 0 && current != (Param{}) {
			name := strings.TrimLeft(current.Name, "*")
			current.Stars, current.Name = strings.TrimSuffix(current.Name, name), strings.TrimSpace(name)
			params, current = append(params, current), Param{}
		}
	}
	return params
}

// closingQuote returns the index of the quote that ends the string which begins at opening, or opening if none does.
func closingQuote(text string, opening int) int {
	for at := opening + 1; at < len(text); at++ {
		switch text[at] {
		case '\\':
			at++
		case text[opening]:
			return at
		}
	}
	return opening
}

// WithoutTypes returns a parameter list as Starlark would take it.
func WithoutTypes(list string) string {
	if !strings.Contains(list, ":") {
		return list
	}
	var plain []string
	for _, param := range ParseParams(list) {
		param.Type = ""
		plain = append(plain, param.String())
	}
	return strings.Join(plain, ", ")
}

// ParamsOf returns the parameters of a def or a lambda. A default that is no literal and no name is written as dots.
func ParamsOf(written []syntax.Expr) Params {
	params := make(Params, len(written))
	for i, expr := range written {
		param := &params[i]
		switch declared := expr.(type) {
		case *syntax.BinaryExpr:
			expr, param.DefaultExpr, param.Default = declared.X, declared.Y, cmp.Or(nameIn(declared.Y), "...")
		case *syntax.UnaryExpr:
			expr, param.Stars = declared.X, declared.Op.String()
		}
		if literal, ok := param.DefaultExpr.(*syntax.Literal); ok {
			param.Default = literal.Raw
		}
		if name, ok := expr.(*syntax.Ident); ok {
			param.Name, param.variable = name.Name, name
		}
	}
	return params
}

// Bound are the arguments of a call, given to its parameters. V is an argument, and K is one with its keyword.
type Bound[V, K any] struct {
	// Values has the argument of each parameter. It is zero if none was given, or if the parameter has a star.
	Values []V
	// Args and Kwargs are what is left for *args and **kwargs.
	Args   []V
	Kwargs []K
}

var (
	errMissing        = errors.New("missing argument")
	errUnknownKeyword = errors.New("unexpected keyword argument")
)

// Bind gives a call's arguments to its parameters. A run binds values with it, and the checker expressions, so the
// two cannot disagree. After an error the result has the arguments that were bound up to then.
func Bind[V comparable, K any](params Params, args []V, kwargs []K, split func(K) (string, V)) (Bound[V, K], error) {
	positional := 0
	for positional < len(params) && params[positional].Stars == "" {
		positional++
	}
	bound := Bound[V, K]{Values: make([]V, len(params))}
	bound.Args = args[copy(bound.Values[:positional], args):]
	if len(bound.Args) > 0 && params.rest("*") < 0 {
		if byName := params[positional:].Names(); len(byName) > 0 {
			return bound, fmt.Errorf("got %d positional arguments, want at most %d (give the others by name, as in %s=)",
				len(args), positional, byName[0])
		}
		return bound, fmt.Errorf("got %d arguments, want at most %d", len(args), positional)
	}
	var absent V
	for _, kwarg := range kwargs {
		name, value := split(kwarg)
		switch i := params.Index(name); {
		case i >= 0 && bound.Values[i] == absent:
			bound.Values[i] = value
		case params.rest("**") >= 0: // so that catch(f, fn=g) passes fn on
			bound.Kwargs = append(bound.Kwargs, kwarg)
		case i >= 0:
			return bound, fmt.Errorf("got two values for %s", name)
		default:
			return bound, fault.New(fault.Mistake, "%w %s%s", errUnknownKeyword, name, spell.Suggest(name, params.Names())).
				WithHint("its parameters are: %s", strings.Join(params.Names(), ", "))
		}
	}
	for i, value := range bound.Values {
		if value == absent && params[i].Stars == "" && params[i].Default == "" {
			return bound, fmt.Errorf("%w for %s", errMissing, params[i].Name)
		}
	}
	return bound, nil
}
