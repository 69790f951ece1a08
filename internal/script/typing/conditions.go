package typing

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// onlyIf follows code that runs if a condition comes out as wanted. A function may serve several sorts of argument, and
// tell them apart by another. So there are no findings in a part that the calls which are known do not reach.
func (fr *frame) onlyIf(condition syntax.Expr, wanted bool, follow func()) {
	before := len(fr.mistakes)
	outcome, isDecided := fr.decide(condition)
	follow()
	if isDecided && outcome != wanted {
		fr.mistakes = fr.mistakes[:before]
	}
}

// decide returns the outcome of a condition that turns on a parameter whose value is known.
func (fr *frame) decide(condition syntax.Expr) (outcome, isDecided bool) {
	switch e := dialect.Unparenthesized(condition).(type) {
	case *syntax.Ident:
		if value := fr.constantParameter(e); value != nil {
			return bool(value.Truth()), true
		}
	case *syntax.UnaryExpr:
		outcome, isDecided = fr.decide(e.X)
		return !outcome, isDecided && e.Op == syntax.NOT
	case *syntax.BinaryExpr:
		name, _ := e.X.(*syntax.Ident)
		literal, _ := e.Y.(*syntax.Literal)
		if name != nil && literal != nil && fr.constantParameter(name) != nil && typeOfLiteral(literal).value != nil {
			isEqual := sameConstant(fr.constantParameter(name), typeOfLiteral(literal).value)
			return isEqual == (e.Op == syntax.EQL), e.Op == syntax.EQL || e.Op == syntax.NEQ
		}
	}
	return false, false
}

func (fr *frame) constantParameter(name *syntax.Ident) starlark.Value {
	if t := fr.valueOf(name); fr.variableOf(name).isParameter && t != nil && !t.isPartial {
		return t.value
	}
	return nil
}

// condition is eval for an expression that counts only as true or false.
func (fr *frame) condition(expr syntax.Expr) {
	if e, ok := dialect.Unparenthesized(expr).(*syntax.BinaryExpr); ok && (e.Op == syntax.AND || e.Op == syntax.OR) {
		fr.condition(e.X)
		fr.onlyIf(e.X, e.Op == syntax.AND, func() { fr.condition(e.Y) })
		return
	}
	fr.checkTruth(expr, fr.eval(expr))
}

// checkTruth reports a value that is always true, although it has a field that says whether it is good.
func (fr *frame) checkTruth(at syntax.Node, t *Type) {
	if t == nil || t.is(nameUnion) || !fr.reports {
		return
	}
	if hint := hintForPair(t); hint != "" {
		fr.report(at, hint, "a pair is always true")
	} else if _, isRecord := fr.World.sampleOf(t).(*data.Record); isRecord {
		for _, name := range []string{"ok", "ready"} {
			if field, _ := fr.World.Attribute(t, name); field.is(nameBool) {
				fr.report(at, "test its ."+name, "a %s is always true", t.Name)
			}
		}
	}
}
