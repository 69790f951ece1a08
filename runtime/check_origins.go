package runtime

import (
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/typing"
)

// An origin is one place where a variable gets a value. With no field set, that could be anything.
type origin struct {
	value  syntax.Expr // it is assigned this
	item   syntax.Expr // or an item of this, in a loop
	second syntax.Expr // or the second of the two values of this
	def    *syntax.DefStmt
	load   *syntax.LoadStmt
	loaded string // its name in that file
}

// origins are by the first mention of each variable.
type origins map[*syntax.Ident][]origin

func originsIn(file *syntax.File) origins {
	all := origins{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.AssignStmt:
			if node.Op == syntax.EQ {
				all.add(node.LHS, origin{value: node.RHS})
			} else {
				all.add(node.LHS, origin{})
			}
		case *syntax.ForStmt:
			all.add(node.Vars, origin{item: node.X})
		case *syntax.ForClause:
			all.add(node.Vars, origin{item: node.X})
		case *syntax.DefStmt:
			all.add(node.Name, origin{def: node})
			all.addParams(node.Params)
		case *syntax.LambdaExpr:
			all.addParams(node.Params)
		case *syntax.LoadStmt:
			for i, name := range node.To {
				all.add(name, origin{load: node, loaded: node.From[i].Name})
			}
		}
		return true
	})
	return all
}

func (all origins) addParams(params []syntax.Expr) {
	for _, param := range params {
		switch declared := param.(type) {
		case *syntax.BinaryExpr:
			param = declared.X
		case *syntax.UnaryExpr:
			param = declared.X
		}
		all.add(param, origin{})
	}
}

func (all origins) add(target syntax.Expr, from origin) {
	if first := typing.FirstMention(target); first != nil {
		all[first] = append(all[first], from)
	}
	parts := typing.ItemsOf(target)
	for i, part := range parts {
		if i == 1 && len(parts) == 2 {
			all.add(part, origin{second: from.value})
		} else {
			all.add(part, origin{})
		}
	}
}

// only returns where a variable gets its value, if that is one place.
func (all origins) only(expr syntax.Expr) origin {
	if some := all[typing.FirstMention(expr)]; len(some) == 1 {
		return some[0]
	}
	return origin{}
}
