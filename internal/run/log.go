package run

import (
	"context"
	"log/slog"
)

// Logger returns a logger that redacts, in each line, the secrets of the run that the line is logged for. If that run
// has several contexts, it also says which the line means.
func Logger(next *slog.Logger) *slog.Logger { return slog.New(redactingHandler{next.Handler()}) }

type redactingHandler struct{ slog.Handler }

func (h redactingHandler) WithAttrs(fields []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(fields)}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name)}
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	r := From(ctx)
	set, contextName := r.Secrets, r.ContextToName()
	if set == nil {
		return h.Handler.Handle(ctx, record)
	}
	redacted := slog.NewRecord(record.Time, record.Level, set.Redact(record.Message), record.PC)
	record.Attrs(func(field slog.Attr) bool {
		text := field.Value.String()
		if shown := set.Redact(text); shown != text {
			field.Value = slog.StringValue(shown)
		}
		if field.Key == "context" { // the script's own
			contextName = ""
		}
		redacted.AddAttrs(field)
		return true
	})
	if contextName != "" {
		redacted.AddAttrs(slog.String("context", contextName))
	}
	return h.Handler.Handle(ctx, redacted)
}
