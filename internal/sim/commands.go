package sim

import (
	"io"
	"maps"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/internal/sim/shell"
)

// maxRecordedStdin is how much of a command's stdin is kept.
const maxRecordedStdin = 1 << 20

// A Command is one that a client ran, by exec or as a debug container.
type Command struct {
	Namespace, Pod, Container string
	// Argv is as the client's caller gave it, without the wrapper. A script is sh, -c and its text.
	Argv []string
	// Env is what an exec added.
	Env map[string]string
	// Stdin is the start of what was sent.
	Stdin string
	// ExitCode is -1 while it runs. It is the true one, whatever the client has learnt.
	ExitCode int
	Debug    bool
}

// Text returns a script's text, or else the words with spaces between them.
func (c Command) Text() string {
	if len(c.Argv) > 2 && c.Argv[0] == "sh" && c.Argv[1] == "-c" {
		return c.Argv[2]
	}
	return strings.Join(c.Argv, " ")
}

// Commands returns the commands in the order in which they started. It needs [Options.Record].
func (c *Cluster) Commands() []Command {
	c.mu.Lock()
	defer c.mu.Unlock()
	commands := make([]Command, len(c.commands))
	for i, record := range c.commands {
		record.mu.Lock()
		commands[i] = record.Command
		commands[i].Env, commands[i].Stdin = maps.Clone(record.Env), record.stdin.String()
		record.mu.Unlock()
	}
	return commands
}

type commandRecord struct {
	mu sync.Mutex
	Command
	stdin strings.Builder
}

// record notes the start of a command. The caller holds the lock.
func (c *Cluster) record(pod key, container string, argv, env []string, debug bool) *commandRecord {
	c.soundness.mu.Lock()
	c.soundness.ranCommand = true
	c.soundness.mu.Unlock()
	record := &commandRecord{Command: Command{
		Namespace: pod.namespace, Pod: pod.name, Container: container, Argv: argv, Env: variablesIn(env),
		ExitCode: -1, Debug: debug,
	}}
	if c.options.Record {
		c.commands = append(c.commands, record)
	}
	return record
}

func (r *commandRecord) run(machine *shell.Machine, command shell.Command) (int, error) {
	if command.Stdin != nil {
		command.Stdin = io.TeeReader(command.Stdin, r)
	}
	code, err := machine.Exec(command)
	if err != nil {
		code = exitNotFound
	}
	r.finish(code)
	return code, err
}

func variablesIn(pairs []string) map[string]string {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// Write takes the command's stdin.
func (r *commandRecord) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stdin.Write(p[:min(len(p), maxRecordedStdin-r.stdin.Len())])
	return len(p), nil
}

func (r *commandRecord) finish(code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ExitCode = code
}
