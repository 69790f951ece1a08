package typing

import (
	"cmp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// An operator is tried on samples of its operands' types, so that its rules are the interpreter's own.

func (fr *frame) unary(e *syntax.UnaryExpr) *Type {
	if e.Op == syntax.NOT {
		fr.condition(e.X)
		return boolType
	}
	if operand := fr.eval(e.X); operand.is(nameInt) || operand.is(nameFloat) {
		return operand.generalized()
	}
	return nil
}

func (fr *frame) binary(e *syntax.BinaryExpr) *Type {
	left := fr.eval(e.X)
	if e.Op == syntax.AND || e.Op == syntax.OR {
		fr.checkTruth(e.X, left)
		if e.Op == syntax.OR && left != nil {
			left = joinAll(left.Members())
		}
		fr.onlyIf(e.X, e.Op == syntax.AND, func() { left = join(left, fr.eval(e.Y)) })
		return left
	}
	switch right := fr.eval(e.Y); e.Op {
	case syntax.EQL, syntax.NEQ:
		fr.checkEquality(e.X, left, e.Y, right)
		fr.checkEquality(e.Y, right, e.X, left)
		return boolType
	case syntax.IN, syntax.NOT_IN:
		fr.checkMembership(e, left, right)
		return boolType
	default:
		return fr.operate(e.OpPos, e.Op, left, right)
	}
}

// augmented returns what x += y and its like assign.
func (fr *frame) augmented(s *syntax.AssignStmt, right *Type) *Type {
	left := fr.eval(s.LHS)
	if s.Op == syntax.PLUS_EQ && slices.ContainsFunc(left.Members(), func(m *Type) bool { return m.Name == nameList }) {
		if left.is(nameList) { // it takes any iterable
			return join(left.generalized(), newType(nameList, fr.itemOf(s.RHS, right)))
		}
		return nil
	}
	return fr.operate(s.OpPos, s.Op-syntax.PLUS_EQ+syntax.PLUS, left, right)
}

func (fr *frame) operate(position syntax.Position, op syntax.Token, left, right *Type) *Type {
	at := &syntax.Ident{NamePos: position}
	if op == syntax.PERCENT && left.is(nameString) {
		return fr.interpolate(at, left, right)
	}
	result, works := forEach(left, func(x *Type) (*Type, bool) {
		return forEach(right, func(y *Type) (*Type, bool) { return fr.World.try(op, x, y) })
	})
	switch isOrder := op >= syntax.LT && op <= syntax.LE; {
	case !works:
		x, y := left.Members()[0], right.Members()[0]
		return fr.report(at, hintForOperands(op, x, y), "%s %s %s is not defined", x.Name, op, y.Name)
	case isOrder:
		return boolType
	case op == syntax.PLUS && left.is(nameString) && right == nil: // a secret would make it one
		return nil
	case op == syntax.PLUS && result.is(nameString) && left.value != nil:
		return &Type{Name: nameString, value: left.value, isPartial: true}
	}
	return result
}

func hintForOperands(op syntax.Token, x, y *Type) string {
	switch names := []string{x.Name, y.Name}; {
	case hintForPair(x)+hintForPair(y) != "":
		return cmp.Or(hintForPair(x), hintForPair(y))
	case slices.Contains(names, "time.duration"):
		return `make the other one a duration too, as in duration("1h")`
	case slices.Contains(names, nameString) && op == syntax.PLUS:
		return `turn it into text with str(x), or write "n: %s" % x`
	case slices.Contains(names, nameString):
		return "read a number from text with int(x), float(x) or k8s.quantity(x)"
	}
	return ""
}

func (w *World) try(op syntax.Token, x, y *Type) (_ *Type, works bool) {
	a, b := w.sampleOf(x), w.sampleOf(y)
	if a == nil || b == nil {
		return nil, true
	}
	if op >= syntax.LT && op <= syntax.LE {
		_, err := starlark.Compare(op, a, b)
		return boolType, err == nil
	}
	result, err := starlark.Binary(op, a, b)
	switch {
	case err != nil:
		return nil, !strings.HasPrefix(err.Error(), "unknown binary op") // any other is about the samples' values
	case result.Type() == nameList && op == syntax.PLUS:
		return join(x.generalized(), y.generalized()), true
	}
	return w.TypeOf(result).generalized(), true
}

// hintForOutput returns the remedy for a result that is used as if it were its output, or for a pair.
func hintForOutput(w *World, t *Type) string {
	if members := t.Members(); len(members) == 1 && slices.Contains(w.Attributes(members[0]), "stdout") {
		return "its output is in .stdout"
	}
	return hintForPair(t)
}
