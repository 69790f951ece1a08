package typing

import (
	"cmp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// noSuchChoice is the error for a comparison of something that is one of a few strings with another string.
func noSuchChoice(what, text string, choices []string) error {
	return fault.New(fault.Mistake, "%s is never %q%s", what, text, spell.Suggest(text, choices)).
		WithHint("it is one of: %s", strings.Join(choices, ", "))
}

// checkComparison finds e.type == "DELETE" and err.kind in ("notfound", "timeout").
func (k *checker) checkComparison(expr *syntax.BinaryExpr) {
	switch expr.Op {
	case syntax.EQL, syntax.NEQ:
		k.checkChoice(expr.X, expr.Y)
		k.checkChoice(expr.Y, expr.X)
	case syntax.IN, syntax.NOT_IN:
		for _, item := range dialect.ItemsOf(expr.Y) {
			k.checkChoice(expr.X, item)
		}
	}
}

// A variableField is what the choices of an expression such as event.type depend on.
type variableField struct {
	variable *syntax.Ident // its first mention
	field    string
	isErr    bool
}

// choices are all the values that a field can have.
type choices struct {
	values     []string
	areCertain bool
}

func (k *checker) checkChoice(field, compared syntax.Expr) {
	dot, isField := field.(*syntax.DotExpr)
	if !isField {
		return
	}
	text, isText := starlark.AsString(dialect.Literal(compared))
	if !isText {
		return
	}
	name := dot.Name.Name
	known := k.choicesOf(variableField{variable: dialect.FirstMention(dot.X), field: name, isErr: isNamed(dot.X, "err")})
	// Where the value could be anything, only what looks like a slip is worth a word.
	if len(known.values) == 0 && !known.areCertain && text == strings.ToUpper(text) {
		for _, builtin := range k.world.Builtins {
			if values := builtin.itemChoices[name]; spell.Nearest(text, values) != "" {
				known.values = values
			}
		}
	}
	isPlausible := !known.areCertain && name != "kind" && spell.Nearest(text, known.values) == ""
	if len(known.values) > 0 && !slices.Contains(known.values, text) && !isPlausible {
		k.report(compared, noSuchChoice("."+name, text, known.values), certainUnless(!known.areCertain))
	}
}

// choicesOf knows a variable that loops over a builtin's result, and the error that catch returns.
func (k *checker) choicesOf(of variableField) choices {
	if known, isKnown := k.choices[of]; isKnown {
		return known
	}
	var found choices
	if v := k.variables[of.variable]; v != nil {
		found.areCertain = len(v.definitions) > 0
		for _, d := range v.definitions {
			values := k.builtinCalledBy(cmp.Or(k.OnlyValue(d.itemOf), d.itemOf)).itemChoices[of.field]
			if of.field == "kind" && k.builtinCalledBy(d.secondOf).Name == "catch" {
				values = fault.Kinds()
			}
			if values == nil {
				found.areCertain = false
			} else {
				found.values = values
			}
		}
	}
	if found.values == nil && of.field == "kind" && of.isErr {
		found.values = fault.Kinds()
	}
	k.choices[of] = found
	return found
}

// checkEquality reports a comparison of something that a builtin has given with a constant that it never equals.
func (fr *frame) checkEquality(subject syntax.Expr, t *Type, constant syntax.Expr, compared *Type) {
	members := t.Members()
	if len(members) != 1 || !fr.reports || compared == nil {
		return
	}
	what, t := "it", members[0]
	dot, isField := dialect.Unparenthesized(subject).(*syntax.DotExpr)
	if isField {
		what = "." + dot.Name.Name
	}
	if text, isText := compared.text(); isText && t.Choices != nil && !slices.Contains(t.Choices, text) {
		err := noSuchChoice(what, text, t.Choices)
		if slices.ContainsFunc(t.Choices, func(choice string) bool { return strings.EqualFold(choice, text) }) {
			fr.report(constant, "", "%w", err) // which suggests the right case
		} else if !t.Open {
			fr.report(constant, fault.HintOf(err), "%w", err)
		}
		return
	}
	// A variable that holds a plain value may be meant to hold others too.
	_, isCall := subject.(*syntax.CallExpr)
	isGiven := isField || isCall || hintForPair(t) != "" || !isStandardType(t.Name) && len(fr.World.Attributes(t)) > 0
	_, isLiteral := constant.(*syntax.Literal)
	isLiteral = isLiteral || compared.is(nameBool) && dialect.FirstMention(constant) == nil && compared.value != nil
	isNumber := func(t *Type) bool { return t.Name == nameInt || t.Name == nameFloat }
	if isGiven && isLiteral && t.Name != compared.Name && fr.World.sampleOf(t) != nil &&
		(!isNumber(t) || !isNumber(compared)) {
		fr.report(constant, hintForPair(t), "%s is of the type %s, and so never equals this %s", what, t.Name, compared.Name)
	} else if compared.is(nameNone) && hintForPair(t) != "" &&
		dialect.FirstMention(constant) == nil && nameIn(constant) != "" {
		fr.report(constant, hintForPair(t), "a pair is never None")
	}
}

func (fr *frame) checkMembership(e *syntax.BinaryExpr, part, whole *Type) {
	switch {
	case fr.noneHas(whole, implements[starlark.Iterable], implements[starlark.Mapping], implements[starlark.Indexable],
		implements[starlark.HasBinary]):
		fr.report(e.Y, hintForOutput(fr.World, whole), "nothing can be looked for in a %s", whole.Members()[0].Name)
	case whole.is(nameString) && !fr.World.accepts(stringType, part):
		fr.report(e.X, "", "only a string can be looked for in a string, and not a %s", part)
	case part != nil && (part.Choices != nil || part.is(nameUnion)):
		for _, item := range dialect.ItemsOf(e.Y) {
			if literal, ok := item.(*syntax.Literal); ok && literal.Token == syntax.STRING {
				fr.checkEquality(e.X, part, item, typeOfLiteral(literal))
			}
		}
		if dialect.FirstMention(e.Y) != nil && (whole.is(nameList) || whole.is(nameTuple)) {
			for _, item := range slices.Concat(whole.items, whole.Args) {
				fr.checkEquality(e.X, part, e.Y, item)
			}
		}
	}
}
