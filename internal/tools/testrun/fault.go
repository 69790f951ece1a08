package testrun

import (
	"fmt"
	"regexp"
	"time"

	"github.com/kstar-run/kstar/internal/run"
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
)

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

// A plannedFault is one kind of fault at one step.
type plannedFault struct {
	step
	faultKind
}

func (f plannedFault) id() string {
	return fmt.Sprintf("%s/%s/%s/%d/%s", f.place, f.verb, f.target, f.occurrence, f.faultKind)
}

func (f plannedFault) String() string {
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
func faultsAt(steps []step) (faults []plannedFault, leftOut int) {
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
		for _, kind := range s.faultKinds() {
			faults = append(faults, plannedFault{step: s, faultKind: kind})
		}
	}
	return faults, leftOut
}
