package sim

import (
	"cmp"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

const defaultProbePeriodSeconds = 10

// probeReadiness makes a container ready once its readiness probe has passed. If the simulator lacks the container's
// program, nothing could make the probe pass, so the container is ready at once. The caller does not hold the lock.
func (c *Cluster) probeReadiness(box *sandbox, spec container, r *containerRun, argv []string) {
	if r.machine.Has(r.entrypoint(spec, argv)[0]) && !c.awaitProbe(r.machine, spec.ReadinessProbe) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.editContainer(box, spec.Name, func(current container) {
		if !r.ended && !r.readinessIsSet {
			current.status().Ready = true
			summarize(current.pod)
		}
	})
}

// awaitProbe reports whether a probe has passed before its container ended. A probe that the simulator cannot run
// passes after one period, so that a container which crashes on starting is never ready.
func (c *Cluster) awaitProbe(machine *shell.Machine, probe *corev1.Probe) bool {
	delay := startDelay + time.Duration(probe.InitialDelaySeconds)*time.Second
	period := time.Duration(cmp.Or(max(probe.PeriodSeconds, 0), defaultProbePeriodSeconds)) * time.Second
	for ; c.pause(delay) && !machine.Stopped(); delay = period {
		if probe.Exec == nil || len(probe.Exec.Command) == 0 || !machine.Has(probe.Exec.Command[0]) {
			return c.pause(period)
		}
		code, err := machine.Exec(shell.Command{Argv: probe.Exec.Command, Stdout: io.Discard, Stderr: io.Discard})
		switch {
		case code == exitNotFound:
			return c.pause(period)
		case err == nil && code == 0:
			return true
		}
	}
	return false
}
