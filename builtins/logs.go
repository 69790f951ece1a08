package builtins

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.follow.md
var followDoc string

const logParams = "container=None, since=None, tail=None"

func unpackLogRange(call *runtime.Call, container *string, into *core.LogRange) error {
	var tail starlark.Value
	err := call.Unpack("container", container, "since", (*timeoutArg)(&into.Since), "tail", &tail)
	if err != nil || tail == nil {
		return err
	}
	into.Tail = new(int)
	return call.Unpack("tail", into.Tail)
}

func (h host) podLogs() runtime.Builtin {
	return runtime.Builtin{
		Name:   "logs",
		Params: "target, *, " + logParams + ", previous=False, timestamps=False, max_output=None, " + clusterParams,
		Doc: "Returns a container's log as a string, whole up to the moment of the call. `since` is a duration, " +
			"`tail` a number of lines, and `previous` means its run before the latest. A node serves only a log's " +
			"current file, by default 10 MiB at most. A log that it has removed is `not_found`.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			options := core.LogOptions{MaxOutput: core.DefaultMaxOutput}
			if err := cmp.Or(unpackLogRange(call, &options.Container, &options.LogRange),
				call.Unpack("previous", &options.Previous, "timestamps", &options.Timestamps,
					"max_output", &options.MaxOutput)); err != nil {
				return nil, err
			}
			if options.MaxOutput < 1 {
				return nil, fmt.Errorf("max_output: got %d, want 1 or more", options.MaxOutput)
			}
			target, c, err := h.target(call)
			if err != nil {
				return nil, err
			}
			return fetch(c, "the log of "+target.Name, func(ctx context.Context) (string, error) {
				return c.client.Logs(ctx, target, options)
			},
				func(log string) starlark.Value { return starlark.String(log) })
		},
	}
}

func (h host) podFollow() runtime.Builtin {
	return runtime.Builtin{
		Name: "follow", Doc: followDoc, Fn: h.follow,
		Params: "target=None, *, selector=None, fields=None, " + logParams + ", " + clusterParams,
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
		err = errors.New("want a target or a selector, and not both")
	case named != nil:
		options.Target, c, err = h.target(call)
	default:
		options.Selection, c, err = h.selection(call)
	}
	if err != nil {
		return nil, err
	}
	options.Timeout = c.timeout

	what := cmp.Or(options.Target.Name, options.Selection.Labels, options.Selection.Fields)
	source, lifetime, release, err := outliving(c, "the logs of "+what,
		func(lifetime context.Context) (*core.Following, error) {
			return c.client.Follow(lifetime, options)
		})
	if err != nil {
		return nil, err
	}
	logs := &followedLogs{source: source}
	logs.lineStream = lineStream{call: call, what: what, next: receiver(source.Lines(), func() error {
		logs.timedOut.Store(source.TimedOut())
		return source.Err()
	}, logLineValue)}
	holdUntilDropped(lifetime, call, logs, release)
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

// followedLogs are what pod.follow returns.
type followedLogs struct {
	lineStream
	source   *core.Following
	timedOut atomic.Bool
}

func (l *followedLogs) AttrNames() []string { return []string{"close", "timed_out"} }

func (l *followedLogs) Attr(name string) (starlark.Value, error) {
	switch name {
	case "timed_out":
		return starlark.Bool(l.timedOut.Load()), nil
	case "close":
		return runtime.Method(runtime.Builtin{Name: "close", Fn: func(*runtime.Call) (starlark.Value, error) {
			l.source.Close()
			return nil, nil
		}})
	}
	return nil, data.NoSuchField(l.Type(), name, l.AttrNames())
}
