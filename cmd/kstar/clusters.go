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
	"github.com/kstar-run/kstar/internal/fault/spell"
)

// A connection is the way to a run's clusters.
type connection interface {
	client(contextName string) (*core.Client, error)
	contexts() (names []string, current string, err error)
	// unanswered returns an error if a recording had no answer for a command. A run that went on has not succeeded.
	unanswered() error
	close()
}

// connect uses the simulator if that was asked for, and never otherwise.
func connect(s *settings, logger *slog.Logger) (connection, error) {
	if s.sim != "" {
		return simulate(s, logger)
	}
	c := &clusters{settings: s, logger: logger, clients: map[string]*core.Client{}}
	return c, c.checkAllowed()
}

// checkAllowed finds a slip in --allow-context before anything has run.
func (c *clusters) checkAllowed() error {
	s := c.settings
	if len(s.contexts) == 0 {
		return nil
	}
	if s.overrides.ClusterInfo.Server != "" || s.overrides.Context.Cluster != "" {
		return usageError("--allow-context cannot be used with --server or --cluster, which send a context elsewhere")
	}
	names, _, err := c.contexts()
	if err != nil {
		return err
	}
	for _, name := range s.contexts {
		if !slices.Contains(names, name) {
			missing := noSuchContext(name, names)
			return fault.Wrap(missing, "--allow-context: %w", missing)
		}
	}
	return nil
}

func noSuchContext(name string, names []string) error {
	return fault.New(fault.NotFound, "the kubeconfig has no context %q%s", name, spell.Suggest(name, names)).
		WithHint("its contexts are: %s", cmp.Or(strings.Join(names, ", "), "none"))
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
	names, current, err := c.contexts()
	if err != nil {
		return nil, err
	}
	overrides := c.settings.overrides
	name := cmp.Or(contextName, current)
	if name != "" && !slices.Contains(names, name) {
		return nil, noSuchContext(name, names)
	}
	if err := c.settings.permitContext(name); err != nil {
		return nil, err
	}
	if name != current {
		overrides = forAnotherContext(overrides, name)
	}
	client := c.clients[name]
	if client == nil {
		client, err = c.connect(name, &overrides)
		if err != nil {
			return nil, err
		}
	}
	c.clients[contextName], c.clients[name] = client, client
	return client, nil
}

func (s *settings) loadingRules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = s.kubeconfig, nil
	return rules
}

func (c *clusters) contexts() (names []string, current string, err error) {
	kubeconfig, err := c.settings.loadingRules().Load()
	if err != nil {
		return nil, "", fault.New(fault.Invalid, "cannot read the kubeconfig: %w", err)
	}
	chosen := cmp.Or(c.settings.overrides.CurrentContext, kubeconfig.CurrentContext)
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), chosen, nil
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

func (c *clusters) connect(name string, overrides *clientcmd.ConfigOverrides) (*core.Client, error) {
	rules := c.settings.loadingRules()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fault.New(fault.Unavailable,
			"no cluster is configured: there is no kubeconfig with a current context at %s",
			strings.Join(rules.GetLoadingPrecedence(), " or ")).
			WithHint("set KUBECONFIG, or pass --kubeconfig or --context; to try the script with no cluster, pass --sim")
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the kubeconfig cannot be used: %w", err)
	}
	// The settings of a pod's service account come without the overrides of identity.
	if as := overrides.AuthInfo; as.Impersonate != "" {
		config.Impersonate.UserName, config.Impersonate.UID = as.Impersonate, as.ImpersonateUID
		config.Impersonate.Groups = as.ImpersonateGroups
	}
	if config.ExecProvider != nil {
		config.ExecProvider.PluginPolicy, err = pluginPolicy(c.logger)
		if err != nil {
			return nil, err
		}
	}
	config.UserAgent = "kstar/" + strings.Trim(version(), "()")

	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fault.New(fault.Invalid, "the kubeconfig cannot be used: %w", err)
	}
	if err := c.settings.record.attach(config, name, namespace); err != nil {
		return nil, err
	}
	options := c.settings.clientOptions(name, namespace, c.logger)
	hasOwnCredential := overrides.AuthInfo.Token != "" || overrides.AuthInfo.ClientCertificate != ""
	if kubeconfig, err := loader.RawConfig(); err == nil && kubeconfig.Contexts[name] != nil && !hasOwnCredential {
		options.User = cmp.Or(overrides.Context.AuthInfo, kubeconfig.Contexts[name].AuthInfo)
	}
	return core.New(config, options)
}

func (*clusters) unanswered() error { return nil }

func (c *clusters) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, client := range c.clients {
		client.Close()
	}
}
