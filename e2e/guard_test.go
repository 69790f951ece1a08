package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/runtime"
)

type reach int

const (
	nothing reach = iota // it reaches no cluster's objects, and changes nothing but local files
	reads
	changes
	outside // it may change what is in no cluster
)

// samples has arguments for every builtin that could reach outside a script.
var samples = map[string]struct {
	reach
	args string
}{
	"pod.exec": {changes, `"bb", ["true"]`}, "pod.debug": {changes, `"bb", ["true"]`},
	"pod.stream": {changes, `"bb", ["true"]).wait(`}, "local.stream": {outside, `["true"]`},
	"pod.shell":         {}, // it needs a terminal, and has its guard rails tested with one
	"pod.start":         {changes, `"bb", "true", id = "a"`},
	"pod.debug_session": {changes, `"bb"`}, "pod.evict": {changes, `"bb"`}, "pod.forward": {changes, `"bb", 80`},
	"pod.write": {changes, `"bb", "/a", ""`}, "pod.upload": {changes, `"bb", "lab", "/a"`},
	"pod.read": {reads, `"bb", "/etc/hostname"`}, "pod.download": {reads, `"bb", "/etc/hostname", cluster.folder + "/a"`},
	"pod.watch": {reads, `"app"`}, "pod.status": {reads, `"bb"`}, "pod.list": {reads, `"app"`},
	"pod.join":    {reads, `"bb", "absent"`},
	"pod.session": {reads, `"bb"`}, "pod.logs": {reads, `"bb"`}, "pod.follow": {reads, `"bb"`},
	"pod.wait":   {reads, `"bb"`},
	"k8s.apply":  {changes, `manifest("ConfigMap")`},
	"k8s.create": {changes, `[manifest("ConfigMap"), manifest("Secret")]`},
	"k8s.patch":  {changes, `"pod", "bb", {}`}, "k8s.scale": {changes, `"deploy", "web", 0`},
	"k8s.delete": {changes, `"pod/bb"`}, "lock": {changes, `"a"`},
	"k8s.get": {reads, `"cm/absent"`}, "k8s.list": {reads, `"cm"`}, "k8s.watch": {reads, `"cm"`},
	"k8s.wait":   {reads, `"pod", "bb", "Ready"`},
	"k8s.secret": {reads, `"absent", "key"`}, "k8s.events": {reads, `"pod/bb"`},
	"k8s.diff": {reads, `manifest("ConfigMap")`}, "pod.top": {reads, `"app"`},
	"k8s.raw":      {reads, `"/api/v1/namespaces/%s/pods" % cluster.namespace`},
	"k8s.quantity": {}, "fs.mkdir": {}, "fs.remove": {},
	"local.exec": {outside, `["true"]`}, "http.post": {outside, `"http://127.0.0.1:1"`},
	"http.request":  {outside, `"PUT", "http://127.0.0.1:1"`},
	"pod.status_of": {}, "k8s.merge": {}, "k8s.can_i": {}, "k8s.contexts": {}, "k8s.current": {},
	"k8s.dig": {}, "k8s.to_dict": {}, "k8s.context_of": {}, "k8s.template_replaced": {}, "k8s.within": {}, "k8s.skip_wait": {},
	"http.get": {}, "fs.read": {}, "fs.write": {}, "fs.open": {}, "fs.exists": {}, "fs.glob": {},
}

type guarded struct {
	*testkit.Cluster
	rails    core.Options
	options  builtins.Options
	mu       sync.Mutex
	requests []string // for objects
}

// newGuarded returns a client with these options, in a namespace with the pod bb.
func newGuarded(t *testing.T, options core.Options) *guarded {
	c := newCluster(t)
	c.StartShellPod("bb")
	return guard(t, c, options)
}

func guard(t *testing.T, c *testkit.Cluster, options core.Options) *guarded {
	g := &guarded{Cluster: c, rails: options}
	options.Namespace, options.DebugImage = c.Namespace, c.Image
	client, err := core.New(testkit.Gateway(t, g.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !isDiscovery(req.URL.Path) {
			g.requests = append(g.requests, req.Method+" "+req.URL.Path)
		}
		return false
	}), options)
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	g.options = builtins.Options{
		Client: client, LocalFiles: true, LocalCommands: true, HTTP: &http.Client{}, ReadOnly: options.ReadOnly,
	}
	return g
}

func isDiscovery(path string) bool {
	depth := strings.Count(path, "/")
	return strings.HasPrefix(path, "/apis") && depth <= 3 || strings.HasPrefix(path, "/api") && depth <= 2
}

