package testrun

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// A step is one request or command of a runbook, at which a fault can strike.
type step struct {
	stepKey
	occurrence int // among the test's steps with that key, from 1
	site       run.CallSite
	what       string // for people, such as "the patch of node a"
	kind       stepKind
	run        int           // which of the test's calls of sim.run has made it
	duration   time.Duration // of a command
	wasRefused bool          // by the server, if it is a write
	endsRun    bool          // it releases the run's lock
	hasLock    bool          // its run has taken one
}

// A stepKey holds nothing that the order of threads, or chance, could change.
type stepKey struct{ place, verb, target string }

type stepKind int

const (
	readStep stepKind = iota
	writeStep
	commandStep
)

// randomPart matches what differs from run to run in the name of a pod for debugging.
var randomPart = regexp.MustCompile(`-debug-\w{5}$`)

// A faultKind is one way in which a step can go wrong. Its text ends a fault's id.
type faultKind string

const (
	refused    faultKind = "refused"
	answerLost faultKind = "lost"
	cutMidway  faultKind = "cut"
	outage     faultKind = "outage"
	terminated faultKind = "sigterm"

	// After one of these the run is resumed, or without a lock run again, unless it ends in thenRolledBack.
	killed         faultKind = "kill"
	killedMidway   faultKind = "kill-midway"
	thenRolledBack faultKind = "-roll-back"
)

func (k faultKind) kills() bool { return strings.HasPrefix(string(k), string(killed)) }

// recovery returns what is done about a run with a lock that it has killed.
func (k faultKind) recovery() runtime.Recovery {
	if strings.HasSuffix(string(k), string(thenRolledBack)) {
		return runtime.RollBack
	}
	return runtime.Resume
}

// outageLength outlasts the attempts of retry with its defaults, and no default timeout.
const outageLength = 30 * time.Second

// faultKinds returns those that can strike the step. A read whose answer is lost is one that was refused.
func (s step) faultKinds() []faultKind {
	switch s.kind {
	case commandStep:
		return []faultKind{refused, answerLost, cutMidway, outage, terminated}
	case writeStep:
		return []faultKind{refused, answerLost, outage, terminated}
	}
	return []faultKind{refused, outage, terminated}
}

// killKinds returns the ways to be killed at the step. To die in the middle of a request that is no command is to die
// just before it or just after. A repeat that has changed nothing, as in a wait, would only show the same again.
func (s step) killKinds() (kinds []faultKind) {
	if s.endsRun || s.occurrence > 1 && (s.kind == readStep || s.wasRefused) {
		return nil
	}
	kinds = append(kinds, killed)
	if s.kind == commandStep {
		kinds = append(kinds, killedMidway)
	}
	if s.hasLock {
		for _, kind := range kinds {
			kinds = append(kinds, kind+thenRolledBack)
		}
	}
	return kinds
}

// A plannedFault is one kind of fault at one step.
type plannedFault struct {
	step
	faultKind
}

func (f plannedFault) id() string {
	return fmt.Sprintf("%s/%s/%s/%d/%s", f.place, f.verb, f.target, f.occurrence, f.faultKind)
}

func (f plannedFault) String() string {
	if f.kills() {
		when, then := "just after", "run again"
		if strings.HasPrefix(string(f.faultKind), string(killedMidway)) {
			when = "in the middle of"
		}
		if f.hasLock {
			then = map[runtime.Recovery]string{runtime.Resume: "resumed", runtime.RollBack: "rolled back"}[f.recovery()]
		}
		return fmt.Sprintf("the runbook is killed %s %s, and is then %s", when, f.what, then)
	}
	return fmt.Sprintf(map[faultKind]string{
		refused:    "%s is refused, as the API server is unavailable",
		answerLost: "%s is carried out, but its answer is lost",
		cutMidway:  "the connection of %s is cut midway",
		outage:     "the API server is down for " + outageLength.String() + " from %s on, and the watches expire",
		terminated: "SIGTERM comes just after %s",
	}[f.faultKind], f.what)
}

// maxRepeats is how many occurrences of one read get faults. A long wait renews its watch every 25 s.
const maxRepeats = 40

// faultsAt returns all that can strike some steps, and the number of steps that were left out. Those are the
// repeats of a read beyond maxRepeats, of which the rest are spread evenly.
func faultsAt(steps []step, kindsAt func(step) []faultKind) (faults []plannedFault, leftOut int) {
	totals := map[stepKey]int{}
	for _, s := range steps {
		totals[s.stepKey] = s.occurrence
	}
	for _, s := range steps {
		share := func(occurrence int) int { return (occurrence - 1) * (maxRepeats - 1) / (totals[s.stepKey] - 1) }
		if s.kind == readStep && totals[s.stepKey] > maxRepeats && s.occurrence > 1 &&
			share(s.occurrence) == share(s.occurrence-1) {
			leftOut++
			continue
		}
		for _, kind := range kindsAt(s) {
			faults = append(faults, plannedFault{step: s, faultKind: kind})
		}
	}
	return faults, leftOut
}
