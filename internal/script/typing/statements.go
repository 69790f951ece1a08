package typing

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
)

// A frame is one pass through the body of a function, or through a file's top level.
type frame struct {
	*Analysis
	function syntax.Node // nil at the top level
	outer    *frame
	reports  bool

	values   map[*variable]*Type
	undoLog  []assignment        // what each assignment has replaced, so that a branch can be taken back
	inLoop   map[*variable]*Type // all that the innermost loop has assigned, as it may be left anywhere
	returns  *Type
	mistakes []mistake
	closures []*closure
}

type assignment struct {
	variable *variable
	replaced *Type
	hadValue bool
}

func (a *Analysis) newFrame(function syntax.Node, outer *frame, reports bool) *frame {
	return &frame{
		Analysis: a, function: function, outer: outer, reports: reports, values: map[*variable]*Type{}, returns: never,
	}
}

func (fr *frame) set(v *variable, t *Type) {
	if v.isChanged {
		t = t.loosened()
	}
	replaced, hadValue := fr.values[v]
	fr.values[v] = t
	fr.undoLog = append(fr.undoLog, assignment{variable: v, replaced: replaced, hadValue: hadValue})
	if earlier, isRepeated := fr.inLoop[v]; isRepeated {
		fr.inLoop[v] = join(earlier, t)
	} else if fr.inLoop != nil {
		fr.inLoop[v] = t
	}
}

// valueForOthers returns what a variable holds whenever another function may look.
func (fr *frame) valueForOthers(v *variable) *Type {
	switch {
	case len(v.definitions) > 1:
		return nil
	case v.isGrown:
		return fr.values[v].loosened()
	}
	return fr.values[v]
}

// tentatively calls run, takes its assignments back, and returns what they had come to.
func (fr *frame) tentatively(run func()) map[*variable]*Type {
	mark, outcome := len(fr.undoLog), map[*variable]*Type{}
	run()
	for _, undone := range slices.Backward(fr.undoLog[mark:]) {
		if _, isNoted := outcome[undone.variable]; !isNoted {
			outcome[undone.variable] = fr.values[undone.variable]
		}
		fr.values[undone.variable] = undone.replaced
		if !undone.hadValue {
			delete(fr.values, undone.variable)
		}
	}
	fr.stepsLeft -= len(fr.undoLog) - mark
	fr.undoLog = fr.undoLog[:mark]
	return outcome
}

func (fr *frame) block(statements []syntax.Stmt) {
	reached := -1 // how many findings there were when the block was left for sure
	for _, statement := range statements {
		fr.stepsLeft--
		if fr.stepsLeft > 0 {
			fr.statement(statement)
		}
		if branch, ok := statement.(*syntax.IfStmt); ok && reached < 0 {
			if isTaken, isDecided := fr.decide(branch.Cond); isDecided && isTaken && !canEnd(branch.True) {
				reached = len(fr.mistakes)
			}
		}
	}
	if reached >= 0 {
		fr.mistakes = fr.mistakes[:reached]
	}
}

func (fr *frame) statement(statement syntax.Stmt) {
	switch s := statement.(type) {
	case *syntax.ExprStmt:
		fr.eval(s.X)
	case *syntax.AssignStmt:
		if value := fr.eval(s.RHS); s.Op == syntax.EQ {
			fr.assign(s.LHS, value)
		} else {
			fr.assign(s.LHS, fr.augmented(s, value))
		}
	case *syntax.DefStmt:
		fr.assign(s.Name, fr.define(s))
	case *syntax.ReturnStmt:
		result := noneType
		if s.Result != nil {
			result = fr.eval(s.Result)
		}
		fr.returns = join(fr.returns, result)
	case *syntax.IfStmt:
		fr.branch(s)
	case *syntax.ForStmt:
		item := fr.itemOf(s.X, fr.eval(s.X))
		fr.loop(func() { fr.assign(s.Vars, item); fr.block(s.Body) })
	case *syntax.WhileStmt:
		fr.loop(func() { fr.condition(s.Cond); fr.block(s.Body) })
	case *syntax.LoadStmt:
		for i, name := range s.To {
			var loaded *Type
			if from := fr.Load(s.ModuleName()); from != nil && from.globals[s.From[i].Name] != nil {
				loaded = from.top.valueForOthers(from.variableOf(from.globals[s.From[i].Name]))
			}
			fr.assign(name, loaded)
		}
	}
}

