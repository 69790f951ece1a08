package typing

import (
	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Source is a file that has been parsed and resolved.
type Source struct {
	Syntax *syntax.File
	// Size is that of its text, in proportion to which it is worked on.
	Size int
	// Load returns the file that a load statement names, or nil.
	Load func(module string) *File
	// Predeclared, if not nil, may give a name another type than the world does.
	Predeclared func(name string) (_ *Type, isOwn bool)
}

// A File is a source whose top level has been worked through.
type File struct {
	Source
	World *World
	// Findings are in no order. They are complete after [File.Check].
	Findings []Finding
	// Types, unless it is nil, gets that of each expression.
	Types map[syntax.Expr]*Type

	top         *frame
	variables   map[*syntax.Ident]*variable
	aliases     [][2]*variable             // of which one is assigned from the other
	probed      map[string]bool            // the attributes that the file asks hasattr about
	given       map[syntax.Node]*arguments // what each function of the file has been called with
	steps       int                        // that are left
	callDepth   int
	isAsserting bool // in the arguments of an assertion, where a test may well format a secret
}

// A Finding is a likely mistake.
type Finding struct {
	At  syntax.Position
	Err error
}

// Analyze works through a file's top level, which is all that a file that loads it needs.
// With keepTypes it fills in [File.Types].
func (w *World) Analyze(source Source, keepTypes bool) *File {
	const leastSteps, stepsPerByte = 200_000, 20 // a script of ordinary code takes about one for each byte
	f := &File{
		Source: source, World: w, probed: map[string]bool{}, given: map[syntax.Node]*arguments{},
		steps: leastSteps + stepsPerByte*source.Size,
	}
	if keepTypes {
		f.Types = map[syntax.Expr]*Type{}
	}
	f.findVariables()
	f.top = f.newFrame(nil, nil, true)
	f.top.block(source.Syntax.Stmts)
	return f
}

// Check works through the file's functions. A parameter has the types that the file's own calls give it.
func (f *File) Check() {
	for _, wantUnused := range []bool{true, false} { // main and the tests go first, as they call the others
		for _, fn := range f.top.closures {
			def, isDef := fn.node.(*syntax.DefStmt)
			if isUnused := isDef && !f.variableOf(def.Name).isUsed; isUnused == wantUnused && f.given[fn.node] == nil {
				fn.run(fn.parameterTypes(), false)
			}
		}
	}
	for unchecked := []*frame{f.top}; len(unchecked) > 0; unchecked = unchecked[1:] {
		f.Findings = append(f.Findings, unchecked[0].findings...)
		for _, fn := range unchecked[0].closures {
			unchecked = append(unchecked, fn.run(fn.parameterTypes(), true))
		}
	}
}

// Global returns the type of one of the file's globals, and where it is first assigned. That is nil if there is none.
func (f *File) Global(name string) (*Type, *syntax.Ident) {
	if resolved, ok := f.Syntax.Module.(*resolve.Module); ok {
		for _, global := range resolved.Globals {
			if global.First.Name == name {
				return f.top.valueForOthers(f.variables[global.First]), global.First
			}
		}
	}
	return nil, nil
}

// report notes a finding. It returns nil, as nothing is known of what a mistake gives.
func (fr *frame) report(at syntax.Node, hint, format string, args ...any) *Type {
	if fr.reports {
		fr.findings = append(fr.findings,
			Finding{syntax.Start(at), fault.New(fault.Mistake, format, args...).WithHint("%s", hint)})
	}
	return nil
}
