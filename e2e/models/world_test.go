package models

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	kstar "github.com/kstar-run/kstar/runtime"
)

var seeds = flag.Uint64("seeds", testkit.Seeds[uint64](10, 20), "how many random histories each model gets")

var (
	pods        = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	jobs        = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

// A world is a simulated cluster on a test's clock. kstar reaches it through a network that fails, and the
// test through client-go, which sees every change.
type world struct {
	*testing.T
	*rand.Rand
	seed    uint64
	cluster *sim.Cluster
	direct  dynamic.Interface
	network *network

	mu      sync.Mutex
	changes []watch.Event
}

// forEachSeed fails unless at least a tenth of the histories end in success, as the check would then prove little.
func forEachSeed(t *testing.T, test func(*world) (succeeded bool)) {
	t.Parallel()
	var successes uint64
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, cluster: sim.New(sim.Options{}), network: &network{}}
				defer w.cluster.Close()
				config := w.cluster.Config()
				config.QPS = -1
				w.direct = dynamic.NewForConfigOrDie(config)
				if test(w) {
					successes++
				}
			})
		})
	}
	if t.Logf("%d of %d waits succeeded", successes, *seeds); successes < *seeds/10 {
		t.Error("that is too few")
	}
}

func (w *world) resource(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return w.direct.Resource(resource).Namespace("default")
}

func (w *world) decode(manifest string, args ...any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	testkit.Must(w, yaml.Unmarshal(fmt.Appendf(nil, manifest, args...), object))
	return object
}

// create, patch and remove do nothing if the object exists, or does not.
func (w *world) create(resource schema.GroupVersionResource, manifest string, args ...any) {
	w.resource(resource).Create(w.Context(), w.decode(manifest, args...), metav1.CreateOptions{})
}

func (w *world) patch(target, patch string, args ...any) {
	encoded, err := yaml.YAMLToJSON(fmt.Appendf(nil, patch, args...))
	testkit.Must(w, err)
	w.cluster.Patch(sim.Target{Namespace: "default", Name: target}, encoded)
}

func (w *world) remove(target string) {
	w.cluster.Delete(sim.Target{Namespace: "default", Name: target}, nil)
}

// record notes every change of some resources from now on.
func (w *world) record(resources ...schema.GroupVersionResource) {
	for _, resource := range resources {
		watcher, err := w.resource(resource).Watch(w.Context(), metav1.ListOptions{})
		testkit.Must(w, err)
		go func() {
			for change := range watcher.ResultChan() {
				if _, ok := change.Object.(*unstructured.Unstructured); ok {
					w.mu.Lock()
					w.changes = append(w.changes, change)
					w.mu.Unlock()
				}
			}
		}()
	}
}

// A state is the recorded objects at one resource version, by kind and name.
type state map[string]*unstructured.Unstructured

// states returns each that the server has had so far. The first is empty.
func (w *world) states() []state {
	time.Sleep(time.Millisecond) // for the watches to deliver
	w.mu.Lock()
	defer w.mu.Unlock()
	versionOf := func(change watch.Event) int {
		version, _ := strconv.Atoi(change.Object.(*unstructured.Unstructured).GetResourceVersion())
		return version
	}
	states := []state{{}}
	for _, change := range slices.SortedFunc(slices.Values(w.changes), func(a, b watch.Event) int {
		return cmp.Compare(versionOf(a), versionOf(b))
	}) {
		object, next := change.Object.(*unstructured.Unstructured), maps.Clone(states[len(states)-1])
		if next[object.GetKind()+"/"+object.GetName()] = object; change.Type == watch.Deleted {
			delete(next, object.GetKind()+"/"+object.GetName())
		}
		states = append(states, next)
	}
	return states
}

// all returns the objects of a kind, as its Go type.
func all[T any](s state, kind string) (objects []*T) {
	for _, object := range s {
		if typed := new(T); object.GetKind() == kind &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) == nil {
			objects = append(objects, typed)
		}
	}
	return objects
}

// An outcome is how a script ended, and the states that the server had from its start to its end.
type outcome struct {
	err      error
	exitCode int
	states   []state
}

// during runs a script while change is called at random times, and the network fails at random.
// Both stop well before three minutes.
func (w *world) during(script string, change func()) outcome {
	config := w.cluster.Config()
	config.Wrap(w.network.through)
	client, err := core.New(config, core.Options{})
	testkit.Must(w, err)
	defer client.Close()
	rt := kstar.New(kstar.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	program, err := rt.Compile(kstar.Text("wait.star", script))
	testkit.Must(w, err)

	first, done := len(w.states())-1, make(chan outcome, 1)
	go func() {
		result, err := rt.Run(w.Context(), program, kstar.RunOptions{})
		done <- outcome{err, result.ExitCode, w.states()[first:]}
	}()
	for range 30 {
		time.Sleep(time.Duration(1+w.IntN(20)) * 100 * time.Millisecond)
		switch w.IntN(8) {
		case 0:
			w.network.cut(0, false)
		case 1, 2:
			w.network.cut(time.Duration(w.IntN(12))*time.Second, w.IntN(4) > 0)
		}
		change()
	}
	o := bounded.Receive(w, "the script to end", done)
	if o.err != nil && fault.KindOf(o.err) == fault.Mistake {
		w.Fatal(fault.Report(o.err))
	}
	return o
}

// judge checks a wait of three minutes against its condition, and reports whether it succeeded.
func (w *world) judge(o outcome, holds func(state) bool) bool {
	if o.err == nil && !slices.ContainsFunc(o.states, holds) {
		w.Errorf("the wait succeeded, but its condition held in none of the server's %d states", len(o.states))
	}
	if fault.KindOf(o.err) == fault.Timeout && holds(o.states[len(o.states)-1]) {
		w.Errorf("the condition has held for long, and the wait says: %v", o.err)
	}
	return o.err == nil
}

// A network can cut all requests, refuse new ones for a while, and make the watches that resume list again.
type network struct {
	mu      sync.Mutex
	open    []context.CancelFunc
	upAgain time.Time
	expired map[string]bool // the paths whose watch has been told 410 since the history was dropped; nil if it never was
}

func (n *network) cut(outage time.Duration, dropsHistory bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, cancel := range n.open {
		cancel()
	}
	n.open, n.upAgain = nil, time.Now().Add(outage)
	if dropsHistory {
		n.expired = map[string]bool{}
	}
}

func (n *network) through(next http.RoundTripper) http.RoundTripper {
	return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancel(req.Context())
		n.mu.Lock()
		down := time.Now().Before(n.upAgain)
		expires := !down && n.expired != nil && req.URL.Query().Has("watch") && !n.expired[req.URL.Path]
		n.open = append(n.open, cancel)
		if expires {
			n.expired[req.URL.Path] = true
		}
		n.mu.Unlock()
		switch {
		case down:
			return nil, errors.New("the network is down")
		case expires:
			gone := httptest.NewRecorder()
			gone.WriteHeader(http.StatusGone)
			return gone.Result(), nil
		}
		return next.RoundTrip(req.WithContext(ctx))
	})
}
