//go:build linux

package kubectl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientgo "k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"
	"k8s.io/kubectl/pkg/cmd/cp"
	kubectlexec "k8s.io/kubectl/pkg/cmd/exec"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/remotecommand"
)

// An executor puts a constructor beneath kubectl's commands, where kubectl has its own.
type executor struct {
	construct func(*rest.Config, string, *url.URL) (clientgo.Executor, error)
	patience  time.Duration
}

func (e executor) Execute(
	u *url.URL, config *rest.Config, stdin io.Reader, stdout, stderr io.Writer, tty bool, sizes clientgo.TerminalSizeQueue,
) error {
	return e.ExecuteWithContext(context.Background(), u, config, stdin, stdout, stderr, tty, sizes)
}

func (e executor) ExecuteWithContext(ctx context.Context,
	u *url.URL, config *rest.Config, stdin io.Reader, stdout, stderr io.Writer, tty bool, sizes clientgo.TerminalSizeQueue,
) error {
	constructed, err := e.construct(config, "POST", u)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	return constructed.StreamWithContext(ctx,
		clientgo.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr, Tty: tty, TerminalSizeQueue: sizes})
}

var kstar = executor{remotecommand.NewSPDYExecutor, 3 * time.Minute}

func newCluster(t *testing.T) *testkit.Cluster {
	kubeconfig := os.Getenv("KSTAR_E2E_KUBECONFIG")
	if kubeconfig == "" {
		t.Fatal("set KSTAR_E2E_KUBECONFIG, or use make e2e")
	}
	c := testkit.Real(t, kubeconfig, testkit.Images{Image: os.Getenv("KSTAR_E2E_IMAGE")})
	c.StartShellPod("bb")
	return c
}

func kubectlExec(
	t *testing.T, c *testkit.Cluster, via *rest.Config, e executor, stdin io.Reader, stdout io.Writer, script string,
) error {
	config, err := factoryOf(t, c, via).ToRESTConfig()
	if err != nil {
		return err
	}
	pods := kubernetes.NewForConfigOrDie(config).CoreV1()
	return (&kubectlexec.ExecOptions{
		StreamOptions: kubectlexec.StreamOptions{
			Namespace: c.Namespace, PodName: "bb", Stdin: stdin != nil,
			IOStreams: genericiooptions.IOStreams{In: stdin, Out: stdout, ErrOut: io.Discard},
		},
		Command: []string{"sh", "-c", script}, Executor: e, PodClient: pods, Config: config,
	}).Run()
}

func factoryOf(t *testing.T, c *testkit.Cluster, config *rest.Config) cmdutil.Factory {
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.CacheDir = new(testkit.WriteKubeconfig(t, c.Kubeconfig(config))), new(t.TempDir())
	return cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(flags))
}

func kubectlCopy(t *testing.T, c *testkit.Cluster, from, to string) {
	factory, streams := factoryOf(t, c, c.Config), genericiooptions.NewTestIOStreamsDiscard()
	options := cp.NewCopyOptions(streams)
	testkit.Must(t, options.Complete(factory, cp.NewCmdCp(factory, streams), []string{from, to}))
	options.Executor = kstar
	testkit.Must(t, options.Run())
}

func codeOf(err error) int {
	if exit, ok := errors.AsType[utilexec.CodeExitError](err); ok {
		return exit.Code
	}
	return -1
}

func TestKubectlsExecAndCopy(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	content := bytes.Repeat([]byte("\x00\xff\x1e\r\nend\n"), 1<<20)
	var stdout bytes.Buffer
	err := kubectlExec(t, c, c.Config, kstar, bytes.NewReader(content), &stdout, "cat; exit 7")
	if codeOf(err) != 7 || !bytes.Equal(stdout.Bytes(), content) {
		t.Errorf("got %v, and %d of %d bytes", err, stdout.Len(), len(content))
	}

	testkit.Must(t, os.MkdirAll(filepath.Join(dir, "tree/sub"), 0o755))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "tree/sub/file"), content, 0o644))
	kubectlCopy(t, c, filepath.Join(dir, "tree"), "bb:/tmp")
	kubectlCopy(t, c, "bb:/tmp/tree", filepath.Join(dir, "back"))
	if back, err := os.ReadFile(filepath.Join(dir, "back/sub/file")); !bytes.Equal(back, content) {
		t.Errorf("got back %d of %d bytes (%v)", len(back), len(content), err)
	}
}

