package builtins

import (
	"cmp"
	"context"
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

const logParams = "container: string = None, since: duration | time.time = None, tail: int = None"

// A sinceArg is a duration, a time, or a time as text.
type sinceArg struct{ *core.LogRange }

func (s sinceArg) Unpack(v starlark.Value) (err error) {
	if v.Type() == "time.time" {
		return starlark.UnpackArg(v, (*startime.Time)(&s.SinceTime))
	}
	text, _ := starlark.AsString(v)
	if strings.Count(text, "-") < 2 {
		return (*timeoutArg)(&s.Since).Unpack(v)
	}
	s.SinceTime, err = time.Parse(time.RFC3339, text)
	if err != nil {
		return fault.New(fault.Invalid, "%.40q is not a time", text).WithHint(`write it as "2030-01-31T15:04:05Z"`)
	}
	return nil
}

// unpackLogParams unpacks pairs and logParams.
func unpackLogParams(call *runtime.Call, container *string, into *core.LogRange, pairs ...any) error {
	if isSet(call, "tail") {
		into.Tail = new(int)
	}
	return call.Unpack(append(pairs, "container", container, "since", sinceArg{into}, "tail", into.Tail)...)
}

func checkTargetOrSelector(given map[string]starlark.Value) error {
	if _, hasTarget := given["target"]; !hasTarget && !selects(given) {
		return errTargetOrSelector
	}
	return nil
}

func (h host) podLogs(call *runtime.Call) (starlark.Value, error) {
	options := core.LogOptions{MaxOutput: core.DefaultMaxOutput}
	err := unpackLogParams(call, &options.Container, &options.LogRange, "previous", &options.Previous,
		"timestamps", &options.Timestamps, "max_output", &options.MaxOutput)
	switch {
	case err != nil:
		return nil, err
	case options.MaxOutput < 1:
		return nil, fmt.Errorf("max_output: got %d, want 1 or more", options.MaxOutput)
	case isSet(call, "target") == hasSelector(call):
		return nil, errTargetOrSelector
	case hasSelector(call):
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

func (h host) podFollow(call *runtime.Call) (starlark.Value, error) {
	var options core.FollowOptions
	var named starlark.Value
	var c cluster
	err := unpackLogParams(call, &options.Container, &options.LogRange, "target", &named)
	switch {
	case err != nil:
	case (named != nil) == hasSelector(call) || named == starlark.String(""):
		err = errTargetOrSelector
	case named != nil:
		options.Target, c, err = h.runningTarget(call)
	default:
		options.Selection, c, err = h.selection(call)
	}
	if err != nil {
		return nil, err
	}
	if err := refuseAfterChange(call, "a log"); err != nil {
		return nil, err
	}
	options.Timeout = c.timeout

	what := cmp.Or(options.Target.Name, options.Selection.Workload, options.Selection.Labels, options.Selection.Fields)
	following, err := keepOpen(c.timedCall, "the logs of "+what, func(ctx context.Context) (*core.Following, error) {
		return c.client.Follow(ctx, options)
	})
	if err != nil {
		return nil, err
	}
	following.releaseWhenDropped()
	logs := &followedLogs{connection: following}
	logs.what, logs.iterator = what, iterator{call: call, next: logs.nextLine}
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
	lines
	*connection[*core.Following]
	timedOut atomic.Bool
}

func (l *followedLogs) nextLine() (next starlark.Value, _ error) {
	receive := func(ctx context.Context) error {
		select {
		case line, isOpen := <-l.source.Lines():
			if isOpen {
				next = logLineValue(line)
				return nil
			}
			defer l.release()
			l.timedOut.Store(l.source.TimedOut())
			return l.source.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := runtime.Block(l.call, "", func(ctx context.Context) error { // a log may be idle
		return observe(ctx, "a log", receive)
	})
	return next, err
}

func (l *followedLogs) AttrNames() []string                      { return attrNamesOf(l) }
func (l *followedLogs) Attr(name string) (starlark.Value, error) { return attrOf(l, name) }

func (l *followedLogs) members() ([]data.Field, []runtime.Builtin) {
	timedOut := func() starlark.Value { return starlark.Bool(l.timedOut.Load()) }
	gaps := func() starlark.Value { return listOf(logGapValue)(l.source.Gaps()) }
	return []data.Field{
		{Name: "timed_out", Type: "bool", Compute: timedOut},
		{Name: "gaps", Type: "list[log_gap]", Compute: gaps},
	}, []runtime.Builtin{{Name: "close", Effect: runtime.Reads, Returns: "None", Fn: l.close}}
}
