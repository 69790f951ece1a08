package testrun

import (
	"context"
	"sync"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) invariantBuiltins() []runtime.Builtin {
	const verdict = " It fails by an assertion or any other error, or by returning something false other than `None`."
	add := func(name string, to *[]callback) func(*runtime.Call) (starlark.Value, error) {
		return func(call *runtime.Call) (starlark.Value, error) {
			var fn starlark.Callable
			if err := call.Unpack("fn", &fn); err != nil {
				return nil, err
			}
			s.locked(func() { *to = append(*to, callback{builtin: "sim." + name, fn: fn, enter: call.Caller()}) })
			return nil, nil
		}
	}
	return []runtime.Builtin{
		{
			Name: "always", Returns: "None", Params: "fn: function[truth]", Fn: add("always", &s.always),
			Doc: "Has `fn` called after each change and each command while a runbook runs, with or without " +
				"[`--faults`](testing-runbooks.md#trying-every-fault)." + verdict,
		},
		{
			Name: "after_failure", Returns: "None", Params: "fn: function[truth]", Fn: add("after_failure", &s.afterFailure),
			Doc: "Has `fn` called whenever a runbook has failed, once its deferred calls have run, to check that it has " +
				"left nothing broken. One that is killed, or that leaves the deferred calls of an earlier run in its " +
				"[lock](locks.md), has not had its chance, and is not checked." + verdict,
		},
	}
}

// checkAll returns the error of the first invariant that does not hold.
func (s *stage) checkAll(invariants *[]callback) error {
	var all []callback
	s.locked(func() { all = *invariants })
	for _, invariant := range all {
		err := invariant.call(nil, func(verdict starlark.Value) error {
			if verdict != starlark.None && !verdict.Truth() {
				return failed("the function of %s returned %s", invariant.builtin, verdict)
			}
			return nil
		})
		if err != nil && s.ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// checkAfterFailure returns the error of the first of those invariants that does not hold.
func (s *stage) checkAfterFailure() error {
	err := s.checkAll(&s.afterFailure)
	if err != nil {
		s.trial.leftBroken(err)
	}
	return err
}

// checkAlways ends the test if an invariant does not hold. Unless forced, it does nothing if no object has changed.
func (s *stage) checkAlways(forced bool) {
	s.checking <- struct{}{}
	defer func() { <-s.checking }()
	version := s.clusters.version()
	if version == s.checkedVersion && !forced {
		return
	}
	s.checkedVersion = version
	if err := s.checkAll(&s.always); err != nil {
		s.trial.leftBroken(err)
		s.abort(err)
	}
}

// watchInvariants checks them after the changes that no request of the runbook's makes, until stop is called.
func (s *stage) watchInvariants() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var watching sync.WaitGroup
	s.checking <- struct{}{} // another runbook may be running
	s.checkedVersion = s.clusters.version()
	<-s.checking
	_, all := s.clusters.all()
	for _, cluster := range all {
		watching.Go(func() {
			for {
				_, changed := cluster.Changes()
				s.checkAlways(false)
				select {
				case <-changed:
				case <-ctx.Done():
					return
				}
			}
		})
	}
	return func() {
		cancel()
		watching.Wait()
		s.checkAlways(false)
	}
}