type sizes chan clientgo.TerminalSize

func (s sizes) Next() *clientgo.TerminalSize {
	if size, open := <-s; open {
		return &size
	}
	return nil
}

func TestATerminalWithOnlyTheRightToExec(t *testing.T) {
	c := newCluster(t)
	c.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: exec},
		rules: [{apiGroups: [""], resources: [pods/exec], verbs: [create]}]}`)
	c.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: exec},
		roleRef: {kind: Role, name: exec}, subjects: [{kind: User, name: only-exec}]}`)
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = "only-exec"
	u, err := url.Parse(config.Host + "/api/v1/namespaces/" + c.Namespace + "/pods/bb/exec")
	testkit.Must(t, err)
	const script = `until [ "$(stty size)" = "31 97" ]; do sleep 0.1; done; read -r code; exit $code`
	u.RawQuery = url.Values{"command": {"sh", "-c", script}, "stdin": {"1"}, "stdout": {"1"}, "tty": {"1"}}.Encode()
	testkit.Eventually(t, "the role to take effect", func() bool {
		queue := make(sizes, 2)
		queue <- clientgo.TerminalSize{Width: 80, Height: 24}
		queue <- clientgo.TerminalSize{Width: 97, Height: 31}
		close(queue)
		idle, keyboard := io.Pipe()
		defer keyboard.Close()
		err = kstar.Execute(u, config, io.MultiReader(strings.NewReader("7\r"), idle), io.Discard, nil, true, queue)
		return err == nil || !strings.Contains(err.Error(), "forbidden")
	})
	if codeOf(err) != 7 {
		t.Errorf("got %v", err)
	}
}

// TestFaults also prints the table in docs/embedding.md.
func TestFaults(t *testing.T) {
	lab := os.Getenv("KSTAR_E2E_LAB")
	if lab == "" {
		t.Skip("only the lab's components can be killed")
	}
	c := newCluster(t)
	const hang = 25 * time.Second
	webSocket := func(config *rest.Config, _ string, u *url.URL) (clientgo.Executor, error) {
		return clientgo.NewWebSocketExecutor(config, "GET", u.String())
	}
	executors := []executor{{clientgo.NewSPDYExecutor, hang}, {webSocket, hang}, kstar}
	table := "| fault | client-go (SPDY) | client-go (WebSocket) | kstar |"
	for _, fault := range []string{"close", "reset", "stall", "kube-apiserver", "kubelet", "containerd"} {
		testkit.Eventually(t, "exec", func() bool {
			return kubectlExec(t, c, c.Config, executor{kstar.construct, 10 * time.Second}, nil, io.Discard, "true") == nil
		})
		network, outcomes := testkit.NewNetwork(t, c.Config), make([]string, len(executors))
		var started, ended sync.WaitGroup
		for i, e := range executors {
			started.Add(1)
			hasStarted := sync.OnceFunc(started.Done)
			ended.Go(func() {
				defer hasStarted()
				outcomes[i] = describe(kubectlExec(t, c, network.Config, e, nil, testkit.OnOutput(hasStarted), "echo; sleep 600; exit 7"))
			})
		}
		if started.Wait(); strings.HasPrefix(fault, "kube") || fault == "containerd" {
			testkit.Must(t, exec.CommandContext(t.Context(), lab, "restart", fault).Run())
		} else {
			network.Strike(testkit.Fault(fault))
		}
		if ended.Wait(); outcomes[2] != "unknown outcome" {
			t.Errorf("%s: got %s", fault, outcomes[2])
		}
		table += "\n| " + fault + " | " + strings.Join(outcomes, " | ") + " |"
	}
	t.Log("\n" + table)
}

func describe(err error) string {
	switch {
	case err == nil:
		return "nil"
	case errors.Is(err, context.DeadlineExceeded):
		return "hangs"
	case codeOf(err) >= 0:
		return fmt.Sprint("code ", codeOf(err))
	case errors.Is(err, remotecommand.ErrOutcomeUnknown):
		return "unknown outcome"
	}
	return "an error"
}
