package builtins

import (
	"cmp"
	"context"
	"errors"
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) k8sEvents(call *runtime.Call) (starlark.Value, error) {
	if !call.Given("kind") && !call.Given("name") && !call.Given("pods") {
		var fields filterArg
		c, err := h.cluster(call, &location{}, "fields", &fields)
		if err != nil {
			return nil, err
		}
		return fetch(c, "the events of a namespace", func(ctx context.Context) ([]core.Report, error) {
			return c.client.ListReports(ctx, core.Selection{Namespace: c.namespace, Fields: string(fields)})
		}, listOf(func(r core.Report) starlark.Value { return c.reportValue(r, true) }))
	}
	if call.Given("fields") {
		return nil, errors.New("want an object or fields, and not both")
	}
	var ofPods bool
	ref, c, err := h.ref(call)
	if err := cmp.Or(err, call.Unpack("pods", &ofPods)); err != nil {
		return nil, err
	}
	what, read := "the events of "+ref.Name, c.client.Reports
	if ofPods {
		what, read = "the events of the pods of "+ref.Name, c.client.PodReports
	}
	return fetch(c, what, func(ctx context.Context) ([]core.Report, error) {
		return read(ctx, ref)
	}, listOf(func(r core.Report) starlark.Value { return c.reportValue(r, ofPods) }))
}

// reportValue shows what an event is about only among those of several objects.
func (c cluster) reportValue(r core.Report, amongOthers bool) starlark.Value {
	about := strings.ToLower(r.About.Kind) + "/" + r.About.Name
	return &data.Record{TypeName: "report", Fields: []data.Field{
		{Name: "time", Value: startime.Time(r.Time)},
		{
			Name: "namespace", Value: starlark.String(r.Object.Namespace),
			Quiet: !amongOthers || c.namespace != core.AllNamespaces, Unlisted: !amongOthers,
		},
		{Name: "about", Value: starlark.String(about), Quiet: !amongOthers, Unlisted: !amongOthers},
		{Name: "type", Type: `"Normal" | "Warning"`, Value: starlark.String(r.Type)},
		{Name: "reason", Value: starlark.String(r.Reason)},
		{Name: "count", Value: starlark.MakeInt(r.Count)},
		{Name: "message", Value: starlark.String(r.Message)},
		{
			Name: "redacted", Type: "string", Quiet: true, Unlisted: true,
			Compute: func() starlark.Value { return starlark.String(status.Redact(r.Message)) },
		},
		{Name: "object", Type: "core.v1.Event", Value: c.objectValue(r.Object), Quiet: true},
	}}
}
