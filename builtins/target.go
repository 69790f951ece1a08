package builtins

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// wholeObject returns the Kubernetes object that v is or stands for, or nil.
func wholeObject(v starlark.Value) *object {
	if record, ok := v.(*data.Record); ok {
		v, _ = record.Source.(starlark.Value)
	}
	if o, ok := v.(*object); ok && o.source != nil {
		return o
	}
	return nil
}

// A targetArg is a pod or workload, by name or as kstar returned it.
type targetArg struct {
	core.Target
	origin  origin
	session *session // if it is one
}

func (t *targetArg) Unpack(v starlark.Value) error {
	if name, ok := v.(starlark.String); ok {
		t.Name = string(name)
		return nil
	}
	if s, ok := v.(*session); ok {
		t.Target, t.origin, t.session = s.Target(), origin{s.client, s.Target().Namespace}, s
		return nil
	}
	o := wholeObject(v)
	if o == nil {
		return fmt.Errorf("got %s, want a name, or a pod that kstar returned", v.Type())
	}
	kind := schema.FromAPIVersionAndKind(o.source.APIVersion, o.source.Kind).GroupKind().String()
	t.Name, t.origin = strings.ToLower(kind)+"/"+o.source.Name, o.origin()
	if kind == "Pod" {
		t.Name, t.UID = o.source.Name, o.source.UID
	}
	return nil
}

// unpackerOf lets a host's builtins unpack a [core.Target]. One that is given by name has no namespace.
func unpackerOf(pointer any) starlark.Unpacker {
	if target, isTarget := pointer.(*core.Target); isTarget {
		return hostTargetArg{target}
	}
	return nil
}

type hostTargetArg struct{ to *core.Target }

func (a hostTargetArg) Unpack(v starlark.Value) error {
	var given targetArg
	err := given.Unpack(v)
	*a.to = core.Target{Namespace: given.origin.namespace, Name: given.Name, UID: given.UID}
	return err
}

// target unpacks a call's target and where it is.
func (h host) target(call *runtime.Call) (core.Target, cluster, error) {
	var target targetArg
	if err := call.Unpack("target", &target); err != nil {
		return core.Target{}, cluster{}, err
	}
	cluster, err := h.cluster(call, target.origin)
	target.Namespace = cluster.namespace
	return target.Target, cluster, err
}

// targetContainer also unpacks the container in which a command is to run. A session is its own.
func (h host) targetContainer(call *runtime.Call, container *string) (core.Target, cluster, error) {
	var target targetArg
	switch err := call.Unpack("target", &target, "container", container); {
	case err != nil:
		return core.Target{}, cluster{}, err
	case target.session == nil:
	case target.session.closed:
		return core.Target{}, cluster{}, fault.New(fault.Failed, "%s has been closed", target.session)
	case *container != "" && *container != target.session.Container():
		return core.Target{}, cluster{}, fault.New(fault.Invalid,
			"container=%q contradicts the first argument, which is %s", *container, target.session)
	default:
		*container = target.session.Container()
	}
	return h.runningTarget(call)
}

// runningTarget is target for a call that reaches into the pod. A session that was opened by name means
// whichever pod has that name, as it does for its own commands.
func (h host) runningTarget(call *runtime.Call) (core.Target, cluster, error) {
	var target targetArg
	if err := call.Unpack("target", &target); err != nil {
		return core.Target{}, cluster{}, err
	}
	pod, c, err := h.target(call)
	if target.session != nil && target.session.byName {
		pod.UID = ""
	}
	return pod, c, err
}
