package testrun

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// A failedAssertion has no kind, so that no catch in the code under test can hide it.
type failedAssertion string

func (f failedAssertion) Error() string { return string(f) }

// Assert returns the assert module.
func Assert() runtime.Module {
	return runtime.Module{
		Name: "assert",
		Doc: "Only under [`kstar test`](testing-runbooks.md). A check that does not hold ends the test, and " +
			"`catch` does not catch it. `message` is shown with the failure.",
		Builtins: []runtime.Builtin{
			check("eq", "got: any, want: any", "Checks that `got == want`, and shows the lines in which long values differ.",
				equal),
			check("ne", "got: any, unwanted: any", "Checks that `got != unwanted`.", notEqual),
			check("true", "value: truth", "Checks that a value counts as true.", truth(true)),
			check("false", "value: truth", "Checks that a value counts as false.", truth(false)),
			check("contains", "whole: any, part: any", "Checks that `part in whole`, for a string, list, dict or set.",
				membership(true)),
			check("lacks", "whole: any, part: any", "Checks that `part not in whole`.", membership(false)),
			check("matches", "text: string, pattern: string",
				"Checks that a [regular expression](https://pkg.go.dev/regexp/syntax) matches somewhere in a string.", matches),
			{
				Name: "fails", Returns: "error", Params: "kind: string, fn: function[T], *args, **kwargs",
				Fn:  fails,
				Doc: "Checks that calling `fn` raises an error of a [kind](scripts.md#errors), and returns it as `catch` would.",
			},
		},
	}
}

// check declares a builtin around judge, which gets the arguments and returns a [failedAssertion].
func check(name, params, doc string, judge func(args []starlark.Value) error) runtime.Builtin {
	names := strings.Split(typing.WithoutTypes(params), ", ")
	params += ", message: string = None"
	return runtime.Builtin{Name: name, Params: params, Returns: "None", Doc: doc,
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var message string
			args := make([]starlark.Value, len(names))
			pairs := []any{"message", &message}
			for i, name := range names {
				pairs = append(pairs, name, &args[i])
			}
			if err := call.Unpack(pairs...); err != nil {
				return nil, err
			}
			err := judge(args)
			if err != nil && message != "" {
				err = fmt.Errorf("%s: %w", message, err)
			}
			return nil, err
		}}
}

func failed(format string, args ...any) error { return failedAssertion(fmt.Sprintf(format, args...)) }

func equal(args []starlark.Value) error {
	if same, err := starlark.Equal(args[0], args[1]); same || err != nil {
		return err
	}
	return failedAssertion(difference(args[0], args[1]))
}

func notEqual(args []starlark.Value) error {
	if same, err := starlark.Equal(args[0], args[1]); !same || err != nil {
		return err
	}
	return failed("both are %s", show(args[0]))
}

func truth(want starlark.Bool) func([]starlark.Value) error {
	return func(args []starlark.Value) error {
		if _, uncalled := args[0].(starlark.Callable); uncalled {
			return fmt.Errorf("got the function %s, which is always true: call it", args[0])
		}
		if kind := args[0].Type(); kind == "result" || kind == "run" {
			return fmt.Errorf("got a %s, which is always true: check its .exit_code", kind)
		}
		if args[0].Truth() != want {
			return failed("got %s", show(args[0]))
		}
		return nil
	}
}

func membership(want starlark.Bool) func([]starlark.Value) error {
	return func(args []starlark.Value) error {
		switch found, err := starlark.Binary(syntax.IN, args[1], args[0]); {
		case err == nil && !bool(want) && neverHolds(args[0], args[1]):
			return fmt.Errorf("no item is a %s, so the check cannot fail: compare with a field of the items", args[1].Type())
		case err != nil || found == want:
			return err
		case bool(want):
			return failed("%s is not in %s", show(args[1]), show(args[0]))
		}
		return failed("%s is in %s", show(args[1]), show(args[0]))
	}
}

// neverHolds reports whether part is looked for among records, such as commands, and is none itself.
func neverHolds(whole, part starlark.Value) bool {
	isRecord := func(v starlark.Value) bool {
		_, ok := v.(*data.Record)
		return ok
	}
	list, ok := whole.(*starlark.List)
	return ok && list.Len() > 0 && isRecord(list.Index(0)) && !isRecord(part) && part != starlark.None
}

func matches(args []starlark.Value) error {
	var text, pattern string
	if err := errors.Join(starlark.UnpackArg(args[0], &text), starlark.UnpackArg(args[1], &pattern)); err != nil {
		return err
	}
	if matched, err := regexp.MatchString(pattern, text); matched || err != nil {
		return err
	}
	return failed("`%s` does not match %s", pattern, show(args[0]))
}

// catchFunction returns the code of catch, which serves any builtin whose parameters include its own.
var catchFunction = sync.OnceValue(func() func(*runtime.Call) (starlark.Value, error) {
	globals := runtime.New(runtime.Options{}).Modules()[0].Builtins
	return globals[slices.IndexFunc(globals, func(b runtime.Builtin) bool { return b.Name == "catch" })].Fn
})

func fails(call *runtime.Call) (starlark.Value, error) {
	var want string
	if err := call.Unpack("kind", &want); err != nil {
		return nil, err
	}
	if err := fault.CheckKind(want); err != nil {
		return nil, fmt.Errorf("kind: %w", err)
	}
	outcome, err := catchFunction()(call)
	if err != nil {
		return nil, err
	}
	pair, _ := outcome.(starlark.Tuple)
	caught, ok := pair[1].(*data.Record)
	if !ok {
		return nil, failed("want an error of kind %s, but the call returned %s", want, show(pair[0]))
	}
	if failure, _ := caught.Source.(*runtime.Error); failure.Kind() != want {
		return nil, failed("want an error of kind %s, but got one of kind %s: %v", want, failure.Kind(), failure)
	}
	return caught, nil
}
