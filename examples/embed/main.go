// Command embed is a Go tool that carries a script of its own, and gives it one more builtin.
//
//	go run ./examples/embed app=web
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"

	"go.starlark.net/starlark"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/runtime"
)

const script = `"""Ask each pod for its kernel, and file a ticket for each that cannot say."""

def main(selector):
    for p in pod.list(selector):
        result, err = catch(pod.exec, p, ["uname", "-s"], timeout = "30s")
        if err:
            print(p.name, "is ticket", ticket.open(err.message, urgent = err.kind == "lost"))
        else:
            print(p.name, "runs", result.lines[0])
`

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: embed SELECTOR")
		os.Exit(2)
	}
	err := audit(os.Args[1])
	if failure, ok := errors.AsType[*runtime.Error](err); ok {
		fmt.Fprint(os.Stderr, failure.Report())
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func audit(selector string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return err
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return err
	}
	client, err := core.New(config, core.Options{Namespace: namespace})
	if err != nil {
		return err
	}
	defer client.Close()

	modules := append(builtins.Modules(builtins.Options{Client: client}), ticketModule(&tracker{}))
	rt := runtime.New(runtime.Options{Modules: modules})
	program, err := rt.Compile(runtime.Text("audit.star", script))
	if err != nil {
		return err
	}
	_, err = rt.Run(ctx, program, runtime.RunOptions{Args: map[string]any{"selector": selector}, Stdout: os.Stdout})
	return err
}

func ticketModule(tickets *tracker) runtime.Module {
	return runtime.Module{Name: "ticket", Builtins: []runtime.Builtin{{
		Name:   "open",
		Params: "title, *, urgent=False",
		Doc:    "Opens a ticket, and returns its number.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var title string
			var urgent bool
			if err := call.Unpack("title", &title, "urgent", &urgent); err != nil {
				return nil, err
			}
			var number int64
			// Whatever may wait goes inside Block, so that the script's other threads run meanwhile.
			err := runtime.Block(call, "the ticket tracker", func(ctx context.Context) (err error) {
				number, err = tickets.open(ctx, title, urgent)
				return err
			})
			return starlark.MakeInt64(number), err
		},
	}}}
}

// A tracker numbers tickets and writes them to stderr, where a real tool would call a service.
type tracker struct{ last atomic.Int64 }

func (t *tracker) open(ctx context.Context, title string, urgent bool) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	number := t.last.Add(1)
	_, err := fmt.Fprintf(os.Stderr, "ticket %d (urgent: %t): %s\n", number, urgent, title)
	return number, err
}
