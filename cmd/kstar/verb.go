package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/run"
)

// A verb is a command that does one job with no script, and takes its flags as kubectl does.
type verb interface {
	// usage returns what it does, and its forms.
	usage() string
	define(flags *pflag.FlagSet, s *settings)
	// accept checks the command line before anything is connected to.
	accept(line commandLine) error
	run(ctx context.Context, in *invocation) error
}

func verbs() map[string]verb {
	return map[string]verb{
		"exec": &execVerb{}, "debug": &debugVerb{}, "logs": &logsVerb{}, "cp": &copyVerb{},
		"watch": &watchVerb{}, "status": &statusVerb{},
	}
}

// A commandLine is what is left of a verb's arguments once its flags have been read.
type commandLine struct {
	*settings
	flags     *pflag.FlagSet
	arguments []string
	command   []string // what follows --
}

// An invocation is what a verb works with.
type invocation struct {
	client         *core.Client
	grants         builtins.Options
	log            *log
	stdout, stderr io.Writer // safe for concurrent use
	outputs        *sharedOutputs
}

// outputIsClosed reports whether err comes from writing to a reader that has gone, as head does. A connection
// to the cluster can fail with the same error.
func (in *invocation) outputIsClosed(err error) bool {
	in.outputs.mu.Lock()
	defer in.outputs.mu.Unlock()
	return in.outputs.closed && errors.Is(err, syscall.EPIPE)
}

// A reported is the exit status of a failure that a verb has told of itself.
type reported int

func (r reported) Error() string { return "exit status " + strconv.Itoa(int(r)) }

// verbFlags returns the verb's own flags, those that all verbs have, and both.
func (s *settings) verbFlags(v verb) (own, shared, all *pflag.FlagSet) {
	own, shared, all = newFlagSet(), newFlagSet(), newFlagSet()
	v.define(own, s)
	s.grace = 0 // there are no deferred calls
	for _, name := range []string{"sim", "read-only", "allow-namespace", "audit", "transport", "log-format", "help"} {
		shared.AddFlag(s.general.Lookup(name))
	}
	shared.FuncP("v", "v", "from `level` 6 on, log each request", func(text string) error {
		level, err := strconv.Atoi(text)
		if s.verbose = level >= 6; err != nil {
			return errors.New("want a number, as in -v=6")
		}
		return nil
	})
	shared.Func("request-timeout", "the `duration` that one request may take; 0 means a minute",
		func(text string) (err error) {
			s.requestTimeout, err = clientcmd.ParseTimeout(text)
			return err
		})
	s.connection.Lookup(clientcmd.FlagAPIServer).Shorthand = "s"
	shared.AddFlagSet(s.connection)
	all.AddFlagSet(own)
	all.AddFlagSet(shared)
	return own, shared, all
}

// verbAmongFlags returns the place of a verb that flags stand before, as in "-n shop exec web-0", or else -1.
func verbAmongFlags(args []string) int {
	if !strings.HasPrefix(args[0], "-") {
		return -1
	}
	for at, name := range args {
		if v := verbs()[name]; v != nil {
			_, _, flags := newSettings().verbFlags(v)
			if flags.Parse(args[:at]) == nil && flags.NArg() == 0 {
				return at
			}
		}
	}
	return -1
}

// runVerb is the command "kstar NAME".
func runVerb(name string, args []string) int {
	v, s := verbs()[name], newSettings()
	own, shared, flags := s.verbFlags(v)
	line := commandLine{settings: s, flags: flags}
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		args, line.command = args[:dashes], args[dashes+1:]
	}
	hint := fmt.Sprintf("kstar %s --help lists the flags that it has", name)
	if name == "exec" || name == "debug" {
		hint += ", and the command's own go after --"
	}
	err := parseKnownFlags(flags, args, hint)
	if err == nil && s.help {
		fmt.Printf("%s\nFlags:\n%s\nFlags of every such command:\n%s", v.usage(), own.FlagUsages(), shared.FlagUsages())
		return 0
	}
	if line.arguments = flags.Args(); err == nil {
		err = checkValuesAreGiven(flags, args)
	}
	var applied []string
	if err == nil {
		applied, err = applyDefaults(name, line, newLog(s).Logger)
	}
	if err == nil {
		err = v.accept(line)
	}
	log := newLog(s)
	if err != nil {
		log.failure(blameDefaults(err, applied))
		return exitUsage
	}
	return s.connected(log, func(grants builtins.Options) int { return s.invoke(v, grants, log) })
}

