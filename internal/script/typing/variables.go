package typing

import (
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// A variable is what holds for one of a file's, wherever it is used.
type variable struct {
	owner       syntax.Node // the def or lambda that it is local to, or nil
	assignments int
	isUsed      bool
	isParameter bool
	isPassed    bool // to a function of the script's
	isTested    bool // the script asks for its type, and so may do with it what fits only one
	isGrown     bool // its owner appends to it or assigns its items, which is followed
	isChanged   bool // its contents are changed in some other way
}

// FirstMention returns nil unless expr is a variable of the script's.
func FirstMention(expr syntax.Expr) *syntax.Ident {
	if name, ok := expr.(*syntax.Ident); ok {
		if binding, ok := name.Binding.(*resolve.Binding); ok {
			return binding.First
		}
	}
	return nil
}

// variableOf returns a throwaway for what is no variable.
func (f *File) variableOf(expr syntax.Expr) *variable {
	first := FirstMention(expr)
	if first == nil {
		return &variable{}
	}
	if f.variables[first] == nil {
		f.variables[first] = &variable{}
	}
	return f.variables[first]
}

func (f *File) findVariables() {
	f.variables = map[*syntax.Ident]*variable{}
	var path, functions []syntax.Node
	syntax.Walk(f.Syntax, func(node syntax.Node) bool {
		if node == nil {
			if last := len(functions) - 1; last >= 0 && functions[last] == path[len(path)-1] {
				functions = functions[:last]
			}
			path = path[:len(path)-1]
			return true
		}
		var within syntax.Node
		if len(functions) > 0 {
			within = functions[len(functions)-1]
		}
		f.noteUse(node, within)
		if path = append(path, node); Resolved(node) != nil {
			functions = append(functions, node)
			f.noteLocals(node)
		}
		return true
	})
	f.noteChangesThroughOthers()
}

// noteChangesThroughOthers allows for a list or a dict that has two names, and is changed through one of them.
func (f *File) noteChangesThroughOthers() {
	isAltered := func(v *variable) bool { return v.isGrown || v.isChanged }
	altersParameter := false
	for _, v := range f.variables {
		altersParameter = altersParameter || v.isParameter && isAltered(v)
	}
	for _, v := range f.variables {
		v.isChanged = v.isChanged || v.isPassed && altersParameter
	}
	for _, pair := range slices.Concat(f.aliases, f.aliases) { // twice, for a chain of them
		if isAltered(pair[0]) || isAltered(pair[1]) {
			pair[0].isChanged, pair[1].isChanged = true, true
		}
	}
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

func (f *File) noteLocals(function syntax.Node) {
	resolved := Resolved(function)
	for _, local := range resolved.Locals {
		f.variableOf(local.First).owner = function
	}
	for _, param := range resolved.Params {
		if name, _, _ := partsOf(param); name != nil {
			f.noteAssignment(name)
			f.variableOf(name).isParameter = true
		}
	}
}

// partsOf takes a parameter of a def apart. A bare * has no name.
func partsOf(param syntax.Expr) (name *syntax.Ident, stars string, fallback syntax.Expr) {
	switch declared := param.(type) {
	case *syntax.BinaryExpr:
		param, fallback = declared.X, declared.Y
	case *syntax.UnaryExpr:
		param, stars = declared.X, declared.Op.String()
	}
	name, _ = param.(*syntax.Ident)
	return name, stars, fallback
}

func (f *File) noteUse(node, within syntax.Node) {
	switch node := node.(type) {
	case *syntax.Ident:
		if first := FirstMention(node); first != nil && first != node {
			f.variableOf(node).isUsed = true
		}
	case *syntax.AssignStmt:
		if item, ok := node.LHS.(*syntax.IndexExpr); ok && FirstMention(item.X) != nil &&
			f.variableOf(item.X).owner == within {
			f.variableOf(item.X).isGrown = true
			break
		}
		f.noteAssignment(node.LHS)
		if from := rootOf(node.RHS); FirstMention(from) != nil && FirstMention(node.LHS) != nil {
			f.aliases = append(f.aliases, [2]*variable{f.variableOf(node.LHS), f.variableOf(from)})
		}
	case *syntax.ForStmt:
		f.noteAssignment(node.Vars)
	case *syntax.ForClause:
		f.noteAssignment(node.Vars)
	case *syntax.DefStmt:
		f.noteAssignment(node.Name)
	case *syntax.LoadStmt:
		for _, name := range node.To {
			f.noteAssignment(name)
		}
	case *syntax.CallExpr:
		f.noteCall(node, within)
	case *syntax.BinaryExpr: // an object's kind is its type
		compared, _ := append(slices.Clip(ItemsOf(node.Y)), node.Y)[0].(*syntax.Literal)
		if dot, ok := node.X.(*syntax.DotExpr); ok && dot.Name.Name == "kind" && compared != nil &&
			compared.Raw != strings.ToLower(compared.Raw) && f.variableOf(dot.X).isParameter {
			f.variableOf(dot.X).isTested = true
		}
	case *syntax.DotExpr: // called or not, as it may be passed on
		if slices.Contains([]string{"extend", "insert", "update", "setdefault", "add"}, node.Name.Name) {
			f.variableOf(rootOf(node.X)).isChanged = true
		}
	}
}

func (f *File) noteCall(call *syntax.CallExpr, within syntax.Node) {
	if dot, ok := call.Fn.(*syntax.DotExpr); ok && dot.Name.Name == "append" {
		v := f.variableOf(rootOf(dot.X))
		isFollowed := FirstMention(dot.X) != nil && v.owner == within
		v.isGrown, v.isChanged = v.isGrown || isFollowed, v.isChanged || !isFollowed
	}
	for _, argument := range call.Args {
		if named, ok := argument.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			argument = named.Y
		}
		if FirstMention(call.Fn) != nil {
			f.variableOf(argument).isPassed = true
		}
	}
	switch name := nameIn(call.Fn); {
	case len(call.Args) == 0:
	case name == "type":
		f.variableOf(call.Args[0]).isTested = true
	case (name == "hasattr" || name == "getattr") && len(call.Args) > 1:
		f.variableOf(call.Args[0]).isTested = true
		if attribute, ok := call.Args[1].(*syntax.Literal); ok {
			text, _ := attribute.Value.(string)
			f.probed[text] = true
		}
	}
}

func (f *File) noteAssignment(target syntax.Expr) {
	switch target := Unparenthesized(target).(type) {
	case *syntax.Ident:
		f.variableOf(target).assignments++
	case *syntax.IndexExpr:
		f.variableOf(rootOf(target)).isChanged = true
	default:
		for _, item := range ItemsOf(target) {
			f.noteAssignment(item)
		}
	}
}

// rootOf returns the x of x.a[0].get("b").
func rootOf(expr syntax.Expr) syntax.Expr {
	for {
		switch part := Unparenthesized(expr).(type) {
		case *syntax.DotExpr:
			expr = part.X
		case *syntax.IndexExpr:
			expr = part.X
		case *syntax.CallExpr:
			expr = part.Fn
		default:
			return part
		}
	}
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
