package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"

	starmath "go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
)

func standardModules(options Options) []Module {
	return []Module{
		{
			Doc: "Starlark's own functions, such as `len`, `sorted` and `print`, are there too. " +
				"Text that `int` or `float` cannot read is an `invalid` error, which can be caught.",
			Builtins: append(controlBuiltins(), valueBuiltins()...),
			Values:   starlark.StringDict{"int": readingText(starlark.Universe["int"]), "float": readingText(starlark.Universe["float"])},
		},
		jsonModule(),
		yamlModule(),
		timeModule(),
		{Name: "math", Values: starmath.Module.Members, Doc: "[go.starlark.net's math module](https://pkg.go.dev/go.starlark.net/lib/math)."},
		logModule(),
		envModule(options.LookupEnv),
	}
}

func timeModule() Module {
	members := maps.Clone(startime.Module.Members)
	for _, name := range []string{"parse_time", "parse_duration"} {
		members[name] = readingText(members[name])
	}
	// With no arguments it would return the year 0, and a loop that waits on it would never end.
	members["time"] = starlark.NewBuiltin("time", func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if len(args)+len(kwargs) == 0 {
			return nil, fault.New(fault.Mistake, "time.time builds a time from year=, month= and so on").WithHint("the present is time.now()")
		}
		return starlark.Call(thread, startime.Module.Members["time"], args, kwargs)
	})
	return Module{
		Name: "time", Values: members,
		Doc: "[go.starlark.net's time module](https://pkg.go.dev/go.starlark.net/lib/time): `time.now()`, `time.parse_time(text)`, " +
			"`time.from_timestamp(seconds)`, and units such as `time.minute`. Times and durations add, subtract and compare. " +
			"A time has `.unix`, and `.format(\"2006-01-02 15:04:05\")`, whose layout is that one moment, as in Go. " +
			"Text that it cannot parse is `invalid`.",
	}
}

var badArguments = regexp.MustCompile(`^\w+(: (got |for |unexpected keyword|base must)| does not accept| got )`)

// readingText wraps a library function whose first argument may be text from outside, so that text
// which it cannot read is an error that scripts can catch.
func readingText(fn starlark.Value) starlark.Value {
	stock, _ := fn.(*starlark.Builtin)
	return starlark.NewBuiltin(stock.Name(), func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var text starlark.String
		var isText bool
		if len(args) > 0 {
			text, isText = args[0].(starlark.String)
		}
		if !isText {
			return stock.CallInternal(thread, args, kwargs)
		}
		if len(text) > data.MaxDigits {
			return nil, fault.New(fault.Invalid, "the text is longer than %d bytes", data.MaxDigits)
		}
		// A command's output ends in a newline, and Python reads a number all the same.
		args = append(starlark.Tuple{starlark.String(strings.TrimSpace(string(text)))}, args[1:]...)
		value, err := stock.CallInternal(thread, args, kwargs)
		if err != nil && (len(args)+len(kwargs) == 1 || !badArguments.MatchString(err.Error())) {
			return nil, fault.New(fault.Invalid, "%w", err)
		}
		return value, err
	})
}

func valueBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "duration", Params: "value",
			Doc: "Returns a `time.duration`, to compare with: `p.age > duration(\"7d\")`.",
			Fn: func(call *Call) (starlark.Value, error) {
				var d data.Duration
				err := call.Unpack("value", &d)
				return startime.Duration(d), err
			},
		},
		{
			Name: "struct", Params: "**fields",
			Doc: "Returns an immutable value with the given fields.",
			Fn: func(call *Call) (starlark.Value, error) {
				record := &data.Record{TypeName: "struct"}
				for _, pair := range call.kwargs {
					record.Fields = append(record.Fields, data.Field{Name: data.Str(pair[0]), Value: pair[1]})
				}
				return record, nil
			},
		},
		{Name: "sum", Params: "items, start=0", Fn: sum, Doc: "Adds the items to `start`."},
		{
			Name: "round", Params: "number, ndigits=None", Fn: round,
			Doc: "Rounds as Python does, halves to even: to an int, or to `ndigits` decimals.",
		},
	}
}

func sum(call *Call) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value
	if err := call.Unpack("items", &items, "start", &total); err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		if ctx := call.run.current.ctx; ctx.Err() != nil {
			return nil, stoppedBy(ctx, nil)
		}
		if _, isDuration := item.(startime.Duration); isDuration && total == starlark.MakeInt(0) {
			total = startime.Duration(0)
		}
		var err error
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func round(call *Call) (starlark.Value, error) {
	var number starlark.Value
	digits := math.MinInt
	if err := call.Unpack("number", &number, "ndigits", &digits); err != nil {
		return nil, err
	}
	x, ok := starlark.AsFloat(number)
	_, isInt := number.(starlark.Int)
	switch {
	case !ok:
		return nil, fmt.Errorf("number: got %s, want int or float", number.Type())
	case isInt && (digits >= 0 || digits == math.MinInt):
		return number, nil
	case digits == math.MinInt:
		return starlark.NumberToInt(starlark.Float(math.RoundToEven(x)))
	case digits >= 0:
		const exactDigits = 1074 // no float has more decimals
		rounded, err := strconv.ParseFloat(strconv.FormatFloat(x, 'f', min(digits, exactDigits), 64), 64)
		return starlark.Float(rounded), err
	}
	unit := math.Pow10(min(-digits, 308))
	rounded := starlark.Float(math.RoundToEven(x/unit) * unit)
	if isInt {
		return starlark.NumberToInt(rounded)
	}
	return rounded, nil
}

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
			Name: level.name, Params: "*message, **fields", Doc: level.doc,
			Fn: func(call *Call) (starlark.Value, error) {
				logLine(call.run.current.ctx, call, level.level)
				return nil, nil
			},
		})
	}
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

func envModule(lookup func(string) (string, bool)) Module {
	return Module{
		Name: "env",
		Doc:  "The environment of the kstar process. Embedded, it is `denied` unless the host grants it.",
		Builtins: []Builtin{{
			Name: "get", Params: "name, default=None",
			Doc: "Returns a variable. One that is not set is a `not_found` error, unless a `default` is passed, which may be `None`.",
			Fn: func(call *Call) (starlark.Value, error) {
				var name string
				var fallback starlark.Value = starlark.None
				if err := call.Unpack("name", &name, "default", &fallback); err != nil {
					return nil, err
				}
				if lookup == nil {
					return nil, fault.New(fault.Denied, "this script has not been given the environment")
				}
				if value, set := lookup(name); set {
					return starlark.String(value), nil
				}
				if !call.Given("default") {
					return nil, fault.New(fault.NotFound, "the environment variable %s is not set", name).
						WithHint("set it, or give a default: env.get(%q, None)", name)
				}
				return fallback, nil
			},
		}},
	}
}
