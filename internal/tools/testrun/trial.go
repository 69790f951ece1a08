package testrun

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// A trial is one run of a test, with one fault or none, and what its runbooks did in it.
type trial struct {
	fault    *plannedFault // nil for none
	baseline *trial        // the run with no fault, if this has one

	deferredStruck atomic.Bool // the fault has hit a deferred call
	isOver         atomic.Bool // nothing that follows is a finding

	mu          sync.Mutex
	steps       []*step
	occurrences map[stepKey]int
	runs        []*runbookRun
	struck      *runbookRun // in which the fault has struck
	hidden      map[numberedCommand]bool
	finding     *Finding
}

func newTrial(fault *plannedFault, baseline *trial) *trial {
	return &trial{
		fault: fault, baseline: baseline, occurrences: map[stepKey]int{}, hidden: map[numberedCommand]bool{},
	}
}

// A runbookRun is what one call of sim.run has done. It is safe for concurrent use until that has returned.
type runbookRun struct {
	number    int
	recovery  runtime.Recovery
	succeeded bool
	wasKilled bool // by the trial's fault, so that it has taken two attempts
	end       ending

	mu      sync.Mutex
	effects map[sideEffect]int
	// repeatable are the commands that may run again with no harm: those that are read-only or deferred.
	repeatable  map[commandInPod]int
	lock        effect.Target // it has a name once lock has been called, and a UID once that has succeeded
	lockContext string        // the key of its cluster
	caught      []caughtError
	resyncs     int
	mistake     error           // the first in a deferred call
	logged      map[string]bool // by kstar itself
}

// A sideEffect is something that must not happen more often than it was meant to. A deferred call may well do what
// the runbook itself would have, so its effects are counted apart.
type sideEffect struct {
	what, namespace string
	deferred        bool
	place           string // only for words whose numbers are left out
}

// numbers differ from one attempt to the next in a name or a command that has the time or a count in it.
var numbers = regexp.MustCompile(`\d+(\.\d+)?`)

type commandInPod struct{ cluster, namespace, pod, text string }

// A numberedCommand is one of those that the cluster with some key has run.
type numberedCommand struct {
	cluster string
	index   int
}

// A caughtError is one that a runbook has gone on after.
type caughtError struct{ place, kind string }

func (t *trial) newRun(recovery runtime.Recovery) *runbookRun {
	t.mu.Lock()
	defer t.mu.Unlock()
	run := &runbookRun{
		number: len(t.runs), recovery: recovery, effects: map[sideEffect]int{}, repeatable: map[commandInPod]int{},
		logged: map[string]bool{},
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
		t.struck, strikes = t.runs[s.run], t.fault.faultKind
		t.deferredStruck.Store(s.site.Deferred)
	}
	return s, strikes
}

// baselineOf returns the run as it went without the fault, if the fault has struck it, and otherwise nil.
func (t *trial) baselineOf(run *runbookRun) *runbookRun {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.struck != run || run == nil || run.number >= len(t.baseline.runs) {
		return nil
	}
	return t.baseline.runs[run.number]
}

// faults returns those that can strike the trial's runs. Most strike only a run that has succeeded. A kill also strikes
// one that has failed, since a second attempt must clean up as well as a first. It needs a lock, or withoutLock.
func (t *trial) faults(withoutLock bool) (_ []plannedFault, leftOut int) {
	kindsAt := func(s step) (kinds []faultKind) {
		r := t.runs[s.run]
		if r.succeeded {
			kinds = s.faultKinds()
		}
		if (s.hasLock || withoutLock && !r.callsLock()) && r.recovery == "" && !r.end.wasKilled {
			kinds = append(kinds, s.killKinds()...)
		}
		return kinds
	}
	var steps []step
	for _, s := range t.steps {
		s.hasLock = t.runs[s.run].lock.UID != ""
		if len(kindsAt(*s)) > 0 {
			steps = append(steps, *s)
		}
	}
	return faultsAt(steps, kindsAt)
}

// finish ends a trial whose fault has been judged.
func (t *trial) finish() error {
	t.isOver.Store(true)
	return errTrialOver
}

func (r *runbookRun) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// follow returns the context for the run, which adds to the test's own hooks.
func (r *runbookRun) follow(ctx context.Context, notices *slog.Logger) context.Context {
	hooks := run.From(ctx).Hooks
	hooks.Caught = func(site run.CallSite, err error) {
		caught := caughtError{place: fmt.Sprintf("%s:%d", site.File, site.Line), kind: fault.KindOf(err)}
		r.update(func() { r.caught = append(r.caught, caught) })
	}
	hooks.Resynced = func() { r.update(func() { r.resyncs++ }) }
	hooks.DeferredMistake = func(err error) { r.update(func() { r.mistake = cmp.Or(r.mistake, err) }) }
	hooks.RetryLogger = notices
	return run.WithHooks(ctx, hooks)
}

