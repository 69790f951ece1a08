package builtins

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

const watchParams = "selector: selector = None, *, name: string = None, fields: string = None, initial=True, " +
	clusterParams

func (h host) podWatch(call *runtime.Call) (starlark.Value, error) {
	return h.watch(call, "pods", false)
}

func (h host) k8sWatch(call *runtime.Call) (starlark.Value, error) {
	var kind string
	var awaitKind bool
	if err := call.Unpack("kind", &kind, "await_kind", &awaitKind); err != nil {
		return nil, err
	}
	return h.watch(call, kind, awaitKind)
}

func k8sMerge(call *runtime.Call) (starlark.Value, error) {
	var feeds []*feed
	args, _ := call.Rest()
	for i, arg := range args {
		w, ok := arg.(*watch)
		if !ok {
			return nil, fmt.Errorf("argument %d: got %s, want watch", i+1, arg.Type())
		}
		feeds = append(feeds, w.feeds...)
	}
	return newWatch(call, feeds), nil
}

func (h host) watch(call *runtime.Call, kind string, awaitKind bool) (starlark.Value, error) {
	var name filterArg
	var initial bool
	selection, c, err := h.selection(call, "name", &name, "initial", &initial)
	if err != nil {
		return nil, err
	}
	if err := refuseAfterChange(call, "a watch"); err != nil {
		return nil, err
	}
	selection.Name = string(name)
	options := core.WatchOptions{Selection: selection, SkipInitial: !initial, Timeout: c.timeout}
	if began := time.Now(); awaitKind {
		if err := c.block("the kind "+kind, func(ctx context.Context) error {
			return c.client.WaitKind(ctx, kind)
		}); err != nil {
			return nil, err
		}
		if options.Timeout != 0 {
			options.Timeout = max(options.Timeout-time.Since(began), time.Second) // time enough for the first list
		}
	}

	c.timeout = 0 // it is the watch's own
	opened, err := keepOpen(c.timedCall, "a watch of "+kind, func(ctx context.Context) (*core.Watch, error) {
		return c.client.Watch(ctx, kind, options)
	})
	if err != nil {
		return nil, err
	}
	opened.releaseWhenDropped()
	return newWatch(call, []*feed{{connection: opened, kind: kind, client: c.client}}), nil
}

// A feed is one watch of the core, which merged watches share.
type feed struct {
	*connection[*core.Watch]
	kind   string
	client *core.Client
	ended  bool // without an error
}

// A watch is the value that scripts loop over.
type watch struct {
	opaque
	iterator
	feeds []*feed
	turn  int // the index of the feed that goes first if several have an event
}

func newWatch(call *runtime.Call, feeds []*feed) *watch {
	w := &watch{feeds: feeds}
	w.iterator = iterator{call: call, next: w.nextEvent}
	return w
}

func (w *watch) String() string { return "<watch of " + w.kinds() + ">" }
func (w *watch) Type() string   { return "watch" }

func (w *watch) kinds() string {
	var kinds []string
	for _, f := range w.feeds {
		kinds = append(kinds, f.kind)
	}
	return strings.Join(kinds, ", ")
}

func (w *watch) AttrNames() []string                      { return attrNamesOf(w) }
func (w *watch) Attr(name string) (starlark.Value, error) { return attrOf(w, name) }

func (w *watch) members() ([]data.Field, []runtime.Builtin) {
	timedOut := func() starlark.Value {
		return starlark.Bool(slices.ContainsFunc(w.feeds, func(f *feed) bool { return f.ended && f.source.TimedOut() }))
	}
	return []data.Field{{Name: "timed_out", Type: "bool", Compute: timedOut}},
		[]runtime.Builtin{{Name: "close", Effect: runtime.Reads, Returns: "None", Fn: w.close}}
}

func (w *watch) close(call *runtime.Call) (starlark.Value, error) {
	return nil, runtime.Block(call, "", func(context.Context) error {
		for _, f := range w.feeds {
			f.release()
		}
		return nil
	})
}

func (w *watch) nextEvent() (starlark.Value, error) {
	for {
		open := slices.DeleteFunc(slices.Concat(w.feeds[w.turn:], w.feeds[:w.turn]), func(f *feed) bool { return f.ended })
		if len(open) == 0 {
			return nil, nil
		}
		var from *feed
		var event *core.Event
		err := runtime.Block(w.call, "", func(ctx context.Context) error { // to be idle is a watch's job
			return observe(ctx, "a watch", func(ctx context.Context) (err error) {
				from, event, err = receive(ctx, open)
				return err
			})
		})
		if from != nil { // a merged watch may span clusters
			useContext(w.call, from.client)
		}
		if err != nil {
			return nil, err
		}
		w.turn = slices.Index(w.feeds, from) + 1
		if event != nil {
			if tell := run.From(w.call.Context()).Hooks.Resynced; tell != nil && event.Resynced {
				tell()
			}
			return eventValue(from.client, contextName(w.call, from.client), event), nil
		}
		from.ended = true
	}
}

// receive waits for one of the feeds. The event is nil if that feed has ended.
func receive(ctx context.Context, feeds []*feed) (*feed, *core.Event, error) {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, f := range feeds {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(f.source.Events())})
	}
	if len(feeds) > 1 {
		clock.TakeTurn(time.Nanosecond) // after the feeds, so that each offers all that it has
	}
	chosen, received, open := -1, reflect.Value{}, false
	for i := 0; i < len(cases) && chosen < 0; i++ { // Select would pick at random
		received, open = cases[i].Chan.TryRecv()
		if received.IsValid() {
			chosen = i
		}
	}
	if chosen < 0 {
		chosen, received, open = reflect.Select(cases)
	}
	if chosen == 0 {
		return nil, nil, ctx.Err()
	}
	from := feeds[chosen-1]
	if !open {
		defer from.release()
		return from, nil, from.source.Err()
	}
	event, _ := reflect.TypeAssert[core.Event](received)
	return from, &event, nil
}

func eventValue(client *core.Client, contextName string, event *core.Event) starlark.Value {
	object := newObject(client, event.Object)
	var status starlark.Value = starlark.None
	if event.Status != nil {
		status = statusValue(event.Status, object, contextName)
	}
	return &data.Record{TypeName: "event", Source: object, Fields: []data.Field{
		{Name: "type", Type: eventType, Value: starlark.String(event.Type)},
		{Name: "kind", Value: starlark.String(event.Object.Kind)},
		{Name: "name", Value: starlark.String(event.Object.Name)},
		{Name: "namespace", Type: "string | None", Value: data.Optional(event.Object.Namespace)},
		{Name: "initial", Value: starlark.Bool(event.Initial)},
		{Name: "resynced", Value: starlark.Bool(event.Resynced)},
		{Name: "status", Type: "status | None", Value: status, Quiet: true},
		{Name: "object", Type: "T", Value: object, Quiet: true},
		{Name: "old", Type: "T | None", Value: location{client: client}.objectValue(event.Old), Quiet: true},
	}}
}
