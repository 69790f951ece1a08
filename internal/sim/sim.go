// Package sim is a Kubernetes cluster in one process: an API server, one kubelet, and the least of the controllers.
//
//	cluster := sim.New(sim.Options{})
//	defer cluster.Close()
//	err := cluster.Load(manifests, sim.LoadOptions{Namespace: "default"})
//	client, err := core.New(cluster.Config(), core.Options{})
//
// It keeps objects with resource versions and history, serves lists and watches with the quirks of
// the real server, and speaks the exec protocols through the container runtimes' own library.
// What it does not imitate is an error that says so.
//
// It waits only on channels and timers, so in a [testing/synctest] bubble it runs on that clock.
package sim

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// Options configure a [Cluster]. The zero value is ready to use.
type Options struct {
	// Warn, if not nil, is told once of each thing that a command asks for and does not get.
	// It must not call the cluster.
	Warn func(message string)
	// Record keeps every command for [Cluster.Commands].
	Record bool
}

// A Cluster is safe for concurrent use.
type Cluster struct {
	options   Options
	lifetime  context.Context //nolint:containedctx // containers outlive the requests that start them
	end       context.CancelFunc
	workers   sync.WaitGroup
	listener  *pipe.Listener
	apiServer *http.Server
	turns     turns
	soundness soundness

	mu sync.Mutex
	store
	kinds        servedKinds
	sandboxes    map[types.UID]*sandbox
	contextName  string
	controllers  controllers
	node         string     // on which pods are placed; empty if that is to be worked out
	unscheduled  []key      // the pods that wait for one
	starting     int        // containers that have neither ended nor come to rest
	unconfigured []*sandbox // those with a container that lacks a ConfigMap or a Secret
	programs     []program
	servers      []server
	commands     []*commandRecord
	refusals     []*refusal
	cuts         []*pendingCut
	seenPods     map[string]bool
	watches      int // how many have begun
	namesMade    int // for generateName
	pullFailures []*pullFailure
	origins      map[key]origin // of the pods and workloads that have been loaded
	loadedLogs   map[logKey]*containerLog
	replay       replay
	minorVersion uint
}

// New returns a cluster that has the namespace "default" and nothing else.
func New(options Options) *Cluster {
	c := &Cluster{
		options: options, store: newStore(), kinds: servedKinds(kinds.BuiltIn).with(metricsKind()),
		sandboxes: map[types.UID]*sandbox{},
		seenPods:  map[string]bool{}, origins: map[key]origin{}, loadedLogs: map[logKey]*containerLog{},
		soundness: soundness{warned: map[string]bool{}}, minorVersion: 37,
	}
	c.controllers = controllers{
		byKey: map[key]*controller{}, byPod: map[types.UID]*controller{}, orphans: map[key]orphans{},
	}
	c.lifetime, c.end = context.WithCancel(context.Background())
	c.ensureNamespace(corev1.NamespaceDefault)
	c.listen()
	return c
}

// Close ends the cluster's connections and containers, and waits for them.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.end()
	for _, box := range c.sandboxes {
		box.kill()
	}
	c.mu.Unlock()
	_ = c.apiServer.Close() // the listener's own Close cannot fail
	c.workers.Wait()
}

// spawn runs work on a goroutine that Close waits for, unless the cluster is closing.
// The caller holds the lock.
func (c *Cluster) spawn(work func()) {
	if c.lifetime.Err() == nil {
		c.workers.Go(work)
	}
}

// after calls change with the lock held, once delay has passed. The caller holds the lock.
func (c *Cluster) after(delay time.Duration, change func()) {
	c.spawn(func() {
		if c.pause(delay) {
			c.mu.Lock()
			defer c.mu.Unlock()
			change()
		}
	})
}

// pause reports whether delay passed before the cluster was closed.
func (c *Cluster) pause(delay time.Duration) bool { return clock.Sleep(c.lifetime, delay) == nil }

// Changes returns the resource version, and a channel that is closed when that may have changed.
func (c *Cluster) Changes() (version int, next <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version(), c.changed
}

// notImitated is a 400, as a client would try again after a 501.
func notImitated(format string, args ...any) error {
	return apierrors.NewBadRequest("the simulator does not imitate " + fmt.Sprintf(format, args...))
}
