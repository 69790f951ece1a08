package runtime_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

// A host adds a builtin, and runs a script that uses it.
func Example() {
	shout := runtime.Builtin{
		Name:   "shout",
		Params: "text, *, times=1",
		Doc:    "Returns text in capitals.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var text string
			var times int
			if err := call.Unpack("text", &text, "times", &times); err != nil {
				return nil, err
			}
			return starlark.String(strings.ToUpper(text) + strings.Repeat("!", times)), nil
		},
	}
	rt := runtime.New(runtime.Options{Modules: []runtime.Module{{Name: "voice", Builtins: []runtime.Builtin{shout}}}})
	program, err := rt.Compile(runtime.Text("greet.star", `
def main(names):
    return parallel(lambda name: voice.shout(name, times = 2), names)
`))
	if err != nil {
		log.Fatal(err)
	}
	result, err := rt.Run(context.Background(), program,
		runtime.RunOptions{Args: map[string]any{"names": []string{"web", "db"}}})
	fmt.Println(result.Value, err)
	// Output: ["WEB!!", "DB!!"] <nil>
}
