package testrun

import (
	"cmp"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) changeBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		s.schedulable("patch", "target: string, patch: dict, *, namespace: string = None",
			"Merges a dict into any part of an object, its status too, as `kubectl patch` does; `None` "+
				"removes a field. `target` is a pod's name, or such as `cm/settings`.", s.patch),
		s.schedulable("delete", "target: string, *, grace: duration = None, namespace: string = None",
			"Begins the deletion of an object. `grace` takes the place of a pod's own grace period.", s.delete),
		s.schedulable("set_ready", "pod: string, ready: bool, *, namespace: string = None",
			"Gives the verdict of a running pod's readiness probes, which holds until its containers restart.", s.setReady),
		s.schedulable("crash",
			"pod: string, exit_code=137, *, reason: string = None, container: string = None, namespace: string = None",
			"Kills a container, with a `reason` such as `OOMKilled`. Its restart policy applies: it is back "+
				"after a second, and after another crash it backs off as a kubelet would.", s.crash),
		s.schedulable("usage", `pod: string, *, cpu="1m", memory="1Mi", container: string = None, namespace: string = None`,
			"Says what `pod.top` is to give for a running container. Any other uses those defaults.", s.setUsage),
	}
}

func targetOf(call *runtime.Call, param string) (sim.Target, error) {
	target := sim.Target{Namespace: namespaceOf(call)}
	err := call.Unpack(param, &target.Name, "namespace", &target.Namespace)
	return target, err
}

func (s *stage) patch(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var patch *starlark.Dict
	target, err := targetOf(call, "target")
	if err := cmp.Or(err, call.Unpack("patch", &patch)); err != nil {
		return nil, err
	}
	encoded, err := data.EncodeJSON(patch, "")
	return func() error { return cluster.Patch(target, encoded) }, err
}

func (s *stage) delete(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	grace := nonNegative(-1)
	target, err := targetOf(call, "target")
	return func() error {
		if grace < 0 {
			return cluster.Delete(target, nil)
		}
		return cluster.Delete(target, (*time.Duration)(&grace))
	}, cmp.Or(err, call.Unpack("grace", &grace))
}

func (s *stage) setReady(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var ready bool
	target, err := targetOf(call, "pod")
	return func() error { return cluster.SetReady(target, ready) }, cmp.Or(err, call.Unpack("ready", &ready))
}

func (s *stage) crash(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var crash sim.Crash
	target, err := targetOf(call, "pod")
	return func() error { return cluster.Crash(target, crash) },
		cmp.Or(err, call.Unpack("exit_code", &crash.ExitCode, "reason", &crash.Reason, "container", &crash.Container))
}

func (s *stage) setUsage(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	var container, cpu, memory string
	target, err := targetOf(call, "pod")
	return func() error { return cluster.SetUsage(target, container, cpu, memory) },
		cmp.Or(err, call.Unpack("cpu", &cpu, "memory", &memory, "container", &container))
}
