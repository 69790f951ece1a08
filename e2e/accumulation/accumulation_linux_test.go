package accumulation

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"strings"
	"sync"
	"testing"

	"go.starlark.net/starlark"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/remotecommand"
	"github.com/kstar-run/kstar/runtime"
)

const (
	accumulationScript = "calls.star"
	// measuredVariable has the kubeconfig of the process that is measured.
	measuredVariable = "KSTAR_MEASURED_KUBECONFIG"
	fewCalls         = 4
)

func TestMain(m *testing.M) {
	if os.Getenv(measuredVariable) == "" {
		klog.SetSlogLogger(slog.New(slog.DiscardHandler))
		testkit.RunManyAtOnce()
	}
	m.Run()
}

// Ten times as many calls in one run leave the same heap, goroutines and descriptors. The calls of each function are
// made by a process of their own, which does not have the cluster in it.
func TestNothingAccumulates(t *testing.T) {
	script, err := os.ReadFile(accumulationScript)
	testkit.Must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^def (\w+)\(`).FindAllStringSubmatch(string(script), -1) {
		t.Run(match[1], func(t *testing.T) {
			if kubeconfig := os.Getenv(measuredVariable); kubeconfig != "" {
				measure(t, kubeconfig, string(script), match[1])
				return
			}
			t.Parallel()
			rerunInANewProcess(t)
		})
	}
}

// userCertificate is made once, as its RSA key is costly.
var userCertificate = sync.OnceValues(func() ([]byte, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("user", nil, nil)
	return append(certificate, key...), err
})

func rerunInANewProcess(t *testing.T) {
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {key: hunter22}}")
	certificateAndKey, err := userCertificate()
	testkit.Must(t, err)
	kubeconfig := c.Kubeconfig(c.Config)
	user, cluster := kubeconfig.AuthInfos["test"], kubeconfig.Clusters["test"]
	user.ClientCertificate, user.ClientKey = temporaryFile(t, certificateAndKey), temporaryFile(t, certificateAndKey)
	cluster.CertificateAuthority, cluster.CertificateAuthorityData = temporaryFile(t, c.Config.CAData), nil

	measured := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$", "-test.v")
	measured.Env = append(os.Environ(), measuredVariable+"="+testkit.WriteKubeconfig(t, kubeconfig))
	output, err := measured.CombinedOutput()
	if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatal(err)
	}
}

func TestEveryBuiltinThatCanWaitIsMeasured(t *testing.T) {
	script, err := os.ReadFile(accumulationScript)
	testkit.Must(t, err)
	for _, module := range builtins.Modules(builtins.Options{}) {
		for _, builtin := range module.Builtins {
			name := module.Name + "." + builtin.Name
			// pod.shell is pod.exec or pod.debug on a terminal, which the measured process lacks.
			if strings.Contains(builtin.Params, "timeout:") && name != "pod.shell" && !strings.Contains(string(script), name) {
				t.Errorf("%s does not call %s", accumulationScript, name)
			}
		}
	}
}

func temporaryFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func measure(t *testing.T, kubeconfig, script, function string) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, nil)
	config, err := loader.ClientConfig()
	testkit.Must(t, err)
	namespace, _, err := loader.Namespace()
	testkit.Must(t, err)
	client, err := core.New(config, core.Options{Namespace: namespace, Audit: core.NewAudit(io.Discard)})
	testkit.Must(t, err)
	defer client.Close()
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer web.Close()
	modules := builtins.Modules(builtins.Options{Client: client, LocalFiles: true, LocalCommands: true, HTTP: web.Client()})
	rt := runtime.New(runtime.Options{Modules: append(modules, hostModule(config, namespace, web.URL))})

	t.Chdir(t.TempDir())
	console := rt.Console(runtime.RunOptions{})
	defer console.Close(t.Context(), nil)
	eval := func(code string) {
		if _, err := console.Eval(bounded.Context(t), runtime.Text("input", code)); err != nil {
			t.Fatal(fault.Report(err))
		}
	}
	eval(script)
	growTheScheduler()
	eval(fmt.Sprintf("for _ in range(%d): %s()", fewCalls, function))
	few := currentUsage(t)
	eval(fmt.Sprintf("for _ in range(%d): %s()", 9*fewCalls, function))
	var many usage
	defer func() { t.Logf("%+v, and then %+v", few, many) }()
	// What a script has dropped is closed some seconds after the collector has found that.
	testkit.Eventually(t, "ten times as many calls to have left no more", func() bool {
		many = currentUsage(t)
		return many.isAtMost(few)
	})
}

// growTheScheduler has Go make more goroutines and threads than any function needs at once. Go keeps their records in
// the heap for good, where they would count as left by the calls.
func growTheScheduler() {
	const goroutines, threads = 500, 20
	var started, ended sync.WaitGroup
	started.Add(goroutines)
	for i := range goroutines {
		ended.Go(func() {
			if i < threads {
				goruntime.LockOSThread()
				defer goruntime.UnlockOSThread()
			}
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
}

type usage struct{ heap, goroutines, descriptors int }

func currentUsage(t *testing.T) usage {
	goruntime.GC()
	goruntime.GC() // the first leaves what is in a sync.Pool
	var memory goruntime.MemStats
	goruntime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/proc/self/fd")
	testkit.Must(t, err)
	return usage{heap: int(memory.HeapAlloc), goroutines: goruntime.NumGoroutine(), descriptors: len(descriptors)}
}

// isAtMost allows for a spare connection, and for buffers and tables that have grown to their working size.
func (u usage) isAtMost(other usage) bool {
	return u.heap <= other.heap+64<<10 && u.goroutines <= other.goroutines+4 && u.descriptors <= other.descriptors+2
}

// hostModule does what a Go program does for each of its requests.
func hostModule(config *rest.Config, namespace, webURL string) runtime.Module {
	action := func(name string, do func(context.Context) error) runtime.Builtin {
		return runtime.Builtin{Name: name, Fn: func(call *runtime.Call) (starlark.Value, error) {
			return nil, runtime.Block(call, "", do)
		}}
	}
	return runtime.Module{Name: "host", Values: starlark.StringDict{"url": starlark.String(webURL)}, Builtins: []runtime.Builtin{
		action("use_a_new_client", func(ctx context.Context) error {
			client, err := core.New(config, core.Options{Namespace: namespace})
			if err != nil {
				return err
			}
			defer client.Close()
			_, err = client.Exec(ctx, core.Target{Name: "bb"}, core.ExecOptions{Command: []string{"true"}})
			return err
		}),
		action("use_a_new_executor", func(ctx context.Context) error {
			u, _ := url.Parse(config.Host + "/api/v1/namespaces/" + namespace + "/pods/bb/exec?command=true&container=main&stdout=true")
			executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, u)
			if err != nil {
				return err
			}
			return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: io.Discard})
		}),
	}}
}
