package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// A Program stands in for one that real images have. Of two for the same pod, the later counts.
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

// A TestProgram is a [Program] with what only the tests of runbooks can give it.
type TestProgram struct {
	Program
	// Func takes the place of a Script.
	Func func(ctx context.Context, where Command, in shell.Invocation) (exitCode int)
	// Local puts it on the machine of [Cluster.RunLocal], and in no pod.
	Local bool
}

// A program has been checked, and has a script or a function.
type program struct {
	TestProgram
	isIn func(pod object) bool
}

// podFilter returns the test for the pods in which something has been defined.
func podFilter(namespace, name, selector string) (func(pod object) bool, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	return func(pod object) bool {
		return pod != nil && anyOr(namespace, pod.GetNamespace()) && anyOr(name, pod.GetName()) &&
			parsed.Matches(labels.Set(pod.GetLabels()))
	}, nil
}

func compile(p TestProgram) (program, error) {
	isIn, err := podFilter(p.Namespace, p.Pod, p.Selector)
	switch isFixed := p.Stdout != "" || p.Stderr != "" || p.Duration != 0 || p.ExitCode != 0; {
	case err != nil:
		return program{}, err
	case p.Name == "" || strings.ContainsAny(p.Name, " \t\n"):
		return program{}, fmt.Errorf("%q is not a program's name: that is one word, and a script can look at "+
			"the arguments", p.Name)
	case p.Name == "sh":
		return program{}, errors.New("sh cannot be defined: define the programs that its scripts call")
	case isFixed && (p.Script != "" || p.Func != nil):
		return program{}, errors.New("a program has a script or a fixed answer, not both")
	case p.ExitCode < 0 || p.ExitCode > 255:
		return program{}, fmt.Errorf("the exit code %d is not from 0 to 255", p.ExitCode)
	case isFixed:
		p.Func = func(_ context.Context, _ Command, in shell.Invocation) int { return p.Answer(in) }
	}
	return program{TestProgram: p, isIn: isIn}, shell.Check(p.Script)
}

// Answer gives the fixed answer of a program that has no script, and returns its exit code.
func (p Program) Answer(in shell.Invocation) int {
	_, _ = strings.NewReader(p.Stdout).WriteTo(in.Stdout) // a process that has lost its reader is killed
	_, _ = strings.NewReader(p.Stderr).WriteTo(in.Stderr)
	_ = in.Sleep(p.Duration) // the code of one that is killed does not count
	return p.ExitCode
}

// Define adds a program, for the commands and containers that start from now on.
func (c *Cluster) Define(p Program) error { return c.DefineForTest(TestProgram{Program: p}) }

// DefineForTest is [Cluster.Define] for a [TestProgram].
func (c *Cluster) DefineForTest(p TestProgram) error {
	compiled, err := compile(p)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.programs = append(c.programs, compiled)
	}
	return err
}

// definitionOf returns the program that has been defined under a name for a container, or nil. The zero key stands
// for the local machine. The caller holds the lock.
func (c *Cluster) definitionOf(pod key, container, name string) *shell.Definition {
	isLocal := pod == key{}
	for _, p := range slices.Backward(c.programs) {
		if p.Name != name || p.Local != isLocal || !isLocal && !p.isIn(c.objects[pod]) {
			continue
		}
		if p.Func == nil {
			return &shell.Definition{Script: p.Script}
		}
		return &shell.Definition{Func: func(ctx context.Context, in shell.Invocation) int {
			return p.Func(ctx, Command{Namespace: pod.namespace, Pod: pod.name, Container: container}, in)
		}}
	}
	return nil
}

// definitions returns the [shell.Options.Defined] of a container.
func (c *Cluster) definitions(pod key, container string) func(name string) *shell.Definition {
	return func(name string) *shell.Definition {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.definitionOf(pod, container, name)
	}
}

// definesProgramOf reports whether a command line begins with a program that has been defined.
// The caller holds the lock.
func (c *Cluster) definesProgramOf(pod key, argv []string) bool {
	words := strings.Fields(Command{Argv: argv}.Text())
	return len(words) > 0 && c.definitionOf(pod, "", words[0]) != nil
}

// DefinesLocal reports whether a command line begins with a program that has been defined as [TestProgram.Local].
func (c *Cluster) DefinesLocal(argv []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.definesProgramOf(key{}, argv)
}

// RunLocal runs a command on a new machine that has the basic programs and those that are [TestProgram.Local].
// When ctx ends it is killed.
func (c *Cluster) RunLocal(ctx context.Context, command shell.Command) (exitCode int) {
	machine := shell.NewMachine(shell.Options{
		Hostname: "local", Dir: command.Dir, Defined: c.definitions(key{}, ""),
		Warn: c.shellWarner(&c.soundness.first), Resting: func() {},
	})
	defer machine.Wait()
	defer machine.Kill()
	defer context.AfterFunc(ctx, machine.Kill)()
	c.mu.Lock()
	record := c.record(key{}, "", command.Argv, command.Env, false)
	c.mu.Unlock()
	command.Dir, command.UnderShell = "", true
	code, _ := record.run(machine, command) // under a shell, what cannot start has a code
	return code
}
