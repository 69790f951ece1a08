// Package kstartest is a simulated cluster for the tests of programs that embed kstar. It is the one
// that "kstar test" uses.
//
//	cluster := kstartest.New(kstartest.Options{})
//	defer cluster.Close()
//	err := cluster.AddFixture("testdata/shop.yaml")
//	client, err := core.New(cluster.Config(), core.Options{})
//
// It opens no socket and starts no process, and nothing in its containers reaches this machine.
// Make it and its clients inside a [testing/synctest] bubble, and waits cost no real time.
// docs/testing-runbooks.md says how it differs from a cluster.
package kstartest

import (
	"cmp"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/sim/fixture"
)

const defaultNamespace = "default"

// Options configure a [Cluster]. The zero value is ready to use.
type Options struct {
	// Logger is warned of what commands ask for and is not imitated. Nil discards it.
	Logger *slog.Logger
}

// A Cluster is safe for concurrent use.
type Cluster struct{ sim *sim.Cluster }

// New returns a cluster that has the namespace "default" and nothing else.
func New(options Options) *Cluster {
	return &Cluster{sim.New(sim.Options{Warn: sim.WarnTo(options.Logger), Record: true})}
}

// Close ends the cluster's connections and containers, and waits for them.
func (c *Cluster) Close() { c.sim.Close() }

// Config returns the way to the cluster, for core.New or for client-go.
func (c *Cluster) Config() *rest.Config { return c.sim.Config() }

// Add loads manifests in YAML or JSON: all of them, or none. Those that name no namespace go to
// "default". It returns when the containers of their pods have started.
func (c *Cluster) Add(manifests string) error { return c.load(fixture.Parse("manifests", manifests)) }

// AddFixture is [Cluster.Add] for a file or a folder.
func (c *Cluster) AddFixture(path string) error { return c.load(fixture.Read(path)) }

func (c *Cluster) load(f *fixture.Fixture, err error) error {
	if err != nil {
		return err
	}
	return f.Load(c.sim, defaultNamespace)
}

// A Target is an object that a test changes, behind its clients' backs.
type Target struct {
	// Namespace, if empty, is "default".
	Namespace string
	// Name is a pod's, or has a kind before it as kubectl spells it: "cm/settings".
	Name string
}

func (t Target) resolve() sim.Target {
	return sim.Target{Namespace: cmp.Or(t.Namespace, defaultNamespace), Name: t.Name}
}

// Patch merges YAML or JSON into any part of an object, its status too, as kubectl patch does.
func (c *Cluster) Patch(target Target, patch string) error {
	encoded, err := yaml.YAMLToJSONStrict([]byte(patch))
	if err != nil {
		return err
	}
	return c.sim.Patch(target.resolve(), encoded)
}

// Delete begins the deletion of an object. A pod gets its grace period.
func (c *Cluster) Delete(target Target) error { return c.sim.Delete(target.resolve(), nil) }

// SetReady is the verdict of a running pod's readiness probes, until its containers restart.
func (c *Cluster) SetReady(pod Target, ready bool) error { return c.sim.SetReady(pod.resolve(), ready) }

// A Crash is the sudden end of a container.
type Crash struct {
	// Container, if empty, is the one that kubectl would pick.
	Container string
	// ExitCode, if zero, is 137, as after SIGKILL.
	ExitCode int
	// Reason is such as OOMKilled. If empty, it is Error.
	Reason string
}

// Crash kills a container, and returns when the pod's status says so. Its restart policy applies.
func (c *Cluster) Crash(pod Target, crash Crash) error {
	crash.ExitCode = cmp.Or(crash.ExitCode, 137)
	return c.sim.Crash(pod.resolve(), sim.Crash(crash))
}

// A Program stands in for one that real images have.
type Program struct {
	// Name is a word or a path. A word also serves every path that ends in it.
	Name string
	// Script is a shell script, which gets the arguments.
	Script string
	// Without a Script it writes Stdout and Stderr, takes Duration, and exits with ExitCode.
	Stdout, Stderr string
	Duration       time.Duration
	ExitCode       int
	// Namespace, Pod and the label Selector say where it is. Empty means anywhere.
	Namespace, Pod, Selector string
}

// Define adds a program. Of two with one name for the same pod, the later counts.
func (c *Cluster) Define(program Program) error { return c.sim.Define(sim.Program(program)) }

// Err returns an error if a command has not done what it would in a pod, and its exit code may not have shown that:
// it used an option that is not imitated, hid a missing program in a pipeline, or was not in a recording.
// A test that passed then proves nothing, so check this at its end.
func (c *Cluster) Err() error { return c.sim.Unsound() }

// A Command is one that a client ran, by exec or as a debug container.
type Command struct {
	Namespace, Pod, Container string
	// Argv is as the caller gave it. A script is sh, -c and its text.
	Argv []string
	// Env is what an exec added.
	Env map[string]string
	// Stdin is what was sent, up to 1 MiB.
	Stdin string
	// ExitCode is -1 while it runs. It is the true one, whatever the client has learnt.
	ExitCode int
	// Debug is whether it was a debug container's.
	Debug bool
}

// Commands returns the commands in the order in which they started.
func (c *Cluster) Commands() (commands []Command) {
	for _, command := range c.sim.Commands() {
		commands = append(commands, Command(command))
	}
	return commands
}

// A Cut closes the connection of an exec before its exit code. The command goes on.
type Cut struct {
	// Pod is a pod's name, and Command a part of a script or of the words of an argv. Empty means any.
	Pod, Command string
	// After is how long after the command's start it strikes, unless the command ends sooner.
	// Zero means a second.
	After time.Duration
	// Times is how many commands it strikes. Zero means one.
	Times int
}

// CutExec adds a cut, for commands that start from now on.
func (c *Cluster) CutExec(cut Cut) {
	cut.After = cmp.Or(cut.After, time.Second)
	c.sim.CutExec(sim.Cut(cut))
}

// A Refusal makes the API server turn down the requests that match it.
type Refusal struct {
	// Resource is a kind as kubectl spells it, perhaps with a subresource: "cm", "pods/exec".
	// Empty means all.
	Resource string
	// Verb is as in RBAC, and Name an object's. Empty means any.
	Verb, Name string
	// Kind is that of the error that kstar makes of it: "unavailable", "not_found", "conflict",
	// "invalid", or if empty "forbidden".
	Kind string
	// Times is how many requests are refused, and Duration for how long. Zero means no end.
	Times    int
	Duration time.Duration
	// User is whom a client impersonates. Empty means anyone, also a client that impersonates nobody.
	User string
}

// Refuse adds a refusal.
func (c *Cluster) Refuse(refusal Refusal) error { return c.sim.Refuse(sim.Refusal(refusal)) }

// ExpireWatches drops the cluster's history, and ends every open watch with 410 Gone.
func (c *Cluster) ExpireWatches() { c.sim.ExpireWatches() }
