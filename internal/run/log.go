package run

import (
	"context"
	"log/slog"
)

// Logger returns a logger that redacts, in each line, the secrets of the run that the line is logged for.
func Logger(next *slog.Logger) *slog.Logger { return slog.New(redactingHandler{next.Handler()}) }

type redactingHandler struct{ slog.Handler }

func (h redactingHandler) WithAttrs(fields []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(fields)}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name)}
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	set := From(ctx).Secrets
	if set == nil {
		return h.Handler.Handle(ctx, record)
	}
	redacted := slog.NewRecord(record.Time, record.Level, set.Redact(record.Message), record.PC)
	record.Attrs(func(field slog.Attr) bool {
		text := field.Value.String()
		if shown := set.Redact(text); shown != text {
			field.Value = slog.StringValue(shown)
		}
		redacted.AddAttrs(field)
		return true
	})
	return h.Handler.Handle(ctx, redacted)
}
