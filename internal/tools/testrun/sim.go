package testrun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

// tick is how long a change takes, so that it has had its effects when the test goes on, and so
// that two which are put off by the same time keep their order.
const tick = 100 * time.Microsecond

func (s *stage) module() runtime.Module {
	return runtime.Module{
		Name: "sim",
		Doc: "Only under [`kstar test`](testing-runbooks.md). Sets up the test's cluster, which starts empty, and " +
			"acts on it behind kstar's back. Paths start at the test's file, and `namespace` defaults to " +
			"`default`. With `after`, a call returns at once and acts that much later, while the test or its " +
			"runbook waits. A call that cannot be carried out fails the test. Under `k8s.within` the calls act on " +
			"[a cluster of that context's own](testing-runbooks.md#several-clusters).",
		Builtins: slices.Concat(s.runBuiltins(), s.setupBuiltins(), s.commandBuiltins(),
			s.urlBuiltins(), s.changeBuiltins(), s.faultBuiltins(), s.invariantBuiltins()),
		Types: []runtime.Type{
			{Name: "run", Sample: runValue(ending{result: runtime.Result{Value: starlark.None}})},
			{Name: "run_error", Sample: failureValue(errors.ErrUnsupported)},
			{Name: "sim_command", Sample: commandValue(sim.Command{})},
			{Name: "request", Sample: requestValue(answeredRequest{})},
		},
	}
}

// An action unpacks a call, and returns what is to be done without the interpreter.
type action func(call *runtime.Call) (act func() error, err error)

// immediate declares a builtin that acts at once.
func immediate(name, params, doc string, plan action) runtime.Builtin {
	return runtime.Builtin{Name: name, Params: params, Returns: "None", Doc: doc,
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			act, err := plan(call)
			if err == nil {
				err = runtime.Block(call, "", func(context.Context) error {
					defer time.Sleep(tick)
					return act()
				})
			}
			if err != nil {
				return nil, testMistake(err)
			}
			return nil, nil
		}}
}

// schedulable declares a builtin that also takes after=.
func (s *stage) schedulable(name, params, doc string, plan action) runtime.Builtin {
	return immediate(name, params+", after: duration = None", doc, func(call *runtime.Call) (func() error, error) {
		var delay nonNegative
		act, err := plan(call)
		err = errors.Join(err, call.Unpack("after", &delay))
		if err != nil || delay == 0 {
			return act, err
		}
		return func() error {
			s.pending.Go(func() { s.actAfter(time.Duration(delay), name, act) })
			return nil
		}, nil
	})
}

func (s *stage) actAfter(delay time.Duration, name string, act func() error) {
	select {
	case <-s.ctx.Done():
		if s.trial.fault == nil {
			s.warn(fmt.Sprintf("sim.%s did nothing: the test ended before %s had passed", name, delay))
		}
	case <-time.After(delay):
		if err := act(); err != nil {
			s.trial.isOver.Store(true) // the fault has upset the test's own plans
			s.abort(testMistake(fmt.Errorf("sim.%s, after %s: %w", name, delay, err)))
		}
	}
}

// A callback is a function of the test's that the simulator or the runner calls.
type callback struct {
	builtin string // to which it was given
	fn      starlark.Callable
	enter   func(starlark.Callable) error // from [runtime.Call.Caller]
}

// call gives use what the function has returned. An error of either has the place of the builtin's call.
func (c callback) call(args starlark.Tuple, use func(starlark.Value) error) error {
	return c.enter(starlark.NewBuiltin(c.builtin, func(
		thread *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, _ []starlark.Tuple,
	) (starlark.Value, error) {
		result, err := starlark.Call(thread, c.fn, args, nil)
		if err != nil {
			return nil, err
		}
		return starlark.None, use(result)
	}))
}

// A nonNegative is a duration of zero or more.
type nonNegative time.Duration

func (d *nonNegative) Unpack(v starlark.Value) error {
	if err := (*data.Duration)(d).Unpack(v); err != nil || *d >= 0 {
		return err
	}
	return fmt.Errorf("got %s, want zero or more", v)
}

// A count is one or more.
type count int

func (c *count) Unpack(v starlark.Value) error {
	if err := starlark.UnpackArg(v, (*int)(c)); err != nil || *c > 0 {
		return err
	}
	return fmt.Errorf("got %s, want 1 or more", v)
}

// A podName may have pod/ before it.
type podName string

func (p *podName) Unpack(v starlark.Value) error {
	err := starlark.UnpackArg(v, (*string)(p))
	if kind, name, qualified := strings.Cut(string(*p), "/"); qualified && kinds.Pods.IsSpelt(kind) {
		*p = podName(name)
	} else if qualified {
		return fmt.Errorf("got %s, want the name of one pod", v)
	}
	return err
}
