package testrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/sim"
)

// A trial is one run of a test, with one fault or none, and what its runbooks did in it.
type trial struct {
	fault    *plannedFault // nil for none
	baseline *trial        // the run with no fault, if this has one

	mu             sync.Mutex
	steps          []*step
	occurrences    map[stepKey]int
	runs           []*runbookRun
	struck         *runbookRun // in which the fault has struck
	deferredStruck bool        // it has hit a deferred call
	hidden         map[int]bool
	finding        *Finding
	isOver         bool
}

func newTrial(fault *plannedFault, baseline *trial) *trial {
	return &trial{fault: fault, baseline: baseline, occurrences: map[stepKey]int{}, hidden: map[int]bool{}}
}

// A runbookRun is what one call of sim.run has done. It is safe for concurrent use until that has returned.
type runbookRun struct {
	number    int
	succeeded bool

	mu       sync.Mutex
	effects  map[effect]int
	readOnly map[commandInPod]int
	caught   []caughtError
	resyncs  int
	mistake  error           // the first in a deferred call
	logged   map[string]bool // by kstar itself
}

// An effect is something that must not happen more often than it was meant to. A deferred call may well do what
// the runbook itself would have, so its effects are counted apart.
type effect struct {
	what, namespace string
	deferred        bool
	place           string // only for words whose numbers are left out
}

// numbers differ from one attempt to the next in a name or a command that has the time or a count in it.
var numbers = regexp.MustCompile(`\d+(\.\d+)?`)

type commandInPod struct{ namespace, pod, text string }

type caughtError struct {
	place, kind, message string
}

func (t *trial) newRun() *runbookRun {
	t.mu.Lock()
	defer t.mu.Unlock()
	run := &runbookRun{
		number: len(t.runs), effects: map[effect]int{}, readOnly: map[commandInPod]int{}, logged: map[string]bool{},
	}
	t.runs = append(t.runs, run)
	return run
}

func (t *trial) note(s *step) (_ *step, strikes faultKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.occurrences[s.stepKey]++
	s.occurrence = t.occurrences[s.stepKey]
	if t.fault == nil {
		t.steps = append(t.steps, s)
	} else if t.fault.stepKey == s.stepKey && t.fault.occurrence == s.occurrence {
		t.struck, t.deferredStruck, strikes = t.runs[s.run], s.site.Deferred, t.fault.faultKind
	}
	return s, strikes
}

func (t *trial) took(s *step, duration time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.duration = duration
}

func (t *trial) noteDeferredStruck() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deferredStruck = true
}

// without returns the run as it went without the fault, if the fault has struck it, and otherwise nil.
func (t *trial) without(run *runbookRun) *runbookRun {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.struck != run || run == nil || run.number >= len(t.baseline.runs) {
		return nil
	}
	return t.baseline.runs[run.number]
}

// explorable returns the steps of the runs that have succeeded.
func (t *trial) explorable() (steps []step) {
	for _, s := range t.steps {
		if t.runs[s.run].succeeded {
			steps = append(steps, *s)
		}
	}
	return steps
}

func (r *runbookRun) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *runbookRun) hooks() run.Hooks {
	return run.Hooks{
		Caught: func(site run.CallSite, err error) {
			caught := caughtError{fmt.Sprintf("%s:%d", site.File, site.Line), fault.KindOf(err), err.Error()}
			r.update(func() { r.caught = append(r.caught, caught) })
		},
		Resynced: func() { r.update(func() { r.resyncs++ }) },
		DeferredMistake: func(err error) {
			r.update(func() {
				if r.mistake == nil {
					r.mistake = err
				}
			})
		},
	}
}

// noteCommand counts a command that has started. A file that is copied twice is no worse for it.
func (r *runbookRun) noteCommand(ctx context.Context, call *command.Call, text string) {
	action := call.Action
	if !call.MayHaveRun || action.Joined || action.Command == nil {
		return
	}
	r.update(func() {
		if action.ReadOnly {
			r.readOnly[commandInPod{call.Container.Namespace, call.Container.Pod, text}]++
			return
		}
		r.count(ctx, call.Container.Namespace, run.From(ctx).Secrets.HideInCommand(text),
			"the command %q ran", "a command like %q ran")
	})
}

// count notes an effect by its words, and for the line that has caused it also by those words without their numbers.
// The formats describe each. The caller holds the lock.
func (r *runbookRun) count(ctx context.Context, namespace, words, exactFormat, similarFormat string) {
	site := run.From(ctx).Site
	r.effects[effect{what: fmt.Sprintf(exactFormat, words), namespace: namespace, deferred: site.Deferred}]++
	if pattern := numbers.ReplaceAllString(words, "N"); pattern != words {
		r.effects[effect{
			what: fmt.Sprintf(similarFormat, pattern), namespace: namespace, deferred: site.Deferred,
			place: fmt.Sprint(site.File, site.Line),
		}]++
	}
}

func (r *runbookRun) noteWrite(ctx context.Context, request api.Request, code int) {
	if request.Method != http.MethodPost || request.Subresource != "" || code >= http.StatusMultipleChoices {
		return
	}
	name := randomPart.ReplaceAllString(nameOf(request), "")
	kind := strings.ToLower(request.Resource.Kind)
	r.update(func() {
		r.count(ctx, request.Namespace, name, kind+" %s was created", "a "+kind+" named like %s was created")
	})
}

// newlyCaught returns the first error that the run has caught and that it does not catch without the fault, or nil.
func (r *runbookRun) newlyCaught(without *runbookRun) *caughtError {
	expected := map[[2]string]int{}
	for _, caught := range without.caught {
		expected[[2]string{caught.place, caught.kind}]++
	}
	for _, caught := range r.caught {
		key := [2]string{caught.place, caught.kind}
		if expected[key]--; expected[key] < 0 {
			return &caught
		}
	}
	return nil
}

// hasNoticed reports whether the fault has reached the script. If kstar has ridden it out, the run can differ
// only in its timing, which is no bug of the runbook's.
func (r *runbookRun) hasNoticed(without *runbookRun) bool {
	return r.newlyCaught(without) != nil || r.resyncs > without.resyncs
}

// doneTwice describes what the run has done more often than without the fault, or returns "".
func (r *runbookRun) doneTwice(without *runbookRun) (what, counts string) {
	exactFirst := func(a, b effect) int { return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.what, b.what)) }
	for _, d := range slices.SortedFunc(maps.Keys(r.effects), exactFirst) {
		if meant := without.effects[d]; meant > 0 && r.effects[d] > meant {
			return d.what, fmt.Sprintf("%d times, and %d without the fault", r.effects[d], meant)
		}
	}
	return "", ""
}

// hideRepeats keeps the read-only commands that the fault has had repeated out of sim.commands. The attempts that
// came first are the ones to go. commands are all of the test's, and first is the first of the run.
func (t *trial) hideRepeats(run, without *runbookRun, commands []sim.Command, first int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	surplus := maps.Clone(run.readOnly)
	for i := first; i < len(commands); i++ {
		key := commandInPod{commands[i].Namespace, commands[i].Pod, commands[i].Text()}
		if surplus[key] > max(without.readOnly[key], 1) {
			surplus[key]--
			t.hidden[i] = true
		}
	}
}

func (t *trial) hides(command int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hidden[command]
}
