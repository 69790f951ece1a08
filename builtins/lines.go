package builtins

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/local/stream"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// An iterator serves a loop over what arrives item by item. A second loop goes on where the first one has stopped.
type iterator struct {
	call *runtime.Call
	// next waits for an item, and returns nil at the end.
	next func() (starlark.Value, error)
}

func (it *iterator) Iterate() starlark.Iterator { return it }
func (it *iterator) Done()                      {}

func (it *iterator) Next(value *starlark.Value) bool {
	item, err := it.next()
	if err != nil {
		runtime.Abort(it.call, err)
	}
	if item != nil {
		*value = item
	}
	return item != nil
}

// lines are those of a log or of a process.
type lines struct {
	opaque
	iterator
	what string
}

func (l *lines) String() string { return "<lines of " + l.what + ">" }
func (l *lines) Type() string   { return "lines" }

// nextLine waits for a line of a command. At the end it returns nil, and the command's error.
func nextLine(call *runtime.Call, what string, command *stream.Stream) (starlark.Value, error) {
	var line *stream.Line
	err := runtime.Block(call, "a line of "+what, func(ctx context.Context) error {
		return observe(ctx, what, func(ctx context.Context) (err error) {
			line, err = command.NextLine(ctx)
			return err
		})
	})
	if line == nil {
		return nil, err
	}
	return outputLineValue(*line), nil
}

func outputLineValue(line stream.Line) starlark.Value {
	return &data.Record{TypeName: "line", Fields: []data.Field{
		{Name: "stream", Type: `"stdout" | "stderr"`, Value: starlark.String(line.Output)},
		{Name: "text", Value: starlark.String(line.Text)},
	}}
}
