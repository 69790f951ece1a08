package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/sim/shell"
	"github.com/kstar-run/kstar/internal/sim/standin"
)

const exitStartError = 128

// A containerRun is one life of a container. The cluster's lock guards what changes in it.
type containerRun struct {
	machine       *shell.Machine
	spools        standin.Spools
	log, previous *containerLog
	began         time.Time
	backOff       time.Duration       // before the next run
	crash         *Crash              // what is to be reported in place of the kill
	usage         corev1.ResourceList // nil for the default
	ended, due    bool                // due is whether the next run may start
	// readinessIsSet is whether a test has said if it is ready, which goes before its probe.
	readinessIsSet bool
}

// startContainer starts a run and edits the container's status. An idle one does nothing.
// The caller holds the lock.
func (c *Cluster) startContainer(box *sandbox, spec container, idle bool) {
	status := spec.status()
	if !idle && c.failsToPull(box, spec) {
		return
	}
	options, argv, err := c.configure(box, spec)
	hasNoProgram := spec.list != ephemeralList && c.originOf(box.key) >= ready
	if err != nil && !idle && !hasNoProgram {
		status.State = waiting("CreateContainerConfigError", err.Error())
		c.retryLater(box)
		return
	}
	var program shell.Func
	switch {
	case idle:
	case hasNoProgram && spec.runsForGood():
		idle = true
	case hasNoProgram:
		program = func(context.Context, shell.Invocation) int { return 0 }
	case !standin.IsOwn(argv):
		program = c.replayOf(replayQuery{pod: box.key, argv: argv, debug: true, envIsNotKnown: true}, func() {})
	}
	c.starting++
	options.Resting = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.starting--
		c.notify()
	})
	r := &containerRun{machine: shell.NewMachine(options), log: newContainerLog(), began: time.Now()}
	if previous := box.runs[spec.Name]; previous != nil {
		r.previous, r.backOff = previous.log, min(max(2*previous.backOff, firstBackOff), maxBackOff)
		status.RestartCount++
		if status.State.Terminated != nil {
			status.LastTerminationState = status.State
		}
	}
	box.runs[spec.Name] = r
	serves := spec.list == appList || spec.isSidecar()
	isProbed := serves && spec.ReadinessProbe != nil && !box.loaded && !idle && program == nil
	status.Ready, status.Started = serves && !isProbed, new(true)
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(r.began)}}

	record := &commandRecord{}
	if spec.list == ephemeralList && !idle {
		record = c.record(box.key, spec.Name, argv, nil, true)
	}
	spec.pod = spec.pod.DeepCopy()
	// On a test's clock, this makes containers that start together run in the same order each time.
	stagger := time.Duration(c.starting) * time.Microsecond
	if isProbed {
		c.spawn(func() {
			time.Sleep(stagger)
			c.probeReadiness(box, spec, r, argv)
		})
	}
	c.spawn(func() {
		defer options.Resting()
		time.Sleep(stagger)
		if spec.Stdin { // it may wait for input for good
			options.Resting()
		}
		ended := r.execute(spec, argv, idle, program)
		r.log.close()
		record.finish(int(ended.ExitCode))
		c.mu.Lock()
		if r.crash != nil {
			//nolint:gosec // at most 255
			ended.ExitCode, ended.Reason = int32(r.crash.ExitCode), cmp.Or(r.crash.Reason, reasonFor(r.crash.ExitCode))
		}
		c.containerEnded(box, spec.Name, r, ended)
		c.mu.Unlock()
		r.machine.Wait()
	})
}

// execute runs the container's first process, which is program unless that is nil.
func (r *containerRun) execute(
	spec container, argv []string, idle bool, program shell.Func,
) *corev1.ContainerStateTerminated {
	var code int
	var err error
	argv = r.entrypoint(spec, argv)
	switch {
	case idle, program == nil && !r.machine.Has(argv[0]) && (spec.runsForGood() || spec.Stdin && len(spec.Command) == 0):
		code = r.machine.Idle(argv)
	default:
		command := shell.Command{Argv: argv, Stdout: r.log, Stderr: r.log, Func: program}
		if spec.Stdin && program == nil { // which stays open, with no one attached
			reader, writer := io.Pipe()
			defer writer.Close()
			command.Stdin = reader
		}
		code, err = r.machine.RunMain(command)
	}
	ended := &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(r.began), FinishedAt: metav1.Now()}
	ended.ExitCode, ended.Reason = int32(code), reasonFor(code) //nolint:gosec // at most 255
	if err != nil {
		ended.ExitCode, ended.Reason = exitStartError, "StartError"
		ended.Message = fmt.Sprintf("unable to start container process: %v", err)
	}
	return ended
}

// entrypoint returns what the container runs. The simulator knows no image, so it takes an image's
// entrypoint to be the program of the image's name, unless the arguments name one that it has.
func (r *containerRun) entrypoint(spec container, argv []string) []string {
	name, _, _ := strings.Cut(path.Base(spec.Image), "@")
	name, _, _ = strings.Cut(name, ":")
	if len(spec.Command) > 0 || len(argv) > 0 && !r.machine.Has(name) && r.machine.Has(argv[0]) {
		return argv
	}
	return slices.Concat([]string{name}, argv)
}

func reasonFor(code int) string {
	if code == 0 {
		return "Completed"
	}
	return "Error"
}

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
