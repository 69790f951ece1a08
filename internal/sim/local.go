package sim

import (
	"context"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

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
	record := c.record(key{}, "", command.Argv, false)
	c.mu.Unlock()
	command.Dir, command.UnderShell = "", true
	code, _ := record.run(machine, command) // under a shell, what cannot start has a code
	return code
}
