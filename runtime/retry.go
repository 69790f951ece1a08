package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
)

func retryBuiltin() Builtin {
	return Builtin{
		Name: "retry", Returns: "T", Params: `fn: function[T], *, attempts=5, delay: duration = "1s", ` +
			`on: list[string] = ["unavailable"]`, Fn: withFunction("write retry(lambda: f(a, b))", retry),
		Doc: "Calls `fn` until it raises no error of the kinds in `on`, and returns its result, or raises the " +
			"last attempt's error. The delay doubles each time, up to a minute. All of `fn` runs again, so let it " +
			"hold only what may be repeated: after `lost`, a command may have run.",
	}
}

func retry(call *Call, fn starlark.Callable) (starlark.Value, error) {
	var (
		attempts int
		delay    time.Duration
		on       *starlark.List
	)
	if err := call.Unpack("attempts", &attempts, "delay", &delay, "on", &on); err != nil {
		return nil, err
	}
	if attempts < 1 || delay < 0 {
		return nil, errors.New("want 1 or more attempts, and a delay that is not negative")
	}
	var kinds []string
	for kind := range on.Elements() {
		if err := fault.CheckKind(data.Str(kind)); err != nil {
			return nil, fmt.Errorf("on: %w", err)
		}
		kinds = append(kinds, data.Str(kind))
	}

	t, pause := call.run.current, delay
	for attempt := 1; ; attempt++ {
		value, failure := t.call(fn, nil, nil)
		switch {
		case failure == nil:
			return value, nil
		case attempt == attempts || t.ctx.Err() != nil || !slices.Contains(kinds, failure.Kind()):
			return nil, failure
		}
		t.noteCaught(failure)
		cmp.Or(run.From(t.ctx).Hooks.RetryLogger, call.run.logger).WarnContext(t.ctx,
			fmt.Sprintf("attempt %d of %d failed, and the next is in %s: %v", attempt, attempts, pause, failure))
		if _, err := sleep(call, pause); err != nil {
			return nil, err
		}
		pause = max(pause, min(2*pause, time.Minute))
	}
}
