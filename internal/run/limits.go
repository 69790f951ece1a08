package run

import (
	"errors"
	"time"
)

// CommandLineGrace is how long deferred calls may take after a signal or the deadline, unless --grace says otherwise.
// A runbook has the same under kstar test.
const CommandLineGrace = 10 * time.Minute

// ErrGraceOver is in the cause of a context that has ended because the deferred calls have had their time.
var ErrGraceOver = errors.New("deferred calls had their grace")

// ErrKilled is the cause with which kstar test stops a run dead, as SIGKILL would. No deferred call runs.
var ErrKilled = errors.New("the run was killed")

// ErrOutOfSteps marks the error of a script that has taken more steps than it may.
var ErrOutOfSteps = errors.New("the script is out of steps")
