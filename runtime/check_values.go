package runtime

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// Formats are checked by carrying them out on stand-ins, so that the rules are in one place.

// aboutTheValues matches the errors of a format that may not happen with the true values.
var aboutTheValues = regexp.MustCompile(`does not fit|requires|key not found`)

func (k *checker) checkPercent(expr *syntax.BinaryExpr) {
	if expr.Op != syntax.PERCENT {
		return
	}
	template, isText := literal(expr.X).(starlark.String)
	if !isText {
		return
	}
	count, known := strings.Count(string(template), "%"), true
	switch operand := typing.Unparenthesized(expr.Y).(type) {
	case *syntax.TupleExpr:
		count = len(operand.List)
	case *syntax.Literal, *syntax.ListExpr:
		count = 1
	default: // it may be a tuple of any length
		known = false
	}
	_, err := starlark.Binary(syntax.PERCENT, template, slices.Repeat(starlark.Tuple{starlark.MakeInt(1)}, count))
	if err != nil && !aboutTheValues.MatchString(err.Error()) &&
		(known || !strings.Contains(err.Error(), "arguments for format")) {
		k.refuse(expr.X, err)
	}
}

func (k *checker) checkFormatCall(call *syntax.CallExpr) {
	dot, ok := call.Fn.(*syntax.DotExpr)
	given := argumentsOf(call.Args)
	if !ok || dot.Name.Name != "format" || given.starred {
		return
	}
	var at syntax.Expr
	var err error
	if template, isText := literal(dot.X).(starlark.String); isText {
		method, _ := template.Attr("format") // every string has it
		_, err = starlark.Call(&starlark.Thread{}, method, given.args, given.kwargs)
		at = dot.X
	} else if k.isCallOf(call, "text.format") && len(given.args) > 0 {
		if template, isText := literal(call.Args[0]).(starlark.String); isText {
			_, err = format(&Call{
				signature: k.calleeOf(dot).signature, values: []starlark.Value{template}, args: given.args[1:],
				kwargs: given.kwargs,
			})
			at = call.Args[0]
		}
	}
	if err != nil && !aboutTheValues.MatchString(err.Error()) {
		k.refuse(at, err)
	}
}

// checkComparison finds e.type == "DELETE" and err.kind in ("notfound", "timeout").
func (k *checker) checkComparison(expr *syntax.BinaryExpr) {
	switch expr.Op {
	case syntax.EQL, syntax.NEQ:
		k.checkChoice(expr.X, expr.Y)
		k.checkChoice(expr.Y, expr.X)
	case syntax.IN, syntax.NOT_IN:
		for _, item := range typing.ItemsOf(expr.Y) {
			k.checkChoice(expr.X, item)
		}
	default:
	}
}

// A variableField is what the choices of an expression such as event.type depend on.
type variableField struct {
	variable *syntax.Ident // its first mention
	field    string
	isErr    bool
}

type choices struct {
	values  []string
	certain bool
}

func (k *checker) checkChoice(field, compared syntax.Expr) {
	dot, isField := field.(*syntax.DotExpr)
	if !isField {
		return
	}
	text, isText := starlark.AsString(literal(compared))
	if !isText {
		return
	}
	key := variableField{typing.FirstMention(dot.X), dot.Name.Name, isNamed(dot.X, "err")}
	if _, known := k.choices[key]; !known {
		values, certain := k.choicesOf(dot)
		k.choices[key] = choices{values, certain}
	}
	choices, certain := k.choices[key].values, k.choices[key].certain
	// Where the value could be anything, only what looks like a slip is worth a word.
	if !certain && len(choices) == 0 && text == strings.ToUpper(text) {
		for _, called := range k.runtime.callees {
			if some := called.builtin.Yields[dot.Name.Name]; spell.Nearest(text, some) != "" {
				choices = some
			}
		}
	}
	plausible := !certain && dot.Name.Name != "kind" && spell.Nearest(text, choices) == ""
	if len(choices) > 0 && !slices.Contains(choices, text) && !plausible {
		k.note(compared, fault.New(fault.Mistake, ".%s is never %q%s", dot.Name.Name, text, spell.Suggest(text, choices)).
			WithHint("it is one of: %s", strings.Join(choices, ", ")), certain)
	}
}

// choicesOf returns all the values that a field of a variable can have, and whether that is known.
func (k *checker) choicesOf(dot *syntax.DotExpr) (choices []string, certain bool) {
	sources := k.origins[typing.FirstMention(dot.X)]
	certain = len(sources) > 0
	for _, from := range sources {
		var some []string
		iterable := from.item
		if assigned := k.origins.only(iterable).value; assigned != nil {
			iterable = assigned
		}
		if call, ok := iterable.(*syntax.CallExpr); ok && k.calleeOf(call.Fn) != nil {
			some = k.calleeOf(call.Fn).builtin.Yields[dot.Name.Name]
		} else if dot.Name.Name == "kind" && k.isCallOf(from.second, "catch") {
			some = fault.Kinds()
		}
		certain = certain && some != nil
		if some != nil {
			choices = some
		}
	}
	if choices == nil && dot.Name.Name == "kind" && isNamed(dot.X, "err") {
		choices = fault.Kinds()
	}
	return choices, certain
}
