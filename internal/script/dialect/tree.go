package dialect

import (
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// FirstMention returns nil unless expr is a variable of the script's.
func FirstMention(expr syntax.Expr) *syntax.Ident {
	if name, ok := expr.(*syntax.Ident); ok {
		if binding, ok := name.Binding.(*resolve.Binding); ok {
			return binding.First
		}
	}
	return nil
}

// Resolved returns nil unless the node is a def or a lambda.
func Resolved(node syntax.Node) (resolved *resolve.Function) {
	switch node := node.(type) {
	case *syntax.DefStmt:
		resolved, _ = node.Function.(*resolve.Function)
	case *syntax.LambdaExpr:
		resolved, _ = node.Function.(*resolve.Function)
	}
	return resolved
}

// ItemsOf returns the items of a tuple or a list that is written out.
func ItemsOf(expr syntax.Expr) []syntax.Expr {
	switch expr := Unparenthesized(expr).(type) {
	case *syntax.TupleExpr:
		return expr.List
	case *syntax.ListExpr:
		return expr.List
	}
	return nil
}

// Unparenthesized returns what stands in any brackets.
func Unparenthesized(expr syntax.Expr) syntax.Expr {
	if inner, ok := expr.(*syntax.ParenExpr); ok {
		return Unparenthesized(inner.X)
	}
	return expr
}

// StartOf is [syntax.Start], which for an if walks down all of its elif branches to find an end that is not needed.
func StartOf(node syntax.Node) syntax.Position {
	if branch, ok := node.(*syntax.IfStmt); ok {
		return branch.If
	}
	return syntax.Start(node)
}

// ScopeOf says where a name is defined, once its file has been resolved.
func ScopeOf(name *syntax.Ident) resolve.Scope {
	if binding, ok := name.Binding.(*resolve.Binding); ok {
		return binding.Scope
	}
	return resolve.Undefined
}

// Literal returns the frozen value of a constant, a signed number or a list of those, or else nil.
func Literal(expr syntax.Expr) starlark.Value { return constant(expr, false) }

// LiteralOrDict is [Literal], but takes dicts too.
func LiteralOrDict(expr syntax.Expr) starlark.Value { return constant(expr, true) }

func constant(expr syntax.Expr, orDict bool) starlark.Value {
	if literal, ok := expr.(*syntax.Literal); ok && literal.Token == syntax.STRING { // most are, and need no interpreter
		text, _ := literal.Value.(string)
		return starlark.String(text)
	}
	isConstant := true
	syntax.Walk(expr, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.Literal, *syntax.ListExpr, *syntax.ParenExpr:
		case *syntax.UnaryExpr:
			isConstant = isConstant && node.Op != syntax.STAR && node.Op != syntax.STARSTAR
		case *syntax.DictExpr, *syntax.DictEntry:
			isConstant = isConstant && orDict
		case *syntax.Ident:
			isConstant = isConstant && slices.Contains([]string{"None", "True", "False"}, node.Name)
		default:
			isConstant = false
		}
		return isConstant
	})
	if !isConstant {
		return nil
	}
	// Evaluating the expression resolves True again, to what it was before.
	value, err := starlark.EvalExprOptions(Options(), &starlark.Thread{}, expr, nil)
	if err != nil {
		return nil // a run reports it
	}
	value.Freeze()
	return value
}

// Docstring returns the string that opens a file or function, without its indentation.
func Docstring(body []syntax.Stmt) string {
	if len(body) == 0 {
		return ""
	}
	statement, ok := body[0].(*syntax.ExprStmt)
	if !ok {
		return ""
	}
	text, _ := Literal(statement.X).(starlark.String)
	lines := strings.Split(string(text), "\n")
	indent := int(StartOf(statement).Col) - 1
	for i, line := range lines {
		lines[i] = line[min(indent, len(line)-len(strings.TrimLeft(line, " \t"))):]
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
