package e2e

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// runWith runs kstar with a kubeconfig, and returns its output.
func runWith(t *testing.T, c *testkit.Cluster, kubeconfig *clientcmdapi.Config, code string) string {
	t.Helper()
	out, err := command(t, c, c.Config, "kstar", "run", "--kubeconfig", testkit.WriteKubeconfig(t, kubeconfig),
		"-e", code).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(slownessNotice.ReplaceAll(out, nil))
}

func TestProxiesAndServerNames(t *testing.T) {
	t.Parallel()
	for scheme, handshake := range map[string]func(*bufio.Reader, io.Writer) error{"http": acceptConnect, "socks5": acceptSOCKS} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			c := withPods(t)
			server, err := url.Parse(testkit.NewNetwork(t, c.Config).Config.Host)
			testkit.Must(t, err)
			original, err := url.Parse(c.Config.Host)
			testkit.Must(t, err)

			// Only the proxy can reach this name, and only tls-server-name makes the certificate fit it.
			kubeconfig := c.Kubeconfig(c.Config)
			cluster := kubeconfig.Clusters["test"]
			cluster.Server, cluster.TLSServerName = "https://cluster.invalid", original.Hostname()
			cluster.ProxyURL = scheme + "://" + serveProxy(t, server.Host, handshake)
			wantEqual(t, runWith(t, c, kubeconfig, `
print(pod.exec("bb", ["echo", "exec"]).lines)
changes = pod.watch("app=bb", initial = False)
pod.debug("bb", ["true"], image = "`+c.Image+`")
for e in changes:
    exit(0, e.type)`), "[\"exec\"]\nMODIFIED\n")
		})
	}
}

// serveProxy starts a proxy that connects every client to target, whatever it asks for.
func serveProxy(t *testing.T, target string, handshake func(*bufio.Reader, io.Writer) error) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	carry := func(client net.Conn) {
		defer client.Close()
		reader := bufio.NewReader(client)
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close()
		if handshake(reader, client) == nil {
			go func() { io.Copy(server, reader); server.Close() }()
			io.Copy(client, server)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go carry(client)
		}
	}()
	return listener.Addr().String()
}

func acceptConnect(r *bufio.Reader, w io.Writer) error {
	if _, err := http.ReadRequest(r); err != nil {
		return err
	}
	_, err := io.WriteString(w, "HTTP/1.1 200 OK\r\n\r\n")
	return err
}

func acceptSOCKS(r *bufio.Reader, w io.Writer) error {
	// Each message ends in a field with a length before it, and the request in a port too.
	for _, step := range []struct {
		before, after int
		reply         string
	}{{1, 0, "\x05\x00"}, {4, 2, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}} {
		var length uint8
		r.Discard(step.before)
		if err := binary.Read(r, binary.BigEndian, &length); err != nil {
			return err
		}
		r.Discard(int(length) + step.after)
		io.WriteString(w, step.reply)
	}
	return nil
}

func TestACredentialPluginWhoseTokensExpire(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	dir := t.TempDir()
	// A token is the time at which it expires. One may be in flight for a while, but not for the script's sleep.
	gateway := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		expiry, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		if err == nil && time.Since(expiry) < silence*2/3 {
			return false
		}
		http.Error(w, "expired", http.StatusUnauthorized)
		return true
	})
	self, err := os.Executable()
	testkit.Must(t, err)
	gateway.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: self, Env: []clientcmdapi.ExecEnvVar{{Name: pluginLogVariable, Value: filepath.Join(dir, "runs")}},
	}
	runWith(t, c, c.Kubeconfig(gateway), `
pod.exec("bb", ["true"])
sleep("`+(silence+time.Second).String()+`")
parallel(lambda _: pod.exec("bb", ["true"]), range(20))`)

	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	testkit.Must(t, err)
	expiries := strings.Fields(string(runs))
	if len(expiries) < 2 || len(expiries) >= 20 {
		t.Errorf("the plugin ran %d times, want again after the sleep, and not for each item", len(expiries))
	}
}

// pluginLogVariable makes the test binary a credential plugin, which notes each run in that file.
const pluginLogVariable = "KSTAR_TEST_PLUGIN_LOG"

func actAsCredentialPlugin(log string) error {
	expiry := time.Now().Add(silence / 3).UTC().Format(time.RFC3339)
	fmt.Printf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
		"status": {"token": %q, "expirationTimestamp": %[1]q}}`, expiry)
	file, err := os.OpenFile(log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, expiry)
	return err
}

func TestACutDuringDiscoveryIsNoMissingKind(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t) // a real server tells of all APIs in one answer
	for path, kind := range map[string]string{"/api/v1": "cm", "/apis/networking.k8s.io/v1": "netpol"} {
		gateway := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if req.URL.Path == path {
				w.Header().Set("Content-Length", "99") // of which nothing comes
			}
			return req.URL.Path == path
		})
		_, err := connect(t, c, gateway).Watch(bounded.Context(t), kind, core.WatchOptions{})
		wantError(t, err, core.KindUnavailable, "cannot reach")
	}
}
