package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var (
	bb, bare = core.Target{Name: "bb"}, core.Target{Name: "bare"}
	binDir   string
)

var transport = flag.String("transport", "auto", "that of the clients for which a test chooses none")

func TestMain(m *testing.M) {
	if log := os.Getenv(pluginLogVariable); log != "" {
		if err := actAsCredentialPlugin(log); err != nil {
			panic(err)
		}
		return
	}
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	testkit.RunManyAtOnce()
	testkit.ForgetUserSettings()
	var err error
	if binDir, err = os.MkdirTemp("", "kstar-e2e"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, append(testkit.IgnoreServerWaits(), goleak.Cleanup(func(code int) {
		os.RemoveAll(binDir)
		os.Exit(code)
	}))...)
}

var buildPrograms = sync.OnceValue(func() error { return buildInto(binDir, "../cmd/kstar", "../examples/embed") })

// buildInto has go run copy the programs into a folder, since that keeps what it has linked in the build cache, and
// go build does not.
func buildInto(folder string, programs ...string) error {
	for _, program := range programs {
		build := exec.Command("go", "run", "-exec", `sh -c 'cp "$0" "$1"'`, program, folder)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	return nil
}

// command returns a command for one of the project's programs, with config as its only cluster.
func command(t *testing.T, c *testkit.Cluster, config *rest.Config, program string, args ...string) *exec.Cmd {
	testkit.Must(t, buildPrograms())
	cmd := exec.CommandContext(bounded.Context(t), filepath.Join(binDir, program), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+testkit.WriteKubeconfig(t, c.Kubeconfig(config)))
	return cmd
}

// withPods returns a cluster with the pods bb and bare.
func withPods(t *testing.T) *testkit.Cluster {
	c := newCluster(t)
	c.StartShellPod("bb")
	c.StartBarePod("bare")
	return c
}

func connect(t *testing.T, c *testkit.Cluster, config *rest.Config) *core.Client {
	client, _ := connectWithLog(t, c, config)
	return client
}

func connectWithLog(t *testing.T, c *testkit.Cluster, config *rest.Config) (*core.Client, *buffer) {
	return connectOver(t, c, config, core.Transport(*transport))
}

func connectOver(t *testing.T, c *testkit.Cluster, config *rest.Config, over core.Transport) (*core.Client, *buffer) {
	log := &buffer{}
	client, err := core.New(config, core.Options{
		Namespace: c.Namespace, DebugImage: c.Image, Transport: over, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	setPeriods(t, client)
	return client, log
}

// A route puts something in front of a cluster, and returns the way through that.
type route func(*testing.T, *rest.Config) *rest.Config

// protocols are the two ways in which exec reaches a cluster.
var protocols = map[string]route{
	"spdy": func(_ *testing.T, config *rest.Config) *rest.Config { return config },
	"websocket": func(t *testing.T, config *rest.Config) *rest.Config {
		return testkit.Gateway(t, config, testkit.RefuseSPDY)
	},
}

// needsStdin skips a test of forEachProtocol that the cluster cannot run. What kstar says there has a test of its own.
func needsStdin(t *testing.T, c *testkit.Cluster, config *rest.Config) {
	if onlyWebSocket := config != c.Config; onlyWebSocket && !hasWebSocketV5(t, c) {
		t.Skip("this cluster takes no stdin over WebSocket")
	}
}

// A timeline runs a test on some clock. It is onClusterClock or onRealClock.
type timeline func(*testing.T, func(*testing.T))

func onRealClock(t *testing.T, test func(*testing.T)) { test(t) }

func forEachProtocol(t *testing.T, on timeline, test func(*testing.T, *testkit.Cluster, *rest.Config)) {
	for name, route := range protocols {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			on(t, func(t *testing.T) {
				c := withPods(t)
				test(t, c, route(t, c.Config))
			})
		})
	}
}

func wantError(t *testing.T, err error, kind, part string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error()+"\n"+fault.HintOf(err), part) {
		t.Fatalf("got error %v (kind %q, hint %q), want kind %q with %q",
			err, fault.KindOf(err), fault.HintOf(err), kind, part)
	}
}

func wantEqual[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}

// A buffer can be read while it is written.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *buffer) await(t *testing.T, part string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("the output %q", part), func() bool { return strings.Contains(b.String(), part) })
}

// silentStdin is for a command that reads nothing. A server that closes with input unread, even only the end of it,
// resets the connection, and the status can be lost with that.
func silentStdin(t *testing.T) io.Reader {
	reader, writer := io.Pipe()
	t.Cleanup(func() { writer.Close() })
	return reader
}
