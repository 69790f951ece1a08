package typing

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
)

// A variable has what holds for one of a file's variables, wherever it is used.
type variable struct {
	owner       syntax.Node // the def or lambda that it is local to, or nil
	definitions []definition
	isUsed      bool
	isParameter bool
	isPassed    bool // to a function of the script's
	isTested    bool // the script asks for its type, and so may do with it what fits only one
	isGrown     bool // its owner appends to it or assigns its items, which is followed
	isChanged   bool // its contents are changed in some other way
}

// A definition is one place where a variable gets a value. With no field set, that could be anything.
type definition struct {
	value    syntax.Expr // it is assigned this
	itemOf   syntax.Expr // or an item of this, in a loop
	secondOf syntax.Expr // or the second of the two values of this
	def      *syntax.DefStmt
	load     *syntax.LoadStmt
	loaded   string // its name in the loaded file
}

// variableOf returns a throwaway for what is no variable.
func (f *File) variableOf(expr syntax.Expr) *variable {
	if v := f.variables[dialect.FirstMention(expr)]; v != nil {
		return v
	}
	return &variable{}
}

// onlyDefinition returns where a variable gets its value, if that is one place.
func (f *File) onlyDefinition(expr syntax.Expr) definition {
	if v := f.variables[dialect.FirstMention(expr)]; v != nil && len(v.definitions) == 1 {
		return v.definitions[0]
	}
	return definition{}
}

// OnlyValue returns what is assigned to a variable that gets no other value, and otherwise nil.
func (f *File) OnlyValue(expr syntax.Expr) syntax.Expr { return f.onlyDefinition(expr).value }

// loadedBy returns the file that a definition loads from, and the first mention of the global there, or nil.
func (f *File) loadedBy(d definition) (*File, *syntax.Ident) {
	if d.load == nil || f.Loads[d.load.ModuleName()] == nil {
		return nil, nil
	}
	from := f.Loads[d.load.ModuleName()]
	return from, from.globals[d.loaded]
}

// Definition returns the first mention of a variable, in the file that it is loaded from if it is, or nil.
func (f *File) Definition(name *syntax.Ident) *syntax.Ident {
	for _, d := range f.variableOf(name).definitions {
		if from, global := f.loadedBy(d); global != nil {
			return from.Definition(global)
		}
	}
	return dialect.FirstMention(name)
}

// Hint returns the remedy for the message of a mistake that a run has made on a line, or "".
func (f *File) Hint(message string, line int) string {
	name, isHidden := f.hidden[line]
	mentions := func(words string) bool { return strings.Contains(message, words) }
	if isHidden && slices.ContainsFunc([]string{"has no .", "non-function", "before assignment"}, mentions) {
		return fmt.Sprintf("%s is a variable here, which hides the module %[1]s: give the variable another name", name)
	}
	return dialect.Hint(message)
}

// A variableFinder fills in what a file does with its variables, for the checker and for any analysis.
type variableFinder struct {
	*File
	world   *World
	aliases [][2]*variable // of which one is assigned from the other
	err     error          // for the first variable that hides a module which its own value needs
}

func (f *File) findVariables(w *World) error {
	f.variables, f.globals = map[*syntax.Ident]*variable{}, map[string]*syntax.Ident{}
	f.probed, f.hidden = map[string]bool{}, map[int]string{}
	module, _ := f.Syntax.Module.(*resolve.Module)
	f.declare(module.Locals, nil)
	f.declare(module.Globals, nil)
	for _, global := range module.Globals {
		f.globals[global.First.Name] = global.First
	}
	finder := &variableFinder{File: f, world: w}
	functions := []syntax.Node{nil} // the innermost def or lambda around each node that the walk is in
	syntax.Walk(f.Syntax, func(node syntax.Node) bool {
		if node == nil {
			functions = functions[:len(functions)-1]
			return true
		}
		within := functions[len(functions)-1]
		finder.noteUse(node, within)
		if dialect.Resolved(node) != nil {
			within = node
			finder.noteLocals(node)
		}
		functions = append(functions, within)
		return true
	})
	finder.noteChangesThroughOthers()
	return finder.err
}

func (f *File) declare(bindings []*resolve.Binding, owner syntax.Node) {
	for _, binding := range bindings {
		f.variables[binding.First] = &variable{owner: owner}
	}
}

func (f *variableFinder) noteLocals(function syntax.Node) {
	resolved := dialect.Resolved(function)
	f.declare(resolved.Locals, function)
	for _, param := range ParamsOf(resolved.Params) {
		if param.variable != nil {
			f.noteDefinition(param.variable, definition{})
			f.variableOf(param.variable).isParameter = true
		}
	}
}

func (f *variableFinder) noteUse(node, within syntax.Node) {
	switch node := node.(type) {
	case *syntax.Ident:
		if first := dialect.FirstMention(node); first != nil && first != node {
			f.variableOf(node).isUsed = true
		}
	case *syntax.AssignStmt:
		f.checkHiding(node.LHS, node.RHS)
		f.noteAssignment(node, within)
	case *syntax.ForStmt:
		f.checkHiding(node.Vars, node.X)
		f.noteDefinition(node.Vars, definition{itemOf: node.X})
	case *syntax.ForClause:
		f.noteDefinition(node.Vars, definition{itemOf: node.X})
	case *syntax.DefStmt:
		f.noteDefinition(node.Name, definition{def: node})
	case *syntax.LoadStmt:
		for i, name := range node.To {
			f.noteDefinition(name, definition{load: node, loaded: node.From[i].Name})
		}
	case *syntax.CallExpr:
		f.noteCall(node, within)
	case *syntax.BinaryExpr: // an object's kind is its type
		compared, _ := append(slices.Clip(dialect.ItemsOf(node.Y)), node.Y)[0].(*syntax.Literal)
		if dot, ok := node.X.(*syntax.DotExpr); ok && dot.Name.Name == "kind" && compared != nil &&
			compared.Raw != strings.ToLower(compared.Raw) && f.variableOf(dot.X).isParameter {
			f.variableOf(dot.X).isTested = true
		}
	case *syntax.DotExpr: // called or not, as it may be passed on
		if slices.Contains([]string{"extend", "insert", "update", "setdefault", "add"}, node.Name.Name) {
			f.variableOf(rootOf(node.X)).isChanged = true
		}
		if used := f.moduleIn(node); used != nil && dialect.ScopeOf(used) != resolve.Predeclared {
			f.hidden[int(used.NamePos.Line)] = used.Name
		}
	}
}

