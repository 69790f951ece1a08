package builtins

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// lockModule has the one global that needs a cluster. Package runtime has step and remember.
func (h host) lockModule() runtime.Module {
	return runtime.Module{Hideable: true, Builtins: []runtime.Builtin{{
		Name: "lock", Effect: runtime.Changes, Returns: "None", Fn: h.lock, Check: checkLock,
		Params: "name: string, *, wait: duration = 0, namespace: string = None, context: string = None",
		Doc: "Takes the Lease of that name until the run has ended, deferred calls and all, and keeps the run's " +
			"[record](locks.md) there. Call it once, before the first change, `defer`, `step` or `remember`.\n\n" +
			"It is a `conflict` if a run that is alive still holds the lock after `wait`, or if an earlier run has left " +
			"its record. Under `--resume` it is `lost` while a step is unknown. To see that a holder has died takes 15 s.",
	}}}
}

func checkLock(given map[string]starlark.Value) error {
	if wait := given["wait"]; wait != nil {
		return new(waitArg).Unpack(wait)
	}
	return nil
}

type waitArg time.Duration

func (w *waitArg) Unpack(v starlark.Value) error {
	if err := (*data.Duration)(w).Unpack(v); err != nil || *w >= 0 {
		return err
	}
	return fault.New(fault.Invalid, "%s is less than zero", v)
}

func (h host) lock(call *runtime.Call) (starlark.Value, error) {
	var name, contextName string
	var options core.LockOptions
	if err := call.Unpack("name", &name, "wait", (*waitArg)(&options.Wait), "namespace", &options.Namespace,
		"context", &contextName); err != nil {
		return nil, err
	}
	client, err := h.choose(call, contextName)
	if err != nil {
		return nil, err
	}
	r := run.From(call.Context())
	isPlaced := options.Namespace != "" || contextName != "" || r.Within != run.Defaults{}
	if j := journal.Of(call.Context()); j != nil && isPlaced {
		h.forRun(call).noteDefaults(r.State, j, client)
	}
	return nil, runtime.Block(call, fmt.Sprintf("the lock %q", name), func(ctx context.Context) error {
		return client.TakeLock(ctx, name, options)
	})
}

// noteDefaults is for a lock that may be elsewhere than the run's work. A later attempt would then find the record even
// if it were sent to another namespace or cluster, so those count as arguments.
func (h host) noteDefaults(state *run.State, j *journal.Journal, ofLock *core.Client) {
	ofRun, err := h.client(h.contextOfRun(state))
	if err != nil { // each call of this script names its cluster
		return
	}
	j.NoteArgument("namespace", cmp.Or(state.Settings().Namespace, ofRun.Namespace()))
	contextName := state.Settings().Context
	if contextName == "" && h.Contexts != nil {
		_, contextName, _ = h.Contexts() // without a name, only the namespace is compared
	}
	if ofRun != ofLock {
		j.NoteArgument("context", contextName)
	}
}
