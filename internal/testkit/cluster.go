// Package testkit gives tests a cluster, simulated or real, and things to put in front of it.
package testkit

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// Images are what a cluster's test pods run.
type Images struct {
	Image       string   // has a shell and the usual programs
	BareImage   string   // has no shell
	BareCommand []string // succeeds in BareImage
}

// A Cluster is one test's namespace in a cluster. Its methods fail the test on any error.
type Cluster struct {
	Config    *rest.Config
	Namespace string
	Images
	// Sim is nil if the cluster is real.
	Sim *sim.Cluster

	t       testing.TB
	dynamic dynamic.Interface
}

// Simulated returns a new simulator behind [Serve], so that proxies can stand in front of it.
func Simulated(t testing.TB) *Cluster {
	t.Helper()
	simulator := sim.New(sim.Options{})
	Must(t, simulator.Define(sim.Program{Name: "/sleep", Script: `[ "$1" = 0 ]`}))
	c := newCluster(t, Serve(t, simulator), Images{"busybox", "distroless", []string{"/sleep", "0"}})
	t.Cleanup(simulator.Close)
	c.Sim = simulator
	return c
}

// Real returns a new namespace in the cluster of a kubeconfig, and deletes it after the test.
func Real(t testing.TB, kubeconfig string, images Images) *Cluster {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Must(t, err)
	Must(t, rest.LoadTLSFiles(config))
	config.CAFile, config.CertFile, config.KeyFile = "", "", ""
	c := newCluster(t, config, images)
	t.Cleanup(func() {
		if err := c.delete("v1/Namespace", c.Namespace); !apierrors.IsNotFound(err) { // the test may have done so
			Must(t, err)
		}
	})
	Eventually(t, "the namespace's service account", func() bool {
		_, err := c.Resource("v1/ServiceAccount").Get(t.Context(), "default", metav1.GetOptions{})
		return err == nil
	})
	return c
}

func newCluster(t testing.TB, config *rest.Config, images Images) *Cluster {
	t.Helper()
	config.QPS = -1
	httpClient, err := rest.HTTPClientFor(config)
	Must(t, err)
	t.Cleanup(func() { utilnet.CloseIdleConnectionsFor(httpClient.Transport) }) // a real server leaves them open
	client, err := dynamic.NewForConfigAndClient(config, httpClient)
	Must(t, err)
	c := &Cluster{Config: config, Namespace: "kstar-test-" + rand.String(8), Images: images, t: t, dynamic: client}
	c.Create("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}")
	return c
}

// connKey gives, in the context of a request to [Serve], its connection.
type connKey struct{}

// Serve starts a TLS server that speaks HTTP/2 and HTTP/1.1, and returns the way to it. See also [InBubble].
func Serve(t testing.TB, handler http.Handler) *rest.Config {
	listener, plain := listen(t)
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: handler, ReadHeaderTimeout: bounded.Patience,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ErrorLog: log.New(io.Discard, "", 0), // tests cut connections on purpose
	}}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	if isInBubble(t) {
		server.Start()
		return plain
	}
	server.TLS = &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12,
		Certificates: []tls.Certificate{loopbackCertificate()}, CurvePreferences: []tls.CurveID{tls.X25519},
		ClientAuth: tls.RequestClientCert,
	}
	server.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	// A later server may get the same port, and package remotecommand must not take it for this one.
	authority = append([]byte(rand.String(16)+"\n"), authority...)
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
}

// Resource returns a client for a kind, which is written as "v1/Pod" or "apps/v1/Deployment".
func (c *Cluster) Resource(kind string) dynamic.ResourceInterface {
	split := strings.LastIndexByte(kind, '/')
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(kind[:split], kind[split+1:]))
	if slices.Contains([]string{"namespaces", "nodes", "customresourcedefinitions"}, resource.Resource) {
		return c.dynamic.Resource(resource)
	}
	return c.dynamic.Resource(resource).Namespace(c.Namespace)
}

func (c *Cluster) expand(text string) string {
	return strings.NewReplacer("$NAMESPACE", c.Namespace, "$IMAGE", c.Image, "$BARE_IMAGE", c.BareImage).Replace(text)
}

// Create creates the object in a YAML manifest, which is formatted with args.
// $NAMESPACE, $IMAGE and $BARE_IMAGE stand for the cluster's.
func (c *Cluster) Create(manifest string, args ...any) *unstructured.Unstructured {
	c.t.Helper()
	created, err := c.create(fmt.Sprintf(manifest, args...))
	Must(c.t, err)
	return created
}

func (c *Cluster) create(manifest string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(c.expand(manifest)), object); err != nil {
		return nil, err
	}
	return c.Resource(object.GetAPIVersion()+"/"+object.GetKind()).Create(context.Background(), object,
		metav1.CreateOptions{})
}

