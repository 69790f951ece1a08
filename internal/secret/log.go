package secret

import (
	"context"
	"log/slog"
)

// Logger returns a logger that hides, in each line, the secrets of the context that the line is logged with.
func Logger(next *slog.Logger) *slog.Logger { return slog.New(hidingHandler{next.Handler()}) }

type hidingHandler struct{ slog.Handler }

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	set := From(ctx)
	if set == nil {
		return h.Handler.Handle(ctx, record)
	}
	hidden := slog.NewRecord(record.Time, record.Level, set.Hide(record.Message), record.PC)
	record.Attrs(func(field slog.Attr) bool {
		if text := field.Value.String(); set.Hide(text) != text {
			field.Value = slog.StringValue(set.Hide(text))
		}
		hidden.AddAttrs(field)
		return true
	})
	return h.Handler.Handle(ctx, hidden)
}
