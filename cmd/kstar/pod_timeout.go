package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
)

func addPodTimeout(flags *pflag.FlagSet, timeout *durationValue) {
	*timeout = durationValue(time.Minute)
	flags.Var(timeout, "pod-running-timeout",
		"how long to wait for a workload to have a pod, and if given also for that to run")
}

// whenPodRuns calls attempt again while its target has no pod yet, for as long as --pod-running-timeout allows.
func (in *invocation) whenPodRuns(ctx context.Context, timeout time.Duration, attempt func() error) error {
	awaitsRunning := in.flags.Changed("pod-running-timeout") // and not only for a workload to have a pod
	began, announced := time.Now(), false
	for {
		err := attempt()
		worthWaiting := errors.Is(err, core.ErrNoPods) || awaitsRunning && errors.Is(err, core.ErrNotRunning)
		if !worthWaiting || time.Since(began) >= timeout {
			return err
		}
		if !announced {
			announced = true
			in.log.Info(fmt.Sprintf("%v; waiting for up to %s", err, timeout))
		}
		if clock.Sleep(ctx, time.Second/2) != nil {
			return fault.Interrupted(ctx, "before anything was started: %v", err)
		}
	}
}
