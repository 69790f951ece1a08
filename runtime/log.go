package runtime

import (
	"log/slog"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

func logModule() Module {
	at := func(level slog.Level) func(*Call) slog.Level { return func(*Call) slog.Level { return level } }
	return Module{
		Name: "log",
		Doc:  "Writes to the log, which the command line sends to stderr. Keyword arguments become the line's fields.",
		Builtins: []Builtin{
			logBuiltin("debug", "Logs a line that only `-v` shows.", at(slog.LevelDebug)),
			logBuiltin("info", "Logs a line.", at(slog.LevelInfo)),
			logBuiltin("warn", "Logs a warning.", at(slog.LevelWarn)),
			logBuiltin("error", "Logs an error. The script goes on.", at(slog.LevelError)),
			logBuiltin("progress", "Logs a line for someone who is watching. Where stderr is no terminal, only `-v` shows it.",
				func(call *Call) slog.Level { return call.run.progressLevel }),
		},
	}
}

func logBuiltin(name, doc string, levelOf func(*Call) slog.Level) Builtin {
	return Builtin{
		Name: name, Returns: "None", Params: "*message, **fields", Doc: doc,
		Fn: func(call *Call) (starlark.Value, error) {
			call.run.secrets.Showing(func() { logLine(call, levelOf(call)) })
			return nil, nil
		},
	}
}

func logLine(call *Call, level slog.Level) {
	words := make([]string, len(call.bound.Args))
	for i, arg := range call.bound.Args {
		words[i] = data.Str(arg)
	}
	fields := make([]slog.Attr, len(call.bound.Kwargs))
	for i, pair := range call.bound.Kwargs {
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
	call.run.logger.LogAttrs(call.Context(), level, strings.Join(words, " "), fields...)
}
