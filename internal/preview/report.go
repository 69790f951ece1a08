package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/run"
)

// An Outcome says how far a preview has come.
type Outcome string

// The outcomes.
const (
	Complete Outcome = "complete"
	Stopped  Outcome = "stopped"
	Failed   Outcome = "failed"
)

// A Report is the result of a preview. docs/previews.md describes its JSON.
type Report struct {
	Entries []Entry `json:"entries"`
	Changes int     `json:"changes"`
	Outcome Outcome `json:"outcome"`
	// StaleReads are the lines that have read after a change, and so have not seen what a real run would.
	StaleReads []run.CallSite `json:"staleReads"`
	Summary    []string       `json:"summary"`
	ExitCode   int            `json:"exitCode"`
}

// An Ending is how the script has ended.
type Ending struct {
	ExitCode       int
	WasInterrupted bool
}

// End returns the report, once the run is over.
func (p *Preview) End(ending Ending) Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isOver = true
	r := Report{
		Entries: []Entry{}, Outcome: Complete, StaleReads: append([]run.CallSite{}, p.staleReads...),
		ExitCode: ending.ExitCode,
	}
	show := p.newShower()
	for _, entry := range p.entries {
		r.Entries = append(r.Entries, entry.with(show))
		if entry.Changes {
			r.Changes++
		}
	}

	count := map[int]string{0: "no changes", 1: "1 change"}[r.Changes]
	if count == "" {
		count = fmt.Sprintf("%d changes", r.Changes)
	}
	switch {
	case p.stop != nil:
		r.Outcome, r.ExitCode = Stopped, StatusStopped
		r.say("%s so far: the preview stops at %s, which %s", count, placeOf(p.stop.site), show(p.stop.need))
	case ending.WasInterrupted:
		r.Outcome = Stopped
		r.say("%s so far: the preview was interrupted", count)
	case ending.ExitCode != 0 && len(p.staleReads) > 0 && !r.has(Refused):
		r.Outcome, r.ExitCode = Stopped, StatusStopped
		r.say("%s so far: the script has failed, perhaps only because they were not made", count)
	case ending.ExitCode != 0:
		r.Outcome = Failed
		r.say("%s, and the script fails with the status %d", count, ending.ExitCode)
	default:
		r.say("%s%s", count, r.conditions())
	}
	r.addDoubts()
	return r
}

func (r *Report) say(format string, args ...any) {
	r.Summary = append(r.Summary, fmt.Sprintf(format, args...))
}

func (r *Report) has(state State) bool {
	return slices.ContainsFunc(r.Entries, func(entry Entry) bool { return entry.State == state })
}

// conditions ends the count of changes with what has been taken for granted.
func (r *Report) conditions() string {
	var conditions []string
	isCommand := func(e Entry) bool { return e.State == NotRun && !strings.HasPrefix(e.Action, "fs.") }
	if slices.ContainsFunc(r.Entries, isCommand) {
		conditions = append(conditions, "each command succeeds")
	}
	if slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.State == Assumed && e.Action == "wait" }) {
		conditions = append(conditions, "each wait is met")
	}
	if len(conditions) == 0 {
		return ""
	}
	return ", if " + strings.Join(conditions, " and ")
}

func (r *Report) addDoubts() {
	if r.has(HeldBack) {
		r.ExitCode = max(r.ExitCode, 1)
		r.say("what is held back would have to wait today, and fails if that takes too long")
	}
	var doubted, places []string
	for _, entry := range r.Entries {
		if entry.Reason != "" && (entry.State == NotChecked || entry.State == Assumed || entry.State == NotRun) {
			doubted = append(doubted, strconv.Itoa(entry.Number))
		}
	}
	if len(doubted) > 0 {
		r.say("a real run may fail or differ, for the reason given, at: %s", someOf(doubted))
	}
	for _, site := range r.StaleReads {
		places = append(places, placeOf(site))
	}
	if len(places) > 0 {
		r.say("later reads came from the unchanged cluster or machine, so a real run may differ: %s", someOf(places))
	}
}

func someOf(names []string) string {
	const maxNamed = 5
	if len(names) > maxNamed {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func placeOf(site run.CallSite) string { return fmt.Sprintf("%s:%d", site.File, site.Line) }

// newShower returns what prepares a text for the report. It also hides the secrets that the run has learnt of later.
func (p *Preview) newShower() func(string) string {
	var pairs []string
	for value, placeholder := range p.placeholders {
		// The address of a dry run is that of the whole range, which a script may name as well.
		for digit := range strings.SplitSeq("0123456789", "") {
			pairs = append(pairs, value+digit, value+digit, value+"/"+digit, value+"/"+digit)
		}
		pairs = append(pairs, value, placeholder)
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return p.secrets.RedactData(replacer.Replace(text)) }
}

func (e Entry) with(show func(string) string) Entry {
	e.Command = slices.Clone(e.Command)
	texts := []*string{&e.Namespace, &e.Target, &e.Input, &e.Output, &e.Reason, &e.Detail, &e.Diff}
	for i := range e.Command {
		texts = append(texts, &e.Command[i])
	}
	for _, text := range texts {
		*text = show(*text)
	}
	return e
}
