package testrun

import (
	"errors"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) faultBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		s.schedulable("cut_exec", `pod: string = None, *, command: string = None, at: duration = "1s", times=1`,
			"Closes the connection of the next exec, or of the next one in `pod` whose text has `command` in "+
				"it. The cut comes `at` that long into the command, or just before its exit code if that is "+
				"sooner. The command goes on, and kstar says `lost`. For a resumable command, a Process or the "+
				"download of a file it connects again, and each connection counts as one of the `times`. A transfer "+
				"is an exec whose text is its path.", s.cutExec),
		s.schedulable("kill", `command: string = None, *, pod: string = None, at: duration = "1s"`,
			"Stops the runbook dead, as SIGKILL does: no deferred call runs, its `.exit_code` is 137, and its `.error` "+
				"`None`. With a `command` or a `pod`, that happens in the next such exec, when `sim.cut_exec` would cut it. "+
				"With neither it happens at once, so give `after`. `sim.resume` and `sim.roll_back` take it from there.",
			s.planKill),
		s.schedulable("expire_watches", "*",
			"Ends every open watch with 410 Gone. kstar lists again, and reports what it missed with `.resynced`.",
			func(call *runtime.Call) (func() error, error) {
				cluster := s.clusters.toSetUp(call)
				return func() error { cluster.ExpireWatches(); return nil }, nil
			}),
		s.schedulable("fail_pull", "image: string, *, duration: duration = None",
			"Has the pulls of an image fail, for good or for a `duration`: a container that is to start with it gets "+
				"`ErrImagePull`, and after 10 s `ImagePullBackOff`. An image with no tag means all of its tags.",
			func(call *runtime.Call) (func() error, error) {
				var failure sim.PullFailure
				cluster := s.clusters.toSetUp(call)
				return func() error { return cluster.FailPull(failure) },
					call.Unpack("image", &failure.Image, "duration", (*nonNegative)(&failure.Duration))
			}),
		s.schedulable("refuse", `resource: string = None, *, verb: string = None, name: string = None, kind="forbidden", `+
			`times: int = None, duration: duration = None`,
			"Makes the API server turn down the requests that match, for good, or so many `times`, or for a "+
				"`duration`. `resource` and `verb` are as in [RBAC](rbac.md): `pods`, `pods/exec`, `list`. `kind` "+
				"is `forbidden`, `unavailable`, `not_found`, `conflict` or `invalid`. kstar rides out what it "+
				"would on a cluster, so a short refusal may raise no error.", s.refuse),
	}
}

func (s *stage) cutExec(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var cut sim.Cut
	return func() error { cluster.CutExec(cut); return nil },
		call.Unpack("pod", (*podName)(&cut.Pod), "command", &cut.Command, "at", (*nonNegative)(&cut.After),
			"times", (*count)(&cut.Times))
}

func (s *stage) planKill(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var cut sim.Cut
	return func() error {
		if cut.Command != "" || cut.Pod != "" {
			cluster.CutExecAndCall(cut, func() { s.killRunbooks() })
		} else if s.killRunbooks() == 0 {
			return errors.New("no runbook is running")
		}
		return nil
	}, call.Unpack("command", &cut.Command, "pod", (*podName)(&cut.Pod), "at", (*nonNegative)(&cut.After))
}

func (s *stage) refuse(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var r sim.Refusal
	return func() error { return cluster.Refuse(r) }, call.Unpack(
		"resource", &r.Resource, "verb", &r.Verb, "name", &r.Name, "kind", &r.Kind, "times", (*count)(&r.Times),
		"duration", (*nonNegative)(&r.Duration))
}
