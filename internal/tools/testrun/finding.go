package testrun

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// The kinds of finding.
const (
	falseSuccess = "false success"
	doneTwice    = "done twice"
	leftBroken   = "left broken"
	crash        = "crash"
	hang         = "hang"
)

// A Finding is a bug of a runbook that a fault has brought out.
type Finding struct {
	Test
	kind  string
	cause string // findings of one kind with one cause are one bug
	what  string // what has happened
	fault plannedFault
	// Others is how many more faults have led to it.
	Others int

	warnings []string // those that the test does not get without the fault
	output   string
}

// errTrialOver ends a test whose fault has been judged.
var errTrialOver = errors.New("the rest of the test is skipped")

func (t *trial) find(kind, cause, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finding == nil && t.struck != nil && !t.isOver.Load() {
		t.finding = &Finding{kind: kind, cause: cause, what: fmt.Sprintf(format, args...), fault: *t.fault}
	}
}

// placeOf returns the file and the line with which the message of a script's error begins.
func placeOf(err error) string {
	place, _, _ := strings.Cut(err.Error(), ": ")
	return place
}

// leftBroken notes an invariant that has failed. No runbook can clean up if that is what fails.
func (t *trial) leftBroken(err error) {
	if t.deferredStruck.Load() {
		t.isOver.Store(true)
	}
	t.find(leftBroken, placeOf(err), "%v", err)
}

// judgeRun looks for what is wrong however the run has ended. mistake is its error, if that is one.
func (t *trial) judgeRun(run, baseline *runbookRun, mistake error) {
	mistake = cmp.Or(mistake, run.mistake)
	if mistake != nil {
		t.find(crash, placeOf(mistake), "%v", mistake)
	}
	if what, counts := run.doneTwice(baseline); what != "" && run.hasNoticed(baseline) {
		t.find(doneTwice, t.fault.site.File+what, "%s %s", what, counts)
	}
}

// judgeTest takes the error with which the test has ended.
func (t *trial) judgeTest(err error) {
	baseline := t.baselineOf(t.struck)
	switch {
	case err == nil || baseline == nil || !t.struck.hasNoticed(baseline):
		return
	case t.struck.wasKilled && t.struck.succeeded:
		t.find(falseSuccess, placeOf(err), "the second attempt exits with 0, and the test then fails: %v", err)
		return
	case t.struck.wasKilled:
		t.leftBroken(fmt.Errorf("%w; the second attempt has failed as the runbook does with no fault", err))
		return
	case !t.struck.succeeded:
		return
	}
	cause, why := t.fault.place, "a watch has missed changes"
	if caught := t.struck.newlyCaught(baseline); caught != nil {
		cause, why = caught.place, "the error is caught at "+caught.place
	}
	t.find(falseSuccess, cause, "%s, the runbook exits with 0, and the test then fails: %v", why, err)
}

// Heading returns the kind of the finding, and the line of the step that the fault has struck.
func (f *Finding) Heading() string {
	return fmt.Sprintf("%s at %s:%d", f.kind, f.fault.site.File, f.fault.site.Line)
}

// Details returns the rest, for people to read.
func (f *Finding) Details() string {
	others := ""
	if f.Others > 0 {
		others = fmt.Sprintf(" (and %d more with this cause)", f.Others)
	}
	var details strings.Builder
	fmt.Fprintf(&details, "fault:  %s%s\nresult: %s\n", f.fault, others,
		strings.ReplaceAll(termtext.Indented(f.what), "\n", "\n      "))
	for _, warning := range f.warnings {
		fmt.Fprintf(&details, "note:   %s\n", warning)
	}
	fmt.Fprintf(&details, "replay: kstar test %s --run '^%s$' --fault %s\n",
		shellWord(f.File), f.Name, shellWord(f.fault.id()))
	return details.String()
}

// Report returns the finding as kstar test prints it.
func (f *Finding) Report(withOutput bool) string {
	report := "FOUND " + f.Heading() + "\n" + indent(f.Details(), "      ")
	if withOutput {
		report += indent(f.output, "      | ")
	}
	return report
}

func shellWord(text string) string {
	if quoted, err := syntax.Quote(text, syntax.LangPOSIX); err == nil {
		return quoted
	}
	return text
}
