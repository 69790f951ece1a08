package builtins

import (
	"context"
	"errors"
	"time"
	"weak"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

// opaque has the methods of a value that stands for something outside the script.
type opaque struct{}

func (opaque) Freeze()              {}
func (opaque) Truth() starlark.Bool { return true }
func (opaque) Hash() (uint32, error) {
	return 0, errors.New("unhashable type: it stands for something in a cluster")
}

// holdUntilDropped calls release, which must end lifetime, at the end of the run. It also does so once
// the script has dropped value, so that a long run that breaks out of many loops does not keep a
// connection for each. It polls, as the collector's goroutine may not touch the channels of a test's bubble.
func holdUntilDropped[T any](lifetime context.Context, call *runtime.Call, value *T, release func()) {
	call.Cleanup(release)
	go func(held weak.Pointer[T]) {
		for held.Value() != nil {
			select {
			case <-lifetime.Done():
				return
			case <-time.After(5 * time.Second):
			}
		}
		release()
	}(weak.Make(value))
}
