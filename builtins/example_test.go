package builtins_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

func Example() {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	if err := cluster.AddFixture("../testdata/fixtures/web.yaml"); err != nil {
		log.Panic(err)
	}
	// A real config comes from clientcmd, or from rest.InClusterConfig.
	client, err := core.New(cluster.Config(), core.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	program, err := rt.Compile(runtime.Text("ops.star", `
def main(selector):
    for p in pod.list(selector):
        print(p.name, p.status)
        pod.exec(p, ["false"])
`))
	if err != nil {
		log.Panic(err)
	}
	_, err = rt.Run(context.Background(), program,
		runtime.RunOptions{Args: map[string]any{"selector": "app=web"}, Stdout: os.Stdout})
	if exit, ok := errors.AsType[*core.ExitError](err); ok {
		fmt.Println(exit.ExitCode(), "from", exit.Result.Pod)
		fmt.Println(err)
	}
	// Output:
	// web-0 Running
	// 1 from web-0
	// ops.star:5:17: pod.exec: "false" in web-0/app exited with code 1
}