func (g *guarded) run(t *testing.T, code string) error {
	rt := runtime.New(runtime.Options{Modules: append(builtins.Modules(g.options), g.Module())})
	const prelude = `def manifest(kind, **metadata): return {"apiVersion": "v1", "kind": kind, "metadata": dict(metadata, name = "a")}` + "\n"
	program, err := rt.Compile(runtime.Text("test.star", prelude+code))
	testkit.Must(t, err)
	_, err = rt.Run(bounded.Context(t), program, runtime.RunOptions{})
	return err
}

// sent returns the requests since it was last called.
func (g *guarded) sent() (requests []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	requests, g.requests = g.requests, nil
	return requests
}

// wantDenied takes a new gateway, since the watch request of a call that has returned may still be on its way.
func (g *guarded) wantDenied(t *testing.T, code string) {
	t.Helper()
	g = guard(t, g.Cluster, g.rails)
	if err, requests := g.run(t, code), g.sent(); fault.KindOf(err) != core.KindDenied || len(requests) > 0 {
		t.Errorf("%s: got %v after %q", code, err, requests)
	}
}

func (g *guarded) wantAllowed(t *testing.T, code string) {
	t.Helper()
	if err := g.run(t, code); err != nil && fault.KindOf(err) != core.KindNotFound {
		t.Errorf("%s: %v", code, err)
	}
	g.sent()
}

// eachBuiltin gives a call of each one that reaches something.
func eachBuiltin(t *testing.T, test func(t *testing.T, code string, r reach)) {
	for _, module := range builtins.Modules(builtins.Options{}) {
		if module.Files != nil { // which can only call the others
			continue
		}
		for _, entry := range reference.Entries(module) {
			sample, known := samples[entry.Name]
			if !known {
				t.Errorf("%s has no sample, so nothing shows that it keeps to the guard rails", entry.Name)
			} else if sample.reach != nothing {
				t.Run(entry.Name, func(t *testing.T) { test(t, entry.Name+"("+sample.args+")", sample.reach) })
			}
		}
	}
}

func TestEveryBuiltinKeepsToReadOnly(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, core.Options{ReadOnly: true})
	eachBuiltin(t, func(t *testing.T, code string, r reach) {
		if r == reads {
			g.wantAllowed(t, code)
		} else {
			g.wantDenied(t, code)
		}
	})
	g.wantDenied(t, `pod.exec("bb", "true", resumable = True)`)
	g.wantDenied(t, `pod.debug("bb", "true", copy = True)`)
	g.wantDenied(t, `k8s.delete("pods", selector = "app")`)
	g.wantDenied(t, `k8s.raw("/api/v1/namespaces/default/pods/bb/proxy/quit")`)
	g.wantAllowed(t, `
pod.exec("bb", ["true"], read_only = True)
pod.exec("bb", "true", read_only = True, resumable = True)
pod.start("bb", "sleep 99", id = "a", read_only = True).kill()
local.exec(["true"], read_only = True)
k8s.apply(manifest("ConfigMap"), dry_run = True)
k8s.patch("pod/bb", {}, dry_run = True)
k8s.can_i("get", "pods")`)
	for _, method := range []string{"kill", "discard"} {
		if err := g.run(t, `pod.join("bb", "a").`+method+"()"); fault.KindOf(err) != core.KindDenied {
			t.Errorf("%s: got %v", method, err)
		}
	}
}

func TestEveryBuiltinKeepsToItsNamespaces(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, core.Options{AllowedNamespaces: []string{"default"}})
	eachBuiltin(t, func(t *testing.T, code string, r reach) {
		if r != outside {
			g.wantDenied(t, code)
		}
	})
	for _, code := range []string{
		`k8s.can_i("get", "pods", namespace = "other")`, `k8s.can_i("get", "pods", namespace = "*")`,
		`pod.list(namespace = "*")`, `k8s.watch("cm", namespace = "*")`, `k8s.patch("node", "node-1", {})`,
		`k8s.raw("/api/v1/pods")`, `k8s.raw("/api/v1/nodes/a/proxy/pods")`, `k8s.raw("/api/v1/namespaces/%6Fther/secrets")`,
		`k8s.events()`, `k8s.delete("pods", selector = "app", namespace = "*")`, `pod.logs(selector = "app")`,
		`k8s.delete("ns/default")`, `pod.debug("node/node-1", ["true"], namespace = "default")`,
		`k8s.apply([manifest("ConfigMap", namespace = "default"), manifest("ConfigMap", namespace = "other")])`,
		`k8s.apply([manifest("ConfigMap", namespace = "default"), manifest("Namespace", namespace = "default")])`,
	} {
		g.wantDenied(t, code)
	}
	g.wantAllowed(t, `
k8s.list("nodes")
[k8s.raw(path) for path in ("/version", "/api/v1/nodes", "/api/v1/namespaces/default/pods")]
k8s.can_i("get", "pods", namespace = "default")
k8s.delete(k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "kstar-test-"}}, namespace = "default"))`)
}
