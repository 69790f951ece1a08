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
	if source := standInOf(v); source != nil {
		return source.object
	}
	if o, ok := v.(*object); ok && o.source != nil {
		return o
	}
	return nil
}

// A targetArg is a pod or workload, by name or as kstar returned it.
type targetArg struct {
	core.Target
	location location
}

func (t *targetArg) Unpack(v starlark.Value) error {
	if name, ok := v.(starlark.String); ok {
		t.Name = string(name)
		return nil
	}
	if source := standInOf(v); source != nil && source.session != nil {
		*t = *source.session
		return nil
	}
	if s, ok := v.(*session); ok {
		t.Target, t.location = s.Target(), location{client: s.client, namespace: s.Target().Namespace, session: s}
		return nil
	}
	o := wholeObject(v)
	if o == nil {
		return fmt.Errorf("got %s, want a name, or a pod that kstar returned", v.Type())
	}
	kind := schema.FromAPIVersionAndKind(o.source.APIVersion, o.source.Kind).GroupKind().String()
	t.Name, t.location = strings.ToLower(kind)+"/"+o.source.Name, o.location()
	if kind == "Pod" {
		t.Name, t.UID = o.source.Name, o.source.UID
	}
	return nil
}

// unpackerOf lets a host's builtins unpack a [core.Target]. One that is given by name has no namespace.
func unpackerOf(pointer any) starlark.Unpacker {
	if target, isTarget := pointer.(*core.Target); isTarget {
		return hostTargetArg{to: target}
	}
	return nil
}

type hostTargetArg struct{ to *core.Target }

func (a hostTargetArg) Unpack(v starlark.Value) error {
	var given targetArg
	err := given.Unpack(v)
	*a.to = core.Target{Namespace: given.location.namespace, Name: given.Name, UID: given.UID}
	return err
}

// target unpacks pairs, and then a call's target and where it is.
func (h host) target(call *runtime.Call, pairs ...any) (core.Target, cluster, error) {
	var target targetArg
	c, err := h.cluster(call, &target.location, append(pairs, "target", &target)...)
	target.Namespace = c.namespace
	return target.Target, c, err
}

// runningTarget is target for a call that reaches into the pod. A session that was opened by name means
// whichever pod has that name, as it does for its own commands.
func (h host) runningTarget(call *runtime.Call, pairs ...any) (core.Target, cluster, error) {
	target, c, err := h.target(call, pairs...)
	if c.session != nil && c.session.byName {
		target.UID = ""
	}
	return target, c, err
}

// targetContainer is runningTarget, and also unpacks the container in which a command is to run. A session has its own.
func (h host) targetContainer(call *runtime.Call, container *string, pairs ...any) (core.Target, cluster, error) {
	target, c, err := h.runningTarget(call, append(pairs, "container", container)...)
	switch {
	case err != nil || c.session == nil:
	case c.session.closed:
		err = fault.New(fault.Failed, "%s has been closed", c.session)
	case *container != "" && *container != c.session.Container():
		err = fault.New(fault.Invalid, "container=%q contradicts the first argument, which is %s", *container, c.session)
	default:
		*container = c.session.Container()
	}
	return target, c, err
}
