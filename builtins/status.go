package builtins

import (
	"context"
	"fmt"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podStatus(call *runtime.Call) (starlark.Value, error) {
	target, c, err := h.target(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the status of "+target.Name, func(ctx context.Context) (*core.Status, error) {
		return c.client.Status(ctx, target)
	}, c.statusValue)
}

func (h host) podList(call *runtime.Call) (starlark.Value, error) {
	selection, c, err := h.selection(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "a list of pods", func(ctx context.Context) ([]*core.Status, error) {
		return c.client.ListPods(ctx, selection)
	}, listOf(c.statusValue))
}

func podStatusOf(call *runtime.Call) (starlark.Value, error) {
	var pod starlark.IterableMapping
	if err := call.Unpack("obj", &pod); err != nil {
		return nil, err
	}
	encoded, err := data.EncodeJSON(pod, "")
	if err != nil {
		return nil, err
	}
	status, err := core.StatusOf(encoded)
	if err != nil {
		return nil, err
	}
	object := wholeObject(pod)
	if object == nil {
		object = newObject(nil, status.Object)
	}
	return statusValue(status, object, contextName(call, object.client)), nil
}

func statusValue(s *core.Status, pod *object, contextName string) *data.Record {
	var age starlark.Value = starlark.None
	var shortAge starlark.Value = starlark.None
	if !s.Created.IsZero() {
		elapsed := max(time.Since(s.Created).Truncate(time.Second), 0)
		age, shortAge = startime.Duration(elapsed), starlark.String(duration.HumanDuration(elapsed))
	}
	return &data.Record{
		TypeName: "status",
		Source:   pod,
		Fields: []data.Field{
			{Name: "name", Value: starlark.String(s.Object.Name)},
			{Name: "namespace", Value: starlark.String(s.Object.Namespace)},
			{Name: "uid", Value: starlark.String(s.Object.UID), Quiet: true},
			{Name: "status", Type: statusType, Value: starlark.String(s.Status)},
			{Name: "phase", Type: phaseType, Value: starlark.String(s.Phase), Quiet: true},
			{Name: "ready", Value: starlark.Bool(s.Ready)},
			{Name: "terminating", Value: starlark.Bool(s.Terminating), Quiet: true},
			{Name: "ready_count", Value: starlark.MakeInt(s.ReadyCount), Quiet: true},
			{Name: "container_count", Value: starlark.MakeInt(s.ContainerCount), Quiet: true},
			{Name: "restarts", Value: starlark.MakeInt(s.Restarts)},
			{Name: "age", Type: "time.duration | None", Value: age},
			{Name: "node", Type: "string | None", Value: data.Optional(s.Node), Quiet: true},
			{Name: "ip", Type: "string | None", Value: data.Optional(s.IP), Quiet: true},
			{Name: "labels", Type: "dict[string, string]", Quiet: true, Compute: func() starlark.Value {
				labels, _ := data.FromGo(s.Labels) // strings always convert
				return frozen(labels)
			}},
			{Name: "problem", Type: "string | None", Value: data.Optional(s.Problem)},
			{Name: "containers", Type: "list[container]", Quiet: true,
				Compute: func() starlark.Value { return frozen(listOf(containerValue)(s.Containers)) }},
			{Name: "object", Type: "core.v1.Pod", Value: pod, Quiet: true},
			contextField(contextName),
		},
		Columns: func() []data.Field {
			return []data.Field{
				{Name: "namespace", Value: starlark.String(s.Object.Namespace)},
				{Name: "name", Value: starlark.String(s.Object.Name)},
				{Name: "ready", Value: starlark.String(fmt.Sprintf("%d/%d", s.ReadyCount, s.ContainerCount))},
				{Name: "status", Value: starlark.String(s.Status)},
				{Name: "restarts", Value: starlark.MakeInt(s.Restarts)},
				{Name: "age", Value: shortAge},
				{Name: "problem", Value: data.Optional(s.Problem)},
			}
		},
	}
}

func containerValue(c core.Container) starlark.Value {
	return &data.Record{TypeName: "container", Fields: []data.Field{
		{Name: "name", Value: starlark.String(c.Name)},
		{Name: "kind", Type: `"app" | "init" | "sidecar" | "ephemeral"`, Value: starlark.String(c.Kind)},
		{Name: "image", Value: starlark.String(c.Image)},
		{Name: "ready", Value: starlark.Bool(c.Ready)},
		{Name: "state", Type: `"waiting" | "running" | "terminated"`, Value: starlark.String(c.State)},
		{Name: "reason", Type: reasonType, Value: data.Optional(c.Reason)},
		{Name: "exit_code", Type: "int | None", Value: codeValue(c.ExitCode)},
		{Name: "restarts", Value: starlark.MakeInt(c.Restarts)},
		{Name: "last_reason", Type: reasonType, Value: data.Optional(c.LastReason)},
		{Name: "last_exit_code", Type: "int | None", Value: codeValue(c.LastExitCode)},
	}}
}