// Patch applies a merge patch in YAML to an object, or to its subresource.
func (c *Cluster) Patch(kind, name, patch string, subresource ...string) {
	c.t.Helper()
	Must(c.t, c.patch(kind, name, patch, subresource...))
}

func (c *Cluster) patch(kind, name, patch string, subresource ...string) error {
	body, err := yaml.YAMLToJSON([]byte(c.expand(patch)))
	if err == nil {
		_, err = c.Resource(kind).Patch(context.Background(), name, types.MergePatchType, body,
			metav1.PatchOptions{}, subresource...)
	}
	return err
}

// Delete deletes an object, and does not wait for it to go.
func (c *Cluster) Delete(kind, name string) {
	c.t.Helper()
	Must(c.t, c.delete(kind, name))
}

func (c *Cluster) delete(kind, name string) error {
	return c.Resource(kind).Delete(context.Background(), name, metav1.DeleteOptions{})
}

// StartShellPod starts a pod with a shell, labelled app=NAME, and waits until it is ready.
func (c *Cluster) StartShellPod(name string) {
	c.t.Helper()
	c.startPod(name, `image: "$IMAGE", command: [sleep, "86400"]`)
}

// StartBarePod does the same for a pod with no shell.
func (c *Cluster) StartBarePod(name string) {
	c.t.Helper()
	c.startPod(name, `image: "$BARE_IMAGE"`)
}

func (c *Cluster) startPod(name, container string) {
	c.t.Helper()
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}},
		spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, %s}]}}`, name, container)
	c.AwaitReady(name)
}

// AwaitReady waits until a pod's Ready condition is true.
func (c *Cluster) AwaitReady(name string) {
	c.t.Helper()
	Eventually(c.t, "pod "+name+" to be ready", func() bool {
		pod, err := c.Resource("v1/Pod").Get(c.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return false
		}
		conditions, _, _ := unstructured.NestedSlice(pod.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(item any) bool {
			condition, _ := item.(map[string]any)
			return condition["type"] == "Ready" && condition["status"] == "True"
		})
	})
}

// Kubeconfig returns a kubeconfig with one context, named test, for config and the namespace.
func (c *Cluster) Kubeconfig(config *rest.Config) *clientcmdapi.Config {
	var proxyURL string
	if config.Proxy != nil {
		proxy, err := config.Proxy(&http.Request{})
		Must(c.t, err)
		proxyURL = proxy.String()
	}
	return &clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: c.Namespace}},
		Clusters: map[string]*clientcmdapi.Cluster{"test": {
			Server: config.Host, CertificateAuthorityData: config.CAData, ProxyURL: proxyURL,
			TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Exec: config.ExecProvider,
			Token: config.BearerToken, Impersonate: config.Impersonate.UserName,
		}},
	}
}

// WriteKubeconfig saves a kubeconfig for the length of the test, and returns its path.
func WriteKubeconfig(t testing.TB, kubeconfig *clientcmdapi.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

// IgnoreServerWaits tells goleak of bounded waits in the libraries that test servers and relays are built on. kstar's
// client uses none. Two are for the streams of an exec or a forward whose client has gone, and last 30 s. The other
// lasts a second, for someone to take the error of closing a connection that was cut.
func IgnoreServerWaits() []goleak.Option {
	return []goleak.Option{
		goleak.IgnoreTopFunction("k8s.io/cri-streaming/pkg/streaming/remotecommand.(*v4ProtocolHandler).waitForStreams"),
		goleak.IgnoreTopFunction("k8s.io/cri-streaming/pkg/streaming/portforward.(*httpStreamHandler).monitorStreamPair"),
		goleak.IgnoreTopFunction("github.com/moby/spdystream.(*Connection).shutdown"),
	}
}

// RunManyAtOnce is for a TestMain whose tests mostly wait. It lets more of them run at once than
// there are cores, unless the -parallel flag says otherwise.
func RunManyAtOnce() {
	debug.SetGCPercent(400) // each SPDY connection leaves about a MiB of garbage
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
}

// ForgetUserSettings unsets the variables that stand in for kstar's flags, for tests that pass their environment on
// to it.
func ForgetUserSettings() {
	for _, name := range []string{"KSTAR_LIB", "KSTAR_DEBUG_IMAGE"} {
		if err := os.Unsetenv(name); err != nil {
			panic(err)
		}
	}
}

// Must fails the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantLines fails the test unless got and want are equal, and shows where they begin to differ.
func WantLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s: got %d lines, want %d; from line %d on, got %.80q, want %.80q",
				what, len(got), len(want), i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
		}
	}
}
