package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxListed is how many steps or calls a message names. kstar locks shows them all.
const maxListed = 20

// A Found is a record as another run finds it in its Lease.
type Found struct {
	*Record
	// IsHeld is false if its run has ended, and has left it there.
	IsHeld bool
	// Written is when that run last wrote to the Lease, by the API server's clock.
	Written time.Time
}

// Describe returns a few indented lines, each after a newline, that say whose record it is and how far that run has
// got.
func (f Found) Describe() string {
	state := "it has ended at "
	if f.IsHeld {
		state = "it was last heard of at "
	}
	text := fmt.Sprintf("\n  %s, run by %s since %s\n  %s%s, %s",
		f.Script, f.Holder, stamp(f.Since), state, stamp(f.Written), f.Progress())
	if due := f.Due(); len(due) > 0 {
		text += "\n  deferred, and not finished: " + listCalls(due)
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Progress says at which step the run is, and how its main has ended.
func (r *Record) Progress() string {
	var begun, broken []string
	at := "before any step"
	for _, step := range r.Steps {
		switch name := fmt.Sprintf("%q", step.Name); {
		case step.Reason == unfinished:
			begun = append(begun, name)
		case step.Reason == failed:
			broken = append(broken, name)
		case step.State != Open:
			at = "after the step " + name
		}
	}
	if unsettled := slices.Concat(begun, broken); len(unsettled) > 0 {
		at = "in the step " + list(unsettled, " and the step ")
	}
	switch r.Ended {
	case "":
		return at
	case Succeeded:
		return at + "; main has succeeded"
	}
	return at + "; main has failed (" + r.Ended + ")"
}

// Explanation says why a step is unknown, or returns "".
func (s *Step) Explanation() string {
	return map[Reason]string{
		unfinished:  "has begun, and is not known to have finished",
		failed:      "has failed after a change that may have happened",
		undone:      "was done, but deferred calls may since have undone it",
		fileMissing: fmt.Sprintf("was done, but the file %q that it wrote is not here", missingFile(s)),
		tooOld:      fmt.Sprintf("was done, but the run has since been silent for over %.0f hours", maxSilence.Hours()),
	}[s.Reason]
}

func (d *Deferred) String() string {
	if len(d.Steps) > 0 {
		return fmt.Sprintf("%s at %s in the step %q", d.Function, d.Site, d.Steps[0])
	}
	return d.Function + " at " + d.Site
}

func namesOf(calls []*Deferred) (names []string) {
	for _, call := range calls {
		names = append(names, call.String())
	}
	return names
}

func listCalls(calls []*Deferred) string { return list(namesOf(calls), ", ") }

func list(items []string, separator string) string {
	if more := len(items) - maxListed; more > 0 {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("%d more", more))
	}
	return cmp.Or(strings.Join(items, separator), "none")
}

// choices says what the next run can do with the record.
func (r *Record) choices() string {
	switch {
	case len(r.Due()) == 0:
		return "--resume goes on with that run, and --restart starts anew"
	case r.Ended == "":
		return "--resume goes on with that run, and --roll-back makes its deferred calls"
	}
	return "--roll-back makes the rest of that run's deferred calls"
}
