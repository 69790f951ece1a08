package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/sim/fixture"
)

// noFixture is the value of a bare --sim, which the flag's help shows.
const noFixture = "FILE|FOLDER"

// setFixture is --sim.
func (s *settings) setFixture(path string) error {
	switch {
	case path == "": // as with an unset $FIXTURE
		return errors.New("want a file or a folder; for the built-in cluster, leave out the =")
	case s.sim != "":
		return errors.New("it was given before; put several files into one folder")
	}
	s.sim = path
	return nil
}

func looksLikeFixture(path string) bool {
	info, err := os.Stat(path) //nolint:gosec // the user's choice
	return err == nil && info.IsDir() || fixture.HasExtension(path)
}

// A simulation is the connection that --sim asks for.
type simulation struct {
	settings *settings
	cluster  *sim.Cluster
	only     *core.Client
}

func (s simulation) client(contextName string) (*core.Client, error) {
	if name := cmp.Or(contextName, s.settings.overrides.CurrentContext); name != "" && name != sim.ContextName {
		if err := s.settings.permitContext(name); err != nil {
			return nil, err
		}
	}
	return s.only, s.cluster.StandFor(contextName)
}

func (s simulation) contexts() ([]string, string, error) { return s.cluster.Contexts() }
func (s simulation) unanswered() error                   { return s.cluster.Unrecorded() }

func (s simulation) close() {
	s.only.Close()
	s.cluster.Close()
}

// guardLocal returns the context for a command's work, which under --sim must not harm this machine.
func (s *settings) guardLocal(ctx context.Context) context.Context {
	if s.sim == "" || s.allowLocal {
		return ctx
	}
	return run.With(ctx, func(r *run.Run) { r.Simulated = true })
}

// needsRealCluster reports whether a flag says how to reach a cluster, and so means nothing for a simulated one.
func (s *settings) needsRealCluster(flag string) bool {
	return s.connection.Lookup(flag) != nil && flag != "namespace" && flag != "context"
}

func simulate(s *settings, logger *slog.Logger) (_ connection, err error) {
	s.connection.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && s.needsRealCluster(flag.Name) {
			err = usageError("--%s has no meaning for a simulated cluster", flag.Name).WithHint("leave out either that or --sim")
		}
	})
	if err != nil {
		return nil, err
	}
	cluster := sim.New(sim.Options{Warn: sim.WarnTo(logger)})
	client, err := s.simulatedClient(cluster, logger)
	if err != nil {
		cluster.Close()
		return nil, err
	}
	notice := "the cluster is simulated, and nothing here reaches a real one"
	if s.allowLocal {
		notice = "the cluster is simulated, but local files, programs and HTTP requests are real"
	}
	logger.Info(notice, "namespace", client.Namespace())
	return simulation{settings: s, cluster: cluster, only: client}, nil
}

func (s *settings) simulatedClient(cluster *sim.Cluster, logger *slog.Logger) (*core.Client, error) {
	namespace, err := populate(cluster, s.sim, s.overrides.Context.Namespace)
	if err != nil {
		return nil, err
	}
	config := cluster.Config()
	err = cmp.Or(cluster.StandFor(s.overrides.CurrentContext), s.record.attach(config, sim.ContextName, namespace))
	if err != nil {
		return nil, err
	}
	return core.New(config, s.clientOptions(sim.ContextName, namespace, logger))
}

// populate loads the cluster, and returns the namespace of calls that name none.
func populate(cluster *sim.Cluster, path, given string) (namespace string, err error) {
	home := given // of objects that name no namespace
	if given == core.AllNamespaces {
		home = ""
	}
	if path == noFixture {
		home = cmp.Or(home, "default")
		return cmp.Or(given, home), cluster.LoadDemo(home)
	}
	f, err := fixture.Read(path)
	if err != nil {
		return "", err
	}
	home = cmp.Or(home, f.Namespace(), "default")
	return cmp.Or(given, home), f.Load(cluster, home)
}
