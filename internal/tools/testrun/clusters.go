package testrun

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

// clusters are those of one test. The first serves the calls that name no context. Until the test sets up another, it
// also stands for any one context that a call does name.
type clusters struct {
	first   *sim.Cluster
	options sim.Options

	mu           sync.Mutex
	firstIsSetUp bool
	named        map[string]*sim.Cluster
}

func newClusters(options sim.Options) *clusters {
	return &clusters{first: sim.New(options), options: options, named: map[string]*sim.Cluster{}}
}

// toSetUp returns the cluster on which a sim call acts, which under k8s.within may be a new one.
func (c *clusters) toSetUp(call *runtime.Call) *sim.Cluster {
	name := run.From(call.Context()).Within.Context
	c.mu.Lock()
	defer c.mu.Unlock()
	if name == "" || c.first.StandsFor(name) {
		c.firstIsSetUp = true
		return c.first
	}
	if c.named[name] == nil {
		c.named[name] = sim.New(c.options)
	}
	return c.named[name]
}

// find returns the cluster of a context. key is empty for the first cluster, and otherwise the context's name.
func (c *clusters) find(contextName string) (_ *sim.Cluster, key string, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.named[contextName] != nil:
		return c.named[contextName], contextName, nil
	case contextName == "" || c.first.StandsFor(contextName):
		return c.first, "", nil
	case len(c.named) > 0:
		names := slices.Sorted(maps.Keys(c.named))
		return nil, "", fault.New(fault.NotFound, "the test has set up no cluster for the context %q%s",
			contextName, spell.Suggest(contextName, names)).WithHint("it has: %s", strings.Join(names, ", "))
	}
	if err := c.first.StandFor(contextName); err != nil {
		return nil, "", fault.Wrap(err, "%w", err).
			WithHint("in the test, set up a cluster for each: k8s.within(set_up, context = %q)", contextName)
	}
	return c.first, "", nil
}

// contexts returns what a kubeconfig would, whose current context is the given one or else the first cluster's.
func (c *clusters) contexts(current string) (names []string, _ string, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	names, nameOfFirst, err := c.first.Contexts()
	if len(c.named) > 0 && !c.firstIsSetUp {
		names = nil
	}
	names = slices.AppendSeq(names, maps.Keys(c.named))
	slices.Sort(names)
	return names, cmp.Or(current, nameOfFirst), err
}

// all returns each by its key, in a fixed order.
func (c *clusters) all() (keys []string, all []*sim.Cluster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys, all = []string{""}, []*sim.Cluster{c.first}
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		keys, all = append(keys, name), append(all, c.named[name])
	}
	return keys, all
}

// commandsByCluster has the keys of clusters.
type commandsByCluster map[string][]sim.Command

// commands returns those that have run so far.
func (c *clusters) commands() commandsByCluster {
	commands := commandsByCluster{}
	keys, all := c.all()
	for i, cluster := range all {
		commands[keys[i]] = cluster.Commands()
	}
	return commands
}

// version grows with each change of an object in any of them.
func (c *clusters) version() (sum int) {
	_, all := c.all()
	for _, cluster := range all {
		version, _ := cluster.Changes()
		sum += version
	}
	return sum
}

// A kubeconfig gives one process, the test or an attempt at a runbook, a client for each cluster that it uses.
type kubeconfig struct {
	clusters *clusters
	current  string // empty unless the process has been given a context
	connect  func(cluster *sim.Cluster, key, contextName string) (*core.Client, error)

	mu      sync.Mutex
	clients map[*sim.Cluster]*core.Client
}

func (k *kubeconfig) client(contextName string) (*core.Client, error) {
	cluster, key, err := k.clusters.find(cmp.Or(contextName, k.current))
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.clients[cluster] != nil {
		return k.clients[cluster], nil
	}
	client, err := k.connect(cluster, key, cmp.Or(contextName, k.current, sim.ContextName))
	if k.clients == nil {
		k.clients = map[*sim.Cluster]*core.Client{}
	}
	k.clients[cluster] = client
	return client, err
}

func (k *kubeconfig) contexts() ([]string, string, error) { return k.clusters.contexts(k.current) }

// namespaceOf returns that of a sim call which names none.
func namespaceOf(call *runtime.Call) string {
	if name := run.From(call.Context()).Within.Namespace; name != "" && name != core.AllNamespaces {
		return name
	}
	return defaultNamespace
}