func (f *variableFinder) noteAssignment(s *syntax.AssignStmt, within syntax.Node) {
	item, isItem := s.LHS.(*syntax.IndexExpr)
	switch {
	case isItem && dialect.FirstMention(item.X) != nil && f.variableOf(item.X).owner == within:
		f.variableOf(item.X).isGrown = true
	case s.Op == syntax.EQ:
		f.noteDefinition(s.LHS, definition{value: s.RHS})
	default:
		f.noteDefinition(s.LHS, definition{})
	}
	if from := rootOf(s.RHS); dialect.FirstMention(from) != nil && dialect.FirstMention(s.LHS) != nil {
		f.aliases = append(f.aliases, [2]*variable{f.variableOf(s.LHS), f.variableOf(from)})
	}
}

func (f *variableFinder) noteDefinition(target syntax.Expr, d definition) {
	switch target := dialect.Unparenthesized(target).(type) {
	case *syntax.Ident:
		v := f.variableOf(target)
		v.definitions = append(v.definitions, d)
	case *syntax.IndexExpr:
		f.variableOf(rootOf(target)).isChanged = true
	default:
		parts := dialect.ItemsOf(target)
		for i, part := range parts {
			var ofPart definition
			if i == 1 && len(parts) == 2 {
				ofPart.secondOf = d.value
			}
			f.noteDefinition(part, ofPart)
		}
	}
}

func (f *variableFinder) noteCall(call *syntax.CallExpr, within syntax.Node) {
	if dot, ok := call.Fn.(*syntax.DotExpr); ok && dot.Name.Name == "append" {
		v := f.variableOf(rootOf(dot.X))
		isFollowed := dialect.FirstMention(dot.X) != nil && v.owner == within
		v.isGrown, v.isChanged = v.isGrown || isFollowed, v.isChanged || !isFollowed
	}
	if dialect.FirstMention(call.Fn) != nil {
		site := callSiteOf(call)
		for _, arg := range slices.Concat(site.args, site.kwargs) {
			f.variableOf(arg.expr).isPassed = true
		}
	}
	if isProbe(call) || isNamed(call.Fn, "type") && len(call.Args) > 0 {
		f.variableOf(call.Args[0]).isTested = true
	}
	if attribute, mayBeAbsent := probeIn(call); attribute != "" {
		f.probed[attribute] = f.probed[attribute] || mayBeAbsent
	}
}

func isProbe(call *syntax.CallExpr) bool {
	return (isNamed(call.Fn, "hasattr") || isNamed(call.Fn, "getattr")) && len(call.Args) > 1
}

// probeIn returns the name in hasattr(x, "name") or getattr(x, "name"), and whether the call allows for its absence.
func probeIn(expr syntax.Expr) (attribute string, mayBeAbsent bool) {
	call, isCall := expr.(*syntax.CallExpr)
	if !isCall || !isProbe(call) {
		return "", false
	}
	attribute, _ = starlark.AsString(dialect.Literal(call.Args[1]))
	return attribute, attribute != "" && (isNamed(call.Fn, "hasattr") || len(call.Args) == 3)
}

// moduleIn returns the x of x.member, if a module of that name has that member.
func (f *variableFinder) moduleIn(node syntax.Node) *syntax.Ident {
	if dot, ok := node.(*syntax.DotExpr); ok {
		if name, ok := dot.X.(*syntax.Ident); ok && f.world.hasMember(name.Name, dot.Name.Name) {
			return name
		}
	}
	return nil
}

// checkHiding refuses `for pod in pod.list()` and `pod = pod.status(...)`.
func (f *variableFinder) checkHiding(target, value syntax.Expr) {
	name := dialect.FirstMention(target)
	if name == nil || name != target || f.world.members[name.Name] == nil {
		return
	}
	syntax.Walk(value, func(node syntax.Node) bool {
		used := f.moduleIn(node)
		if used != nil && used.Name == name.Name && f.err == nil &&
			(used.Binding == name.Binding || dialect.ScopeOf(used) == resolve.Predeclared) {
			f.err = dialect.ErrorAt(name.NamePos,
				fmt.Sprintf("the variable %s hides the module %[1]s, which this line uses", name.Name),
				"give the variable another name, such as "+name.Name[:1])
		}
		return true
	})
}

// noteChangesThroughOthers allows for a list or a dict that has two names, and is changed through one of them.
func (f *variableFinder) noteChangesThroughOthers() {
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

// rootOf returns the x of x.a[0].get("b").
func rootOf(expr syntax.Expr) syntax.Expr {
	switch part := dialect.Unparenthesized(expr).(type) {
	case *syntax.DotExpr:
		return rootOf(part.X)
	case *syntax.IndexExpr:
		return rootOf(part.X)
	case *syntax.CallExpr:
		return rootOf(part.Fn)
	default:
		return part
	}
}

func isNamed(expr syntax.Expr, name string) bool {
	ident, ok := expr.(*syntax.Ident)
	return ok && ident.Name == name
}
