package main

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	testscript.Main(manyAtOnce{m}, map[string]func(){"kstar": main})
}

// manyAtOnce changes the flags only where tests run, and not where this binary acts as kstar.
type manyAtOnce struct{ *testing.M }

func (m manyAtOnce) Run() int {
	testkit.RunManyAtOnce()
	return m.M.Run()
}

func TestCLI(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "../../testdata/cli",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":  statusCommand,
			"cluster": clusterCommand,
		},
	})
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value("t").(testing.TB) }

// status N PROGRAM ARG... runs a program, which must exit with N.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if exit, ok := ts.Exec(args[1], args[2:]...).(interface{ ExitCode() int }); ok {
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("got status %d, want %s", got, args[0])
	}
}

// cluster NAME POD... starts a simulator, and writes the kubeconfig NAME with a context NAME.
// It sets $NAME_namespace.
func clusterCommand(ts *testscript.TestScript, _ bool, args []string) {
	name, c := args[0], testkit.Simulated(testOf(ts))
	for _, pod := range args[1:] {
		c.StartShellPod(pod)
	}
	encoded, err := clientcmd.Write(*c.Kubeconfig(c.Config))
	ts.Check(err)
	renamed := strings.ReplaceAll(string(encoded), ": test\n", ": "+name+"\n")
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(renamed), 0o600))
	ts.Setenv(name+"_namespace", c.Namespace)
}
