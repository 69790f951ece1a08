package runtime

import (
	"context"
	"log/slog"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

func logModule() Module {
	module := Module{
		Name: "log",
		Doc:  "Writes to the log, which the command line sends to stderr. Keyword arguments become the line's fields.",
	}
	for _, level := range []struct {
		name, doc string
		level     slog.Level
	}{
		{"debug", "Logs a line that only `-v` shows.", slog.LevelDebug},
		{"info", "Logs a line.", slog.LevelInfo},
		{"warn", "Logs a warning.", slog.LevelWarn},
		{"error", "Logs an error. The script goes on.", slog.LevelError},
	} {
		module.Builtins = append(module.Builtins, Builtin{
			Name: level.name, Returns: "None", Params: "*message, **fields", Doc: level.doc,
			Fn: func(call *Call) (starlark.Value, error) {
				call.run.secrets.Showing(func() { logLine(call.Context(), call, level.level) })
				return nil, nil
			},
		})
	}
	module.Builtins = append(module.Builtins, Builtin{
		Name: "progress", Returns: "None", Params: "*message, **fields",
		Doc: "Logs a line for someone who is watching. Where stderr is no terminal, only `-v` shows it.",
		Fn: func(call *Call) (starlark.Value, error) {
			call.run.secrets.Showing(func() { logLine(call.Context(), call, call.run.progressLevel) })
			return nil, nil
		},
	})
	return module
}

func logLine(ctx context.Context, call *Call, level slog.Level) {
	words := make([]string, len(call.args))
	for i, arg := range call.args {
		words[i] = data.Str(arg)
	}
	fields := make([]slog.Attr, len(call.kwargs))
	for i, pair := range call.kwargs {
		var value any = data.Str(pair[1])
		switch v := pair[1].(type) {
		case starlark.Bool:
			value = bool(v)
		case starlark.Int:
			if n, fits := v.Int64(); fits {
				value = n
			}
		}
		fields[i] = slog.Any(data.Str(pair[0]), value)
	}
	call.run.logger.LogAttrs(ctx, level, strings.Join(words, " "), fields...)
}
