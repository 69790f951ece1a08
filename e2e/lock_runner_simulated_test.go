//go:build !e2e

package e2e

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

var defaultLockRuns = testkit.Seeds(4, 40)

func startRun(t *testing.T, c *testkit.Cluster, config *rest.Config, flags runFlags) *runner {
	r, network := &runner{ended: make(chan int, 1)}, testkit.NewNetwork(t, config)
	output := r.output(flags.onLine)
	logger := slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelDebug}))
	client, err := core.New(network.Config, core.Options{Namespace: c.Namespace, Logger: logger})
	testkit.Must(t, err)
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	program, err := rt.Compile(runtime.File(flags.script))
	testkit.Must(t, err)

	ctx, stop := context.WithCancelCause(t.Context())
	var once sync.Once
	end := func(status int) { once.Do(func() { r.ended <- status }) }
	r.signal = func(signal syscall.Signal) {
		if signal != syscall.SIGKILL {
			stop(errors.New("stopped by SIGTERM"))
			return
		}
		network.SetDown(true) // so that it reaches nothing while it unwinds
		stop(run.ErrKilled)
		end(-1)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		defer client.Close()
		result, err := rt.Run(ctx, program, runtime.RunOptions{
			Args: map[string]any{"name": flags.name}, Stdout: output, Logger: logger,
			Recovery: flags.recovery, Redo: flags.redo, Skip: flags.skip,
		})
		if err != nil {
			_, _ = io.WriteString(output, fault.Report(err))
		}
		end(result.ExitCode)
	})
	return r
}
