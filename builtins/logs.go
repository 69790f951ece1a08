package builtins

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.follow.md
var followDoc string

const logParams = "container: string = None, since: duration | time.time = None, tail: int = None"

// A sinceArg is a duration, a time, or a time as text.
type sinceArg struct{ *core.LogRange }

func (s sinceArg) Unpack(v starlark.Value) (err error) {
	switch text, _ := starlark.AsString(v); {
	case v.Type() == "time.time":
		return starlark.UnpackArg(v, (*startime.Time)(&s.SinceTime))
	case strings.Count(text, "-") < 2:
		return (*timeoutArg)(&s.Since).Unpack(v)
	default:
		if s.SinceTime, err = time.Parse(time.RFC3339, text); err != nil {
			return fault.New(fault.Invalid, "%.40q is not a time", text).WithHint(`write it as "2030-01-31T15:04:05Z"`)
		}
		return nil
	}
}

func unpackLogRange(call *runtime.Call, container *string, into *core.LogRange) error {
	var tail starlark.Value
	err := call.Unpack("container", container, "since", sinceArg{into}, "tail", &tail)
	if err != nil || tail == nil {
		return err
	}
	into.Tail = new(int)
	return call.Unpack("tail", into.Tail)
}

func (h host) podLogs() runtime.Builtin {
	return runtime.Builtin{
		Name: "logs", Effect: runtime.Reads, Returns: "T", Refine: refineBySelector("string", "dict[string, string]"),
		Fn:    h.logs,
		Check: checkTargetOrSelector,
		Params: "target: target = None, *, " + logParams + ", previous=False, timestamps=False, max_output: int = None, " +
			clusterParams +
			", selector: selector = None, fields: string = None",
		Doc: "Returns a container's log as a string, whole up to the moment of the call. `since` is a duration or a time, " +
			"`tail` a number of lines, and `previous` means its run before the latest. A node serves only a log's " +
			"current file, by default 10 MiB at most. A log that it has removed is `not_found`.\n\n" +
			"With a selector in place of a target it returns a dict of logs by pod, or across namespaces by " +
			"`NAMESPACE/POD`. A pod whose container has had no such run is left out, with a warning.",
	}
}

var errTargetOrSelector = errors.New("want a target or a selector, and not both")

func checkTargetOrSelector(given map[string]starlark.Value) error {
	if _, hasTarget := given["target"]; !hasTarget && !selects(given) {
		return errTargetOrSelector
	}
	return nil
}

func (h host) logs(call *runtime.Call) (starlark.Value, error) {
	var named, selector, fields starlark.Value
	options := core.LogOptions{MaxOutput: core.DefaultMaxOutput}
	switch err := cmp.Or(unpackLogRange(call, &options.Container, &options.LogRange),
		call.Unpack("previous", &options.Previous, "timestamps", &options.Timestamps, "max_output", &options.MaxOutput,
			"target", &named, "selector", &selector, "fields", &fields)); {
	case err != nil:
		return nil, err
	case options.MaxOutput < 1:
		return nil, fmt.Errorf("max_output: got %d, want 1 or more", options.MaxOutput)
	case (named == nil) == (selector == nil && fields == nil):
		return nil, errTargetOrSelector
	case named == nil:
		return h.selectedLogs(call, options)
	}
	target, c, err := h.runningTarget(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the log of "+target.Name, func(ctx context.Context) (string, error) {
		return c.client.Logs(ctx, target, options)
	}, func(log string) starlark.Value { return starlark.String(log) })
}

func (h host) selectedLogs(call *runtime.Call, options core.LogOptions) (starlark.Value, error) {
	selection, c, err := h.selection(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the logs of "+cmp.Or(selection.Workload, selection.Labels, selection.Fields),
		func(ctx context.Context) ([]core.Log, error) {
			return c.client.ListLogs(ctx, selection, options)
		}, func(logs []core.Log) starlark.Value {
			byPod := starlark.NewDict(len(logs))
			for _, log := range logs {
				name := log.Pod
				if cmp.Or(selection.Namespace, settingsOf(call).Namespace, c.client.Namespace()) == core.AllNamespaces {
					name = log.Namespace + "/" + name
				}
				_ = byPod.SetKey(starlark.String(name), starlark.String(log.Text)) // a string is hashable
			}
			return byPod
		})
}

