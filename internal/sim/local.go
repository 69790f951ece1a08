package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// DefineLocal adds a program to the machine that stands in for the one on which a script runs.
func (c *Cluster) DefineLocal(p Program) error {
	compiled, err := compile(p)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.localPrograms = append(c.localPrograms, compiled)
	}
	return err
}

func (c *Cluster) localDefinition(name string) *shell.Definition {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(c.localPrograms) {
		if p.Name == name {
			return p.definitionFor(key{}, "")
		}
	}
	return nil
}

// DefinesLocal reports whether a command line begins with a program that has been defined.
func (c *Cluster) DefinesLocal(argv []string) bool {
	words := strings.Fields(Command{Argv: argv}.Text())
	return len(words) > 0 && c.localDefinition(words[0]) != nil
}

// RunLocal runs a command on a new machine that has the basic programs and those of [Cluster.DefineLocal].
// When ctx ends it is killed.
func (c *Cluster) RunLocal(ctx context.Context, command shell.Command) (exitCode int) {
	machine := shell.NewMachine(shell.Options{
		Hostname: "local", Dir: command.Dir, Defined: c.localDefinition, Warn: c.heed(&c.soundness.first), Resting: func() {},
	})
	defer machine.Wait()
	defer machine.Kill()
	defer context.AfterFunc(ctx, machine.Kill)()
	c.mu.Lock()
	record := c.record(key{}, "", command.Argv, false)
	c.mu.Unlock()
	command.Dir, command.UnderShell = "", true
	code, _ := record.run(machine, command) // under a shell, what cannot start has a code
	return code
}
