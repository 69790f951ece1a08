package runtime

import (
	"cmp"
	"slices"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Problem is what [Runtime.Check] has found.
type Problem struct {
	// Line and Column count from 1.
	File         string
	Line, Column int
	// Hint is the remedy, or empty.
	Message, Hint string
	// Certain is whether [Runtime.Compile] refuses it. Any other is only likely to be a mistake.
	Certain bool
	// Advisory is whether it has been worked out from the types of values. Later releases will find more of those.
	Advisory bool
}

// Check returns all that is wrong with a script and the files that it loads, in the order of their
// places. It runs nothing.
func (rt *Runtime) Check(source Source) (problems []Problem) {
	script := rt.compile(source)
	if !script.HasEnough() {
		script.Findings = append(script.Findings, rt.world().Advise(script.Files, script.Findings)...)
	}
	return problemsOf(script.Findings, source.Path)
}

// Warnings returns the [Problem.Advisory] ones of those that [Runtime.Check] finds. It works them out at each call.
func (p *Program) Warnings() []Problem {
	return problemsOf(p.compiledBy.world().Advise(p.modules, nil), p.root.Path)
}

// problemsOf puts a finding that has no place at the start of the script.
func problemsOf(findings []typing.Finding, script string) (problems []Problem) {
	for _, finding := range findings {
		at := syntax.MakePosition(&script, 1, 1)
		if len(finding.Places) > 0 {
			at = finding.Places[0]
		}
		problems = append(problems, Problem{
			File: at.Filename(), Line: int(at.Line), Column: int(at.Col),
			Message: finding.Err.Error(), Hint: cmp.Or(finding.Hint, fault.HintOf(finding.Err)),
			Certain: finding.Severity == typing.Certain, Advisory: finding.Severity == typing.Advisory,
		})
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return problems
}
