// Command embed is a service that runs the functions of one script for its operators, each under their own identity
// and in one namespace, and that gives the script one more builtin. It writes the audit log to stdout, and
// how long each action took to stderr.
//
//	go run ./examples/embed 127.0.0.1:8080 ops.star
//	curl -H 'X-Forwarded-User: alice' -d '{"selector": "app=web"}' 127.0.0.1:8080/shop/main
//
// It believes that header, so it belongs behind a proxy that logs users in and sets it. Its own credentials
// need the right to impersonate them, and no other.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/runtime"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: embed ADDRESS SCRIPT")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "error:", serve(os.Args[1], os.Args[2]))
	os.Exit(1)
}

// A service has one runtime and one program for all of its runs.
type service struct {
	config  *rest.Config
	audit   *core.Audit
	runtime *runtime.Runtime
	program *runtime.Program
}

func serve(address, script string) (err error) {
	modules := append(builtins.Modules(builtins.Options{}), ticketModule(&tracker{to: os.Stderr}))
	s := &service{audit: core.NewAudit(os.Stdout), runtime: runtime.New(runtime.Options{Modules: modules})}
	if s.program, err = s.runtime.Compile(runtime.File(script)); err != nil {
		return err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if s.config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig(); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "listening on", listener.Addr())
	routes := http.NewServeMux()
	routes.Handle("POST /{namespace}/{function}", http.MaxBytesHandler(s, 1<<20))
	return (&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

// An answer is how a run has ended. Its ID is the invocation in the audit log.
type answer struct {
	ID       string          `json:"id"`
	ExitCode int             `json:"exitCode"`
	Value    json.RawMessage `json:"value,omitempty"`
	Output   string          `json:"output,omitempty"`
	Error    string          `json:"error,omitempty"`
	Kind     string          `json:"kind,omitempty"`
}

func (s *service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	user, function := req.Header.Get("X-Forwarded-User"), req.PathValue("function")
	if _, exists := s.program.Function(function); !exists || strings.HasPrefix(function, "_") {
		http.NotFound(w, req)
		return
	}
	if user == "" { // or the run would have the service's own rights
		http.Error(w, "the request names no user", http.StatusUnauthorized)
		return
	}
	outcome, err := s.run(req, user, function)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if outcome.ExitCode != 0 {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_ = json.NewEncoder(w).Encode(outcome) // the caller has gone
}

// run returns an error only if the script was not started.
func (s *service) run(req *http.Request, user, function string) (*answer, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	args, err := runtime.ArgsFromJSON(body)
	if err != nil {
		return nil, err
	}
	config, namespace := rest.CopyConfig(s.config), req.PathValue("namespace")
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	client, err := core.New(config,
		core.Options{Namespace: namespace, AllowedNamespaces: []string{namespace}, Audit: s.audit})
	if err != nil {
		return nil, err
	}
	defer client.Close()

	ctx, cancel := context.WithTimeout(builtins.WithClient(req.Context(), client), 10*time.Minute)
	defer cancel()
	ctx = core.WithAuditFields(ctx, map[string]string{"function": function})
	ctx = core.WithActionHook(ctx, timeAction)
	outcome, output := &answer{ID: rand.Text()}, &strings.Builder{}
	result, err := s.runtime.Run(ctx, s.program,
		runtime.RunOptions{ID: outcome.ID, Entry: function, Args: args, Stdout: output, Stderr: output})
	outcome.ExitCode, outcome.Output = result.ExitCode, output.String()
	if failure, failed := errors.AsType[*runtime.Error](err); failed {
		outcome.Error, outcome.Kind = failure.Report(), failure.Kind()
	} else if outcome.Value, err = result.JSON(); err != nil {
		outcome.Error, outcome.ExitCode = err.Error(), 1
	}
	return outcome, nil
}

// timeAction logs what a real service would add to a histogram, or to a trace.
func timeAction(ctx context.Context, action core.Action, do func(context.Context) error) error {
	began := time.Now()
	err := do(ctx)
	slog.InfoContext(ctx, "action", "name", action.Name, "target", action.Target.Name, "invocation", action.Invocation,
		"took", time.Since(began), "failed", err != nil)
	return err
}

func ticketModule(tickets *tracker) runtime.Module {
	return runtime.Module{Name: "ticket", Builtins: []runtime.Builtin{{
		Name:    "open",
		Params:  "target: target, title: string, *, labels: list[string] = []",
		Returns: "int",
		Effect:  runtime.Publishes,
		Doc:     "Opens a ticket about a pod, and returns its number.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var target core.Target
			var title string
			var labels []string
			if err := call.Unpack("target", &target, "title", &title, "labels", &labels); err != nil {
				return nil, err
			}
			if title == "" {
				return nil, runtime.Errorf(core.KindInvalid, "the ticket about %s has no title", target.Name)
			}
			var number int64
			// Whatever may wait goes inside Block, so that the script's other threads run meanwhile.
			err := runtime.Block(call, "the ticket tracker", func(context.Context) (err error) {
				number, err = tickets.open(fmt.Sprintf("%s: %s %q", target.Name, title, labels))
				return err
			})
			return starlark.MakeInt64(number), err
		},
	}}}
}

// A tracker numbers tickets and prints them, where a real service would call another.
type tracker struct {
	to   io.Writer
	last atomic.Int64
}

func (t *tracker) open(text string) (int64, error) {
	number := t.last.Add(1)
	_, err := fmt.Fprintf(t.to, "ticket %d about %s\n", number, text)
	return number, err
}
