package runtime

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	starmath "go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

func standardModules(options Options) []Module {
	return []Module{
		{
			Doc: "Starlark's own functions, such as `len`, `sorted` and `print`, are there too. " +
				"Text that `int` or `float` cannot read is an `invalid` error, which can be caught.",
			Builtins: slices.Concat(controlBuiltins(), deferredBuiltins(),
				[]Builtin{retryBuiltin(), waitUntilBuiltin(), confirmBuiltin()}, valueBuiltins(),
				unlessDeclared(slices.Concat(secretBuiltins(), stepBuiltins()), options.Modules)),
			Literals: map[string]func(starlark.Value) error{
				"duration": isDuration, "delay": isDuration, "every": isDuration, "x": isDuration, "kind": isKind, "on": areKinds,
			},
			Values: wrappedUniverse(),
			Types: []Type{
				{Name: "duration", Is: "string | int | float | time.duration"},
				{Name: "error", Sample: (&Error{err: errors.ErrUnsupported}).value()},
				{Name: "secret", Sample: data.NewSecret(""), Methods: []Builtin{{Name: "reveal", Returns: "string"}}},
			},
		},
		jsonModule(),
		yamlModule(),
		reModule(),
		base64Module(),
		textModule(),
		timeModule(),
		{
			Name: "math", Values: starmath.Module.Members,
			Doc: "[go.starlark.net's math module](https://pkg.go.dev/go.starlark.net/lib/math).",
		},
		logModule(),
		envModule(options.LookupEnv),
	}
}

// unlessDeclared returns the globals whose names a host's modules leave free. It is for those that a release has added,
// as a host may already be using their names.
func unlessDeclared(globals []Builtin, modules []Module) []Builtin {
	return slices.DeleteFunc(globals, func(global Builtin) bool {
		hasName := func(builtin Builtin) bool { return builtin.Name == global.Name }
		return slices.ContainsFunc(modules, func(module Module) bool {
			if module.Name != "" {
				return module.Name == global.Name && module.Files == nil
			}
			return module.Values.Has(global.Name) || slices.ContainsFunc(module.Builtins, hasName)
		})
	})
}

// wrappedUniverse returns those of Starlark's own functions to which kstar adds a check.
func wrappedUniverse() starlark.StringDict {
	return starlark.StringDict{
		"int": readingText(starlark.Universe["int"]), "float": readingText(starlark.Universe["float"]),
		"print": starlark.NewBuiltin("print", printValues), "range": starlark.NewBuiltin("range", newRange),
		// These make room for all of a range before they iterate over it.
		"bytes": starlark.NewBuiltin("bytes", callUnlessAllAreHuge), "zip": starlark.NewBuiltin("zip", callUnlessAllAreHuge),
	}
}

// printValues is Starlark's print, but a secret that it shows does not count as formatted.
func printValues(
	thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (value starlark.Value, err error) {
	standard, _ := starlark.Universe["print"].(*starlark.Builtin)
	show := func() { value, err = standard.CallInternal(thread, args, kwargs) }
	if t, inRun := thread.Local(taskKey).(*task); inRun {
		t.run.secrets.Showing(show)
	} else {
		show()
	}
	return value, err
}

func isDuration(v starlark.Value) error { return new(data.Duration).Unpack(v) }
func isKind(v starlark.Value) error     { return fault.CheckKind(data.Str(v)) }

func areKinds(v starlark.Value) (err error) {
	if list, ok := v.(*starlark.List); ok {
		for kind := range list.Elements() {
			err = cmp.Or(err, isKind(kind))
		}
	}
	return err
}

func timeModule() Module {
	members := maps.Clone(startime.Module.Members)
	for _, name := range []string{"parse_time", "parse_duration"} {
		members[name] = readingText(members[name])
	}
	// With no arguments it would return the year 0, and a loop that waits on it would never end.
	members["time"] = starlark.NewBuiltin("time", func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		if len(args)+len(kwargs) == 0 {
			return nil, fault.New(fault.Mistake, "time.time builds a time from year=, month= and so on").
				WithHint("the present is time.now()")
		}
		return starlark.Call(thread, startime.Module.Members["time"], args, kwargs)
	})
	return Module{
		Name: "time", Values: members,
		Doc: "[go.starlark.net's time module](https://pkg.go.dev/go.starlark.net/lib/time): `time.now()`, " +
			"`time.parse_time(text)`, `time.from_timestamp(seconds)`, and units such as `time.minute`. Times and " +
			"durations add, subtract and compare. A time has `.unix`, and `.format(\"2006-01-02 15:04:05\")`, " +
			"whose layout is that one moment, as in Go. Text that it cannot parse is `invalid`.",
	}
}

var badArguments = regexp.MustCompile(`^\w+(: (got |for |unexpected keyword|base must)| does not accept| got )`)

// readingText wraps a library function whose first argument may be text from outside, so that text
// which it cannot read is an error that scripts can catch.
func readingText(fn starlark.Value) starlark.Value {
	standard, _ := fn.(*starlark.Builtin)
	return starlark.NewBuiltin(standard.Name(), func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		var text starlark.String
		var isText bool
		if len(args) > 0 {
			text, isText = args[0].(starlark.String)
		}
		if !isText {
			return standard.CallInternal(thread, args, kwargs)
		}
		if len(text) > data.MaxDigits {
			return nil, fault.New(fault.Invalid, "the text is longer than %d bytes", data.MaxDigits)
		}
		// A command's output ends in a newline, and Python reads a number all the same.
		args = append(starlark.Tuple{starlark.String(strings.TrimSpace(string(text)))}, args[1:]...)
		value, err := standard.CallInternal(thread, args, kwargs)
		if err != nil && (len(args)+len(kwargs) == 1 || !badArguments.MatchString(err.Error())) {
			return nil, fault.New(fault.Invalid, "%w", err)
		}
		return value, err
	})
}
