package testrun

import (
	"fmt"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// An Explorer runs tests again, once for each fault that can strike their runbooks. The zero value tries them all.
type Explorer struct {
	// Only, if not empty, is the id of the one fault to try.
	Only string
	// Kills is whether a runbook that takes no lock is killed too.
	Kills bool
	// Tried counts the faults that have struck, and LeftOut the repeated reads that have got none.
	Tried, LeftOut int
	// Findings has one for each cause.
	Findings []*Finding
}

// An Exploration is what the faults of one test have brought.
type Exploration struct {
	// Findings are those whose cause is new.
	Findings []*Finding
	// Notes tell of faults whose outcome proves nothing. With [Explorer.Only] they tell of a harmless one too.
	Notes []string
}

func (x *Exploration) addNote(note string) {
	if !slices.Contains(x.Notes, note) {
		x.Notes = append(x.Notes, note)
	}
}

// Explore tries the faults of a test that has passed without any.
func (e *Explorer) Explore(t *testing.T, passed Outcome, options Options) (result Exploration) {
	faults, leftOut := passed.trial.faults(e.Kills || e.Only != "")
	if e.Only != "" {
		faults, leftOut = slices.DeleteFunc(faults, func(f plannedFault) bool { return f.id() != e.Only }), 0
	}
	e.LeftOut += leftOut
	outcomes := make([]Outcome, len(faults))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(goruntime.GOMAXPROCS(0), len(faults)) {
		workers.Go(func() {
			t.Run("faults", func(t *testing.T) {
				for i := next.Add(1) - 1; i < int64(len(faults)); i = next.Add(1) - 1 {
					outcomes[i] = runOnce(t, passed.Test, options, newTrial(&faults[i], passed.trial))
					if outcomes[i].trial.finding == nil && e.Only == "" {
						outcomes[i].Output = ""
					}
				}
			})
		})
	}
	workers.Wait()
	for _, outcome := range outcomes {
		e.add(&result, passed, outcome)
	}
	return result
}

func (e *Explorer) add(result *Exploration, passed, outcome Outcome) {
	f, fault := outcome.trial.finding, outcome.trial.fault
	if outcome.trial.struck == nil && fault.kind == readStep && fault.occurrence > 1 {
		return // how often kstar repeats a read can depend on the order of its goroutines
	}
	if outcome.trial.struck == nil {
		result.addNote(fmt.Sprintf("no fault was tried at %s: that step did not come again in the next run", fault.place))
		return
	}
	e.Tried++
	switch {
	case outcome.unsound != nil && (f == nil || f.kind != crash && f.kind != doneTwice):
		result.addNote("a path that only a fault reaches could not be judged: " + outcome.unsound.Error())
		return
	case f == nil && e.Only != "":
		result.Notes = append(result.Notes, fmt.Sprintf("nothing is wrong if %s\n%s", fault, indent(outcome.Output, "| ")))
		return
	case f == nil:
		return
	}
	if i := slices.IndexFunc(e.Findings, func(o *Finding) bool { return o.kind == f.kind && o.cause == f.cause }); i >= 0 {
		e.Findings[i].Others++
		return
	}
	f.Test, f.output = outcome.Test, outcome.Output
	f.warnings = slices.DeleteFunc(outcome.Warnings, func(w string) bool { return slices.Contains(passed.Warnings, w) })
	e.Findings, result.Findings = append(e.Findings, f), append(result.Findings, f)
}

func (e *Explorer) String() string {
	summary := fmt.Sprintf("%s tried, %s", plural(e.Tried, "fault"), plural(len(e.Findings), "finding"))
	if e.LeftOut > 0 {
		summary += fmt.Sprintf(" (%d repeats of reads got no fault)", e.LeftOut)
	}
	return summary
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