func (fr *frame) branch(s *syntax.IfStmt) {
	fr.condition(s.Cond)
	outcomes := [2]map[*variable]*Type{
		fr.tentatively(func() { fr.onlyIf(s.Cond, true, func() { fr.block(s.True) }) }),
		fr.tentatively(func() { fr.onlyIf(s.Cond, false, func() { fr.block(s.False) }) }),
	}
	for side, outcome := range outcomes {
		for v, t := range outcome {
			other, isSet := outcomes[1-side][v]
			if isSet && side == 1 {
				continue
			}
			if !isSet {
				other, isSet = fr.values[v]
			}
			if isSet {
				t = join(t, other)
			}
			fr.set(v, t)
		}
	}
}

// loop goes through a body until the variables can take no further type. Only the last pass counts for findings.
func (fr *frame) loop(body func()) {
	const maxPasses = 3 // after these, a variable that still changes could be anything
	outer, mistakes, closures := fr.inLoop, len(fr.mistakes), len(fr.closures)
	for pass, isStable := 1, false; !isStable; pass++ {
		fr.mistakes, fr.closures = fr.mistakes[:mistakes], fr.closures[:closures]
		if fr.stepsLeft <= 0 {
			return
		}
		assigned := map[*variable]*Type{}
		fr.inLoop = assigned
		fr.tentatively(body)
		fr.inLoop, isStable = outer, fr.stepsLeft > 0
		for v, t := range assigned {
			before, hadValue := fr.values[v]
			if hadValue {
				t = join(before, t)
			}
			if !hadValue || !same(before, t) {
				isStable = false
				if pass > maxPasses {
					t = nil
				}
				fr.set(v, t)
			}
		}
	}
}

func (fr *frame) assign(target syntax.Expr, t *Type) {
	switch target := dialect.Unparenthesized(target).(type) {
	case *syntax.Ident:
		fr.set(fr.variableOf(target), t)
		fr.note(target, t)
	case *syntax.DotExpr:
		if owner := fr.eval(target.X); fr.noneHas(owner, implements[starlark.HasSetField]) {
			fr.report(target.Name, hintForChange, "the fields of %s cannot be assigned", owner)
		}
	case *syntax.IndexExpr:
		owner, key := fr.eval(target.X), fr.eval(target.Y)
		if fr.noneHas(owner, implements[starlark.HasSetKey], implements[starlark.HasSetIndex]) {
			fr.report(target, hintForChange, "the items of %s cannot be assigned", owner)
		}
		if v := fr.variableOf(target.X); fr.values[v].is(nameDict) {
			fr.set(v, join(fr.values[v].generalized(), newType(nameDict, key.generalized(), t.generalized())))
		} else {
			fr.grow(v, t)
		}
	default:
		fr.unpack(target, t)
	}
}

const hintForChange = "change a copy, such as k8s.to_dict(x) or list(x), or change an object with k8s.patch"

func (fr *frame) unpack(target syntax.Expr, t *Type) {
	parts, item := dialect.ItemsOf(target), fr.itemOf(target, t)
	members := t.Members()
	isTuple := len(members) == 1 && members[0].is(nameTuple) && members[0].Args != nil
	if isTuple && len(members[0].Args) != len(parts) {
		item, isTuple = fr.report(target, "", "%d values cannot be unpacked into %d", len(members[0].Args), len(parts)), false
	}
	for i, part := range parts {
		if isTuple {
			item = members[0].arg(i)
		}
		fr.assign(part, item)
	}
}

// canEnd reports whether a block may reach its end.
func canEnd(block []syntax.Stmt) bool {
	if len(block) == 0 {
		return true
	}
	switch last := block[len(block)-1].(type) {
	case *syntax.ReturnStmt:
		return false
	case *syntax.IfStmt:
		return canEnd(last.True) || canEnd(last.False)
	case *syntax.ExprStmt:
		call, isCall := last.X.(*syntax.CallExpr)
		return !isCall || dialect.FirstMention(call.Fn) != nil || nameIn(call.Fn) != "fail" && nameIn(call.Fn) != "exit"
	}
	return true
}
