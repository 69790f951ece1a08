package main

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	testscript.Main(manyAtOnce{m}, map[string]func(){"kstar": boundedMain})
}

// boundedMain is kstar, except that it fails and shows its goroutines where it would hang.
func boundedMain() {
	time.AfterFunc(bounded.Patience, func() {
		debug.SetTraceback("all")
		panic("kstar has hung")
	})
	main()
}

// manyAtOnce changes the flags only where tests run, and not where this binary acts as kstar.
type manyAtOnce struct{ *testing.M }

func (m manyAtOnce) Run() int {
	testkit.RunManyAtOnce()
	testkit.ForgetUserSettings()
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
			"expire":  expireCommand,
		},
	})
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value("t").(testing.TB) }

// status N PROGRAM ARG... runs a program, which must exit with N.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	wantStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func wantStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("got status %d, want %s", got, want)
	}
}

// expire BEGUN N PROGRAM ARG... is status for a program that ends by a time limit, which is written as LIMIT in its
// arguments. BEGUN is a shell command that reads the program's outputs. If it fails, the limit has passed before what
// is to be tested had begun, and the program is run again with a longer one.
func expireCommand(ts *testscript.TestScript, _ bool, args []string) {
	begun, status, program := args[0], args[1], args[2]
	var outcome error
	testkit.WithEnoughTime(testOf(ts), func(limit time.Duration) bool {
		var words []string
		for _, word := range args[3:] {
			words = append(words, strings.ReplaceAll(word, "LIMIT", limit.String()))
		}
		outcome = ts.Exec(program, words...)
		check := exec.CommandContext(testOf(ts).Context(), "sh", "-c", begun)
		check.Dir, check.Stdin = ts.MkAbs("."), strings.NewReader(ts.ReadFile("stdout")+ts.ReadFile("stderr"))
		return check.Run() == nil
	})
	wantStatus(ts, outcome, status)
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
