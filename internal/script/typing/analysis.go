package typing

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// An Analysis has the types of one file, whose top level has been worked through.
type Analysis struct {
	*File
	World *World
	// Types, unless it is nil, gets the type of each expression.
	Types map[syntax.Expr]*Type

	top         *frame
	found       []mistake               // in no order, once the functions have been analyzed
	given       map[syntax.Node][]*Type // by parameter, what each function has been called with; never until it has
	stepsLeft   int
	callDepth   int
	isAsserting bool // in the arguments of an assertion, where a test may well format a secret
}

// A mistake is an advisory finding that has no hint yet, as most are taken back or found again.
type mistake struct {
	at  syntax.Position
	err error
}

// Advise returns what the types show in a script's own files, except at the places of the known findings.
func (w *World) Advise(files map[string]*File, known []Finding) (advice []Finding) {
	own := *w
	own.caches = newCaches()
	taken := map[string]bool{}
	for _, finding := range known {
		if len(finding.Places) > 0 {
			taken[finding.Places[0].String()] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if files[path].InLibrary || files[path].Syntax == nil {
			continue
		}
		a := own.analysisOf(files[path], false)
		a.AnalyzeFunctions()
		for _, found := range a.found {
			if !taken[found.at.String()] {
				taken[found.at.String()] = true
				advice = append(advice, newFinding(found.at, found.err, Advisory))
			}
		}
	}
	return append(advice, w.adviseOnLock(files)...)
}

// Analyze returns the types of a script's expressions, or nil if it does not parse. It takes what [World.Compile] does.
func (w *World) Analyze(source dialect.Source, earlier starlark.StringDict) *Analysis {
	a := w.analysisOf(w.Compile(source, earlier).Root, true)
	if a != nil {
		a.AnalyzeFunctions()
	}
	return a
}

// analysisOf works through a file's top level, which is all that a file that loads it needs.
func (w *World) analysisOf(f *File, keepTypes bool) *Analysis {
	if f == nil || f.Syntax == nil {
		return nil
	}
	if w.analyses[f] != nil {
		return w.analyses[f]
	}
	const leastSteps, stepsPerByte = 200_000, 20 // a script of ordinary code takes about one for each byte
	a := &Analysis{File: f, World: w, given: map[syntax.Node][]*Type{}, stepsLeft: leastSteps + stepsPerByte*len(f.Text)}
	if keepTypes {
		a.Types = map[syntax.Expr]*Type{}
	}
	w.analyses[f], a.top = a, a.newFrame(nil, nil, true)
	a.top.block(f.Syntax.Stmts)
	return a
}

// Load returns the analysis of the file that a load statement names, or nil.
func (a *Analysis) Load(module string) *Analysis {
	return a.World.analysisOf(a.Loads[module], a.Types != nil)
}

// AnalyzeFunctions works through the file's functions. A parameter has the types that the file's own calls give it.
func (a *Analysis) AnalyzeFunctions() {
	for _, wantUnused := range []bool{true, false} { // main and the tests go first, as they call the others
		for _, fn := range a.top.closures {
			def, isDef := fn.node.(*syntax.DefStmt)
			if isUnused := isDef && !a.variableOf(def.Name).isUsed; isUnused == wantUnused && a.given[fn.node] == nil {
				fn.run(fn.parameterTypes(), false)
			}
		}
	}
	for unchecked := []*frame{a.top}; len(unchecked) > 0; unchecked = unchecked[1:] {
		a.found = append(a.found, unchecked[0].mistakes...)
		for _, fn := range unchecked[0].closures {
			unchecked = append(unchecked, fn.run(fn.parameterTypes(), true))
		}
	}
}

// report notes a mistake. It returns nil, as nothing is known of what a mistake gives.
func (fr *frame) report(at syntax.Node, hint, format string, args ...any) *Type {
	if fr.reports {
		err := fault.New(fault.Mistake, format, args...).WithHint("%s", hint)
		fr.mistakes = append(fr.mistakes, mistake{at: syntax.Start(at), err: err})
	}
	return nil
}