func (h host) podFollow() runtime.Builtin {
	return runtime.Builtin{
		Name: "follow", Effect: runtime.Reads, Returns: "logs", Doc: followDoc, Fn: h.follow,
		Params: "target: target = None, *, selector: selector = None, fields: string = None, " + logParams + ", " +
			clusterParams,
	}
}

func (h host) follow(call *runtime.Call) (starlark.Value, error) {
	var options core.FollowOptions
	var named, selector, fields starlark.Value
	var c cluster
	err := cmp.Or(unpackLogRange(call, &options.Container, &options.LogRange),
		call.Unpack("target", &named, "selector", &selector, "fields", &fields))
	switch {
	case err != nil:
	case (named == nil) == (selector == nil && fields == nil) || named == starlark.String(""):
		err = errTargetOrSelector
	case named != nil:
		options.Target, c, err = h.runningTarget(call)
	default:
		options.Selection, c, err = h.selection(call)
	}
	if err != nil {
		return nil, err
	}
	options.Timeout = c.timeout

	what := cmp.Or(options.Target.Name, options.Selection.Workload, options.Selection.Labels, options.Selection.Fields)
	source, lifetime, release, err := outliving(c, "the logs of "+what,
		func(lifetime context.Context) (*core.Following, error) {
			return c.client.Follow(lifetime, options)
		})
	if err != nil {
		return nil, err
	}
	logs := &followedLogs{release: release, gaps: source.Gaps}
	logs.lineStream = lineStream{call: call, what: what, mayIdle: true, next: receiver(source.Lines(), func() error {
		defer release()
		logs.timedOut.Store(source.TimedOut())
		return source.Err()
	}, logLineValue)}
	releaseWhenDropped(lifetime, logs, release)
	return logs, nil
}

func logLineValue(line core.LogLine) starlark.Value {
	return &data.Record{TypeName: "line", Fields: []data.Field{
		{Name: "time", Value: startime.Time(line.Time)},
		{Name: "namespace", Value: starlark.String(line.Namespace), Quiet: true},
		{Name: "pod", Value: starlark.String(line.Pod)},
		{Name: "container", Value: starlark.String(line.Container)},
		{Name: "text", Value: starlark.String(line.Text)},
	}}
}

func logGapValue(gap core.LogGap) starlark.Value {
	var after starlark.Value = starlark.None
	if !gap.After.IsZero() {
		after = startime.Time(gap.After)
	}
	return &data.Record{TypeName: "gap", Fields: []data.Field{
		{Name: "namespace", Value: starlark.String(gap.Namespace), Quiet: true},
		{Name: "pod", Value: starlark.String(gap.Pod)},
		{Name: "container", Value: starlark.String(gap.Container)},
		{Name: "after", Type: "time.time | None", Value: after},
	}}
}

// followedLogs are what pod.follow returns.
type followedLogs struct {
	lineStream
	release  func()
	gaps     func() []core.LogGap
	timedOut atomic.Bool
}

func (l *followedLogs) AttrNames() []string                      { return attrNamesOf(l) }
func (l *followedLogs) Attr(name string) (starlark.Value, error) { return attrOf(l, name) }

func (l *followedLogs) members() ([]data.Field, []runtime.Builtin) {
	timedOut := func() starlark.Value { return starlark.Bool(l.timedOut.Load()) }
	gaps := func() starlark.Value { return listOf(logGapValue)(l.gaps()) }
	closer := func(*runtime.Call) (starlark.Value, error) {
		l.release()
		return nil, nil
	}
	return []data.Field{
		{Name: "timed_out", Type: "bool", Compute: timedOut},
		{Name: "gaps", Type: "list[log_gap]", Compute: gaps},
	}, []runtime.Builtin{{Name: "close", Effect: runtime.Reads, Returns: "None", Fn: closer}}
}
