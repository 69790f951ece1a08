package builtins_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

func serve(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "[%q, %q, %q]", r.Method, r.Header.Get("X-Token"), body)
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", r.URL.Query().Get("to"))
		http.Error(w, "why", code)
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") })
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server
}

func TestFilesRequestsAndLocalPrograms(t *testing.T) {
	t.Parallel()
	server, other, closed := serve(t), serve(t), serve(t)
	closed.Close()
	modules := builtins.Modules(builtins.Options{LocalFiles: true, LocalCommands: true, HTTP: server.Client()})
	rt := runtime.New(runtime.Options{Modules: append(modules, testrun.Assert(),
		runtime.Module{Values: starlark.StringDict{
			"DIR": starlark.String(t.TempDir()), "TOKEN": data.NewSecret("hunter2"),
			"URL": starlark.String(server.URL), "OTHER": starlark.String(other.URL), "CLOSED": starlark.String(closed.URL),
		}})})
	program, err := rt.Compile(runtime.File("testdata/host.star"))
	testkit.Must(t, err)
	for _, name := range program.Functions() {
		t.Run(name, func(t *testing.T) {
			if _, err := rt.Run(bounded.Context(t), program, runtime.RunOptions{Entry: name}); err != nil {
				t.Error(fault.Report(err))
			}
		})
	}
}

func TestNothingOfTheHostIsGrantedByDefault(t *testing.T) {
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{})})
	for _, code := range []string{
		`fs.read("a")`, `fs.write("a", "")`, `fs.open("a")`, `fs.exists("a")`, `fs.glob("*")`, `local.exec("true")`,
		`http.get("")`, `http.post("")`, `http.request("PUT", "")`, `k8s.contexts()`, `confirm("?")`,
	} {
		program, err := rt.Compile(runtime.Text("t.star", code))
		testkit.Must(t, err)
		if _, err := rt.Run(bounded.Context(t), program, runtime.RunOptions{}); fault.KindOf(err) != fault.Denied {
			t.Errorf("%s: got %v", code, err)
		}
	}
}

func TestAnIdleWatchIsNotAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := kstartest.New(kstartest.Options{})
		defer cluster.Close()
		client, err := core.New(cluster.Config(), core.Options{})
		testkit.Must(t, err)
		defer client.Close()
		rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
		program, err := rt.Compile(runtime.Text("t.star",
			`list(pod.watch(timeout = "1m")); list(pod.follow(selector = "a=b", timeout = "1m")); sleep(11)`))
		testkit.Must(t, err)
		var log strings.Builder
		_, err = rt.Run(bounded.Context(t), program, runtime.RunOptions{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil || strings.Count(log.String(), "still waiting") != 1 || !strings.Contains(log.String(), "a sleep") {
			t.Errorf("got %v and %s", err, &log)
		}
	})
}
