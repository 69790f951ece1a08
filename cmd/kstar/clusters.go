package main

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubectl's auth providers
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
)

// connect returns the way to a run's clients: the simulator if it was asked for, and never otherwise.
func connect(s *settings, logger *slog.Logger) (clientFor func(contextName string) (*core.Client, error), disconnect func(), err error) {
	if s.sim != "" {
		return simulate(s, logger)
	}
	c := &clusters{settings: s, logger: logger, clients: map[string]*core.Client{}}
	return c.client, c.close, nil
}

// clusters makes a client for each context when a script first needs it, so that a script that
// calls no cluster needs no kubeconfig.
type clusters struct {
	settings *settings
	logger   *slog.Logger

	mu      sync.Mutex
	clients map[string]*core.Client
}

func (c *clusters) client(contextName string) (*core.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.clients[contextName]; client != nil {
		return client, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = c.settings.kubeconfig, nil
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot read the kubeconfig: %w", err)
	}

	overrides := c.settings.overrides
	current := cmp.Or(overrides.CurrentContext, kubeconfig.CurrentContext)
	name := cmp.Or(contextName, current)
	if names := slices.Sorted(maps.Keys(kubeconfig.Contexts)); name != "" && !slices.Contains(names, name) {
		return nil, fault.New(fault.NotFound, "the kubeconfig has no context %q%s", name, spell.Suggest(name, names)).
			WithHint("its contexts are: %s", cmp.Or(strings.Join(names, ", "), "none"))
	}
	if name != current {
		overrides = forAnotherContext(overrides, name)
	}
	client := c.clients[name]
	if client == nil {
		if client, err = c.connect(rules, &overrides); err != nil {
			return nil, err
		}
	}
	c.clients[contextName], c.clients[name] = client, client
	return client, nil
}

// forAnotherContext keeps the namespace and whom to act as. An address or a credential on the
// command line is for its own cluster, and must not be sent to another.
func forAnotherContext(given clientcmd.ConfigOverrides, name string) clientcmd.ConfigOverrides {
	kept := clientcmd.ConfigOverrides{CurrentContext: name}
	kept.Context.Namespace = given.Context.Namespace
	kept.AuthInfo.Impersonate = given.AuthInfo.Impersonate
	kept.AuthInfo.ImpersonateUID = given.AuthInfo.ImpersonateUID
	kept.AuthInfo.ImpersonateGroups = given.AuthInfo.ImpersonateGroups
	return kept
}

func (c *clusters) connect(rules *clientcmd.ClientConfigLoadingRules, overrides *clientcmd.ConfigOverrides) (*core.Client, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fault.New(fault.Unavailable, "no cluster is configured: there is no kubeconfig with a current context at %s",
			strings.Join(rules.GetLoadingPrecedence(), " or ")).
			WithHint("set KUBECONFIG, or pass --kubeconfig or --context; to try the script with no cluster, pass --sim")
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the kubeconfig cannot be used: %w", err)
	}
	// The settings of a pod's service account come without the overrides of identity.
	if as := overrides.AuthInfo; as.Impersonate != "" {
		config.Impersonate.UserName, config.Impersonate.UID, config.Impersonate.Groups = as.Impersonate, as.ImpersonateUID, as.ImpersonateGroups
	}
	config.UserAgent = "kstar/" + strings.Trim(version(), "()")

	namespace := overrides.Context.Namespace
	if namespace == "" {
		if namespace, _, err = loader.Namespace(); err != nil {
			return nil, fault.New(fault.Invalid, "the kubeconfig cannot be used: %w", err)
		}
	}
	return core.New(config, c.settings.clientOptions(namespace, c.logger))
}

func (c *clusters) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		client.Close()
	}
}
