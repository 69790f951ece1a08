package testrun

import (
	"context"
	"fmt"
	"sync"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) invariantBuiltins() []runtime.Builtin {
	const verdict = " It fails by an assertion or any other error, or by returning something false other than `None`."
	add := func(name string, to *[]invariant) func(*runtime.Call) (starlark.Value, error) {
		return func(call *runtime.Call) (starlark.Value, error) {
			var fn starlark.Callable
			if err := call.Unpack("fn", &fn); err != nil {
				return nil, err
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			*to = append(*to, invariant{"sim." + name, fn, call.Caller()})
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
				"left nothing broken." + verdict,
		},
	}
}

// An invariant is a function of the test's that must hold.
type invariant struct {
	builtin string
	fn      starlark.Callable
	call    func(starlark.Callable) error
}

func (i invariant) check() error {
	return i.call(starlark.NewBuiltin(i.builtin, func(
		thread *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, _ []starlark.Tuple,
	) (starlark.Value, error) {
		verdict, err := starlark.Call(thread, i.fn, nil, nil)
		if err == nil && verdict != starlark.None && !verdict.Truth() {
			err = failedAssertion(fmt.Sprintf("the function of %s returned %s", i.builtin, verdict))
		}
		return starlark.None, err
	}))
}

func (s *stage) checkAll(invariants *[]invariant) error {
	s.mu.Lock()
	all := *invariants
	s.mu.Unlock()
	for _, i := range all {
		if err := i.check(); err != nil && s.ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// checkAlways ends the test if an invariant does not hold. Unless forced, it does nothing if no object has changed.
func (s *stage) checkAlways(forced bool) {
	s.checking <- struct{}{}
	defer func() { <-s.checking }()
	version, _ := s.cluster.Changes()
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
	s.checkedVersion, _ = s.cluster.Changes()
	watching.Go(func() {
		for {
			_, changed := s.cluster.Changes()
			s.checkAlways(false)
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
		s.checkAlways(false)
	}
}
