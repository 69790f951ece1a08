package main

import (
	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/runtime"
)

// recoveryFlags say what a script's lock is to do with the record of an earlier run.
type recoveryFlags struct {
	resume, rollBack, restart bool
	redo, skip, accept        []string
}

func (f *recoveryFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&f.resume, "resume", false, "go on with the run that has left its record in the script's lock")
	flags.BoolVar(&f.rollBack, "roll-back", false, "make only the deferred calls that such a run has not finished")
	flags.BoolVar(&f.restart, "restart", false, "drop such a record, and start anew")
	flags.StringArrayVar(&f.redo, "redo", nil, "with --resume, run this `step` again; may be repeated")
	flags.StringArrayVar(&f.skip, "skip", nil, "with --resume, take this `step` as done; may be repeated")
	flags.StringArrayVar(&f.accept, "accept", nil,
		"do not insist that the record's call at that `file:line` is deferred again as it was; may be repeated")
}

// check leaves the steps to the runtime.
func (f *recoveryFlags) check() error {
	if f.resume && f.rollBack || f.restart && (f.resume || f.rollBack) {
		return usageError("only one of --resume, --roll-back and --restart can be used")
	}
	return nil
}

func (f *recoveryFlags) chosen() runtime.Recovery {
	switch {
	case f.resume:
		return runtime.Resume
	case f.rollBack:
		return runtime.RollBack
	case f.restart:
		return runtime.Restart
	}
	return ""
}
