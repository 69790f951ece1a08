package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

// unpacked returns what a variable of type T holds after it has taken the value of code, or else the error.
func unpacked[T any](t *testing.T, code string) string {
	var variable T
	take := runtime.Builtin{Name: "take", Params: "x", Fn: func(call *runtime.Call) (starlark.Value, error) {
		return nil, call.Unpack("x", &variable)
	}}
	options := runtime.Options{Modules: []runtime.Module{{Builtins: []runtime.Builtin{take}}}}
	if o := run(t.Context(), options, runtime.Text("t.star", "take("+code+")")); o.err != nil {
		return strings.TrimPrefix(o.err.Error(), "t.star:1:5: take: x: ")
	}
	return fmt.Sprint(variable)
}

func TestUnpackFillsGoTypesAndNeverPanics(t *testing.T) {
	type colour string
	type tree []tree
	for _, c := range [][2]string{
		{unpacked[[]string](t, `("a", "b")`), "[a b]"},
		{unpacked[[]string](t, `"ab"`), "got string, want list"},
		{unpacked[[]int](t, `[1, "2"]`), "item 1: got string, want int"},
		{unpacked[map[string][]colour](t, `{"a": ["red"]}`), "map[a:[red]]"},
		{unpacked[map[string]string](t, `{1: ""}`), "got a key of type int, want string"},
		{unpacked[time.Duration](t, `"1d"`), "24h0m0s"},
		{unpacked[[]time.Duration](t, `[90, duration("1s")]`), "[1m30s 1s]"},
		{unpacked[float64](t, `2`), "2"},
		{unpacked[uint8](t, `256`), "256 out of range (want value in unsigned 8-bit range)"},
		{unpacked[[]byte](t, `"a"`), "[97]"},
		{unpacked[*starlark.Dict](t, `{}`), "{}"},
		{unpacked[starlark.Callable](t, `1`), "got int, want callable"},
		{unpacked[struct{}](t, `1`), "the builtin unpacks it into the Go type struct {}, which cannot take it"},
		{unpacked[chan int](t, `1`), "the builtin unpacks it into the Go type chan int, which cannot take it"},
		{unpacked[error](t, `1`), "the builtin unpacks it into the Go type error, which cannot take it"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
	if got := unpacked[tree](t, `[x for x in [[]] if x.append(x) == None]`); !strings.Contains(got, "nests too deeply") {
		t.Errorf("a list that holds itself: got %.100s", got)
	}
}

func TestAHostSpeaksJSONWithAnyFunction(t *testing.T) {
	rt := runtime.New(runtime.Options{})
	source := runtime.Text("t.star", "def grow(size, by = {}):\n  'Adds one.'\n  return dict(by, size = size + 1)")
	for range 2 {
		program, err := rt.Compile(source)
		testkit.Must(t, err)
		function, _ := program.Function("grow")
		args, err := runtime.ArgsFromJSON([]byte(`{"size": 9007199254740993, "by": {"z": 1.5, "a": null}}`))
		testkit.Must(t, err)
		result, err := rt.Run(t.Context(), program, runtime.RunOptions{Entry: "grow", Args: args})
		testkit.Must(t, err)
		value, err := result.JSON()
		got := fmt.Sprintf("%s %s %t %s %v", function.Doc, function.Params[0].Name, function.Params[0].Required, value, err)
		if want := `Adds one. size true {"z":1.5,"a":null,"size":9007199254740994} <nil>`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAHostsErrorHasAKindThatScriptsKnow(t *testing.T) {
	if err := runtime.Errorf("not_found", "no %s", "ticket"); fault.KindOf(err) != fault.NotFound || err.Error() != "no ticket" {
		t.Errorf("got %v", err)
	}
	if err := runtime.Errorf("notfound", "no"); fault.KindOf(err) != fault.Mistake || !strings.Contains(err.Error(), "not_found") {
		t.Errorf("got %v", err)
	}
}

func TestOnFailureLearnsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const prelude = `on_failure(lambda err: print("cause", err.cause, err.kind))` + "\n"
		runText(t.Context(), prelude+"exit(3)").want(t, "cause exit None")
		runText(t.Context(), prelude+"[][0]").want(t, "cause mistake None")
		runText(t.Context(), prelude+"fail()").want(t, "cause script script")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		runText(ctx, prelude+"sleep(2)").want(t, "cause deadline None")
		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		runText(ctx, prelude+"sleep(2)").want(t, "cause canceled None")
	})
}
