package typing

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
)

// Formats are checked by carrying them out on stand-ins, so that the rules are in one place.

// aboutTheValues matches the errors of a format that may not happen with the true values.
var aboutTheValues = regexp.MustCompile(`does not fit|requires|key not found`)

func (k *checker) checkPercent(expr *syntax.BinaryExpr) {
	if expr.Op != syntax.PERCENT {
		return
	}
	template, isText := dialect.Literal(expr.X).(starlark.String)
	if !isText {
		return
	}
	count, known := strings.Count(string(template), "%"), true
	switch operand := dialect.Unparenthesized(expr.Y).(type) {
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
		k.report(expr.X, err, Certain)
	}
}

func (k *checker) checkFormatCall(site callSite) {
	dot, isMethod := site.callee.(*syntax.DotExpr)
	if !isMethod || dot.Name.Name != "format" || site.starred != nil {
		return
	}
	unknown := standIn{Value: starlark.MakeInt(1), name: nameAny}
	args := slices.Repeat(starlark.Tuple{unknown}, len(site.args))
	var kwargs []starlark.Tuple
	for _, arg := range site.kwargs {
		kwargs = append(kwargs, starlark.Tuple{starlark.String(arg.keyword.Name), unknown})
	}
	written, isFunction := dot.X, k.builtinOf(dot).Name == "text.format" && len(args) > 0
	if isFunction {
		written = site.args[0].expr
	}
	template, isText := dialect.Literal(written).(starlark.String)
	var err error
	if isText && isFunction {
		_, err = dialect.Format(string(template), args[1:], kwargs)
	} else if isText {
		method, _ := template.Attr("format") // every string has it
		_, err = starlark.Call(&starlark.Thread{}, method, args, kwargs)
	}
	if err != nil && !aboutTheValues.MatchString(err.Error()) {
		k.report(written, err, Certain)
	}
}

// interpolate returns the type of template % operand.
func (fr *frame) interpolate(at syntax.Node, template, operand *Type) *Type {
	operands := []*Type{operand}
	if operand.is(nameTuple) {
		operands = operand.Args
	}
	var samples starlark.Tuple
	for _, t := range operands {
		fr.checkShown(at, t)
		if t.is(nameString) || t.is(nameList) {
			samples = append(samples, fr.World.sampleOf(t))
		} else {
			samples = append(samples, starlark.MakeInt(1)) // which fits any conversion
		}
	}
	if text, isKnown := template.text(); isKnown && fr.reports {
		_, err := starlark.Binary(syntax.PERCENT, starlark.String(text), samples)
		if hint := hintForPair(operand); err != nil &&
			(hint != "" || strings.Contains(err.Error(), "format requires integer")) {
			fr.report(at, cmp.Or(hint, "write %s, or read the number with int(x)"), "%w", err)
		}
	}
	return &Type{Name: nameString, value: template.value, isPartial: true}
}

// checkShown reports a secret that is turned into text.
func (fr *frame) checkShown(at syntax.Node, t *Type) {
	if members := t.Members(); len(members) == 1 && members[0].Name == nameSecret && !fr.isAsserting {
		fr.report(at, `join it with +, as in "password=" + secret, or use its .reveal()`,
			"a secret is formatted as the text <secret>")
	}
}