// noteCommand counts a command that has started. A file that is copied twice is no worse for it.
func (r *runbookRun) noteCommand(ctx context.Context, cluster string, call *command.Call, text string) {
	action := call.Action
	if !call.MayHaveRun || action.Joined || action.Command == nil {
		return
	}
	r.update(func() {
		if action.ReadOnly || run.From(ctx).Site.Deferred {
			in := call.Container
			r.repeatable[commandInPod{cluster: cluster, namespace: in.Namespace, pod: in.Pod, text: text}]++
		}
		if action.ReadOnly {
			return
		}
		r.count(ctx, call.Container.Namespace, run.From(ctx).Secrets.HideInCommand(text),
			inContext("the command %q", cluster)+" ran", inContext("a command like %q", cluster)+" ran")
	})
}

func (r *runbookRun) callsLock() bool { return r.lock.Name != "" }

func (r *runbookRun) noteLock(e *effect.Effect, cluster string) {
	r.update(func() {
		if r.lock.UID == "" {
			r.lock, r.lockContext = e.Target, cluster
		}
	})
}

// count notes an effect by its words, and for the line that has caused it also by those words without their numbers.
// The formats describe each. The caller holds the lock.
func (r *runbookRun) count(ctx context.Context, namespace, words, exactFormat, similarFormat string) {
	site := run.From(ctx).Site
	r.effects[sideEffect{what: fmt.Sprintf(exactFormat, words), namespace: namespace, deferred: site.Deferred}]++
	if pattern := numbers.ReplaceAllString(words, "N"); pattern != words {
		r.effects[sideEffect{
			what: fmt.Sprintf(similarFormat, pattern), namespace: namespace, deferred: site.Deferred,
			place: fmt.Sprint(site.File, site.Line),
		}]++
	}
}

func (r *runbookRun) noteWrite(ctx context.Context, cluster string, request api.Request, code int) {
	if request.Method != http.MethodPost || request.Subresource != "" || code >= http.StatusMultipleChoices ||
		effect.Of(ctx).OnLock {
		return
	}
	name := randomPart.ReplaceAllString(nameOf(request), "")
	kind := strings.ToLower(request.Resource.Kind)
	r.update(func() {
		r.count(ctx, request.Namespace, name, inContext(kind+" %s", cluster)+" was created",
			inContext("a "+kind+" named like %s", cluster)+" was created")
	})
}

// newlyCaught returns the first error that the run has caught and that it does not catch without the fault, or nil.
func (r *runbookRun) newlyCaught(baseline *runbookRun) *caughtError {
	expected := map[caughtError]int{}
	for _, caught := range baseline.caught {
		expected[caught]++
	}
	for _, caught := range r.caught {
		expected[caught]--
		if expected[caught] < 0 {
			return &caught
		}
	}
	return nil
}

// hasNoticed reports whether the fault has reached the script. If kstar has recovered by itself, the run can
// differ only in its timing, which is no bug of the runbook's.
func (r *runbookRun) hasNoticed(baseline *runbookRun) bool {
	return r.wasKilled || r.newlyCaught(baseline) != nil || r.resyncs > baseline.resyncs
}

// doneTwice describes what the run has done more often than without the fault, or returns "". Each attempt at a run
// makes its deferred calls, so after a kill those do not count.
func (r *runbookRun) doneTwice(baseline *runbookRun) (what, counts string) {
	exactFirst := func(a, b sideEffect) int { return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.what, b.what)) }
	for _, d := range slices.SortedFunc(maps.Keys(r.effects), exactFirst) {
		if meant := baseline.effects[d]; meant > 0 && r.effects[d] > meant && (!r.wasKilled || !d.deferred) {
			return d.what, fmt.Sprintf("%d times, and %d without the fault", r.effects[d], meant)
		}
	}
	return "", ""
}

// hideRepeats keeps the repeatable commands that the fault has had repeated out of sim.commands. The tries that
// came first are the ones to go, but after a kill those of the second attempt, which would stand out of order.
// all are the commands of the test, and earlier those from before the run.
func (t *trial) hideRepeats(run, baseline *runbookRun, all, earlier commandsByCluster) {
	t.mu.Lock()
	defer t.mu.Unlock()
	surplus := maps.Clone(run.repeatable)
	for cluster, commands := range all {
		order := slices.All(commands)
		if run.wasKilled {
			order = slices.Backward(commands)
		}
		for i, command := range order {
			key := commandInPod{cluster: cluster, namespace: command.Namespace, pod: command.Pod, text: command.Text()}
			if i >= len(earlier[cluster]) && surplus[key] > max(baseline.repeatable[key], 1) {
				surplus[key]--
				t.hidden[numberedCommand{cluster: cluster, index: i}] = true
			}
		}
	}
}

func (t *trial) hides(command numberedCommand) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hidden[command]
}