func (s *settings) invoke(v verb, grants builtins.Options, log *log) int {
	ctx, release := s.interruptible(log, os.Interrupt, syscall.SIGTERM)
	defer release()
	outputs := &sharedOutputs{writes: pipe.Writes{Stopping: ctx.Done()}}
	in := &invocation{
		grants: grants, log: log, stdout: outputs.to(os.Stdout), stderr: outputs.to(os.Stderr), outputs: outputs,
	}
	var err error
	if in.client, err = grants.ClientFor(""); err == nil {
		err = v.run((&run.State{Caller: run.CommandLine}).In(ctx), in)
	}
	status, wasReported := errors.AsType[reported](err)
	stopped, wasStopped := errors.AsType[interruption](context.Cause(ctx))
	exit, exited := errors.AsType[*core.ExitError](err)
	switch {
	case err == nil:
		return 0
	case in.outputIsClosed(err):
		return exitClosedOutput
	case wasReported && !wasStopped:
		return int(status)
	case wasReported:
	case exited && !log.json:
		fmt.Fprintln(log.stderr, exitLine(exit))
	case wasStopped:
		log.failure(fault.Wrap(err, "%w: %w", stopped, err))
	default:
		log.failure(err)
	}
	if wasStopped && !exited {
		return stopped.status
	}
	return fault.ExitStatus(err)
}

// exitLine is worded as kubectl's, for the scripts that look for it.
func exitLine(exit *core.ExitError) string {
	line := fmt.Sprintf("command terminated with exit code %d", exit.ExitCode())
	if exit.Hint() != "" {
		return line + " (" + exit.Hint() + ")"
	}
	return line
}

// sharedOutputs write one at a time, and give up on an output that no one reads once the command is to stop.
type sharedOutputs struct {
	mu     sync.Mutex
	writes pipe.Writes
	closed bool
}

func (o *sharedOutputs) to(file *os.File) io.Writer { return sharedOutput{o, file} }

type sharedOutput struct {
	*sharedOutputs
	file *os.File
}

func (o sharedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.writes.Write(o.file, p)
	o.closed = o.closed || errors.Is(err, syscall.EPIPE)
	return n, err
}

// limited returns ctx with a timeout, unless that is zero. It also ends the wait for an output that no one reads.
func (in *invocation) limited(ctx context.Context, timeout durationValue) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	in.outputs.writes.Stopping = ctx.Done()
	return ctx, cancel
}

// expect checks the number of arguments of a verb that takes no command, and so takes what follows -- for more.
func (l *commandLine) expect(least, most int, form string) error {
	l.arguments, l.command = slices.Concat(l.arguments, l.command), nil
	switch arguments := l.arguments; {
	case len(arguments) > most:
		return usageError("unexpected argument %q", arguments[most]).WithHint("write: %s", form)
	case len(arguments) < least || slices.Contains(arguments, ""):
		return usageError("an argument is missing, or empty").WithHint("write: %s", form)
	}
	return nil
}

// refuseTogether returns an error if a flag was given with any of some others.
func (l *commandLine) refuseTogether(name string, others ...string) error {
	for _, other := range others {
		if l.flags.Changed(name) && l.flags.Changed(other) {
			return usageError("--%s and --%s cannot be used together", name, other)
		}
	}
	return nil
}
