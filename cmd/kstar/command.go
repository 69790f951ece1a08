package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
)

// A command is one of kstar's commands, such as run or exec. [execute] takes each through the same steps: parse the
// flags, show help or accept the command line, run, and turn the error into an exit status.
type command struct {
	// usage says what it does, and gives its forms. Its help is that and its flags.
	usage string
	// unparsed is whether it gets its arguments as they are, and answers --help itself.
	unparsed bool
	// likeKubectl is whether it does one job on a cluster, with no script. It then has kubectl's common flags, which
	// may also stand before its name, takes defaults from the kuberc, and is given a client.
	likeKubectl bool
	// subcommands are the words of which its first argument must be one, if it has any. accept checks that.
	subcommands []string
	// takesCommand is whether what follows -- is a command to run, and not more arguments.
	takesCommand bool
	// action is the audit log's name for what it does. One that only reads has none, and run and repl leave that to
	// each builtin. If a guard rail refuses any request of a command that has an action, the audit log has that.
	action string
	// stopsOn are the signals that end the context of run. If there are none, a signal ends the process as usual.
	stopsOn []os.Signal

	// accept, if set, checks the command line before anything is connected to. Its error means the status 2.
	accept func(line *commandLine) error
	run    func(ctx context.Context, in *invocation) error
}

// A definition adds a command's own flags to a set, and returns the command. That serves one command line.
type definition func(flags *pflag.FlagSet, s *settings) command

func definitions() map[string]definition {
	return map[string]definition{
		"run": defineRun, "test": defineTest, "check": defineCheck, "repl": defineREPL, "lsp": defineLSP,
		"exec": defineExec, "debug": defineDebug, "logs": defineLogs, "cp": defineCopy, "watch": defineWatch,
		"status": defineStatus, "wait": defineWait, "rollout": defineRollout, "port-forward": defineForward,
		"locks": defineLocks, "doc": defineDoc, "completion": defineCompletion, "version": defineVersion,
		"help": defineHelp,
	}
}

func commandNames() []string { return slices.Sorted(maps.Keys(definitions())) }

func isCommand(name string) bool { return definitions()[name] != nil }

// An exitStatus is the error of a command that has said all that it has to say, and ends with this status.
type exitStatus int

func (e exitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// execute runs "kstar NAME ARGS", and returns the exit status.
func execute(name string, args []string) int {
	line := newSettings().commandLine(name)
	err := line.read(args)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	log := newLog(line.settings)
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	return invoke(line, log)
}

// A commandLine is a command, with the flags and arguments that it has been given.
type commandLine struct {
	*settings
	name    string
	command command
	// flags are all that the command has: its own, and the common ones if it is like kubectl's.
	flags, ownFlags, commonFlags *pflag.FlagSet

	arguments   []string
	afterDashes []string // nil unless the command takes a command, and there is a --
}

// commandLine defines a command, which must exist. The values of its flags go to s.
func (s *settings) commandLine(name string) *commandLine {
	line := &commandLine{settings: s, name: name, flags: newFlagSet(), ownFlags: newFlagSet()}
	line.command = definitions()[name](line.ownFlags, s)
	line.flags.AddFlagSet(line.ownFlags)
	if line.command.likeKubectl {
		s.grace = 0 // there are no deferred calls
		line.commonFlags = s.kubectlFlags()
		line.flags.AddFlagSet(line.commonFlags)
	}
	return line
}

// read parses the arguments after the command's name, and has the command accept them.
func (l *commandLine) read(args []string) error {
	if l.command.unparsed {
		l.arguments = args
	} else if err := l.parse(args); err != nil {
		return err
	}
	if l.help {
		fmt.Print(l.helpText())
		return exitStatus(0)
	}
	defaults, err := l.applyDefaults()
	if err == nil && l.command.accept != nil {
		err = l.command.accept(l)
	}
	return mentionDefaults(err, defaults)
}

func (l *commandLine) parse(args []string) error {
	hint := fmt.Sprintf("kstar %s --help lists the flags", l.name)
	if !l.command.likeKubectl {
		err := parseFlags(l.flags, args, hint)
		l.arguments = l.flags.Args()
		return err
	}
	var afterDashes []string
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		args, afterDashes = args[:dashes], args[dashes+1:]
	}
	if l.command.takesCommand {
		hint += ", and the command's own go after --"
	}
	if err := parseKnownFlags(l.flags, args, hint); err != nil || l.help {
		return err
	}
	if l.command.takesCommand {
		l.arguments, l.afterDashes = l.flags.Args(), afterDashes
	} else {
		l.arguments = slices.Concat(l.flags.Args(), afterDashes)
	}
	return checkValuesAreGiven(l.flags, args)
}

// fullName is the command's name with its subcommand, as in "rollout status".
func (l *commandLine) fullName() string {
	if len(l.arguments) > 0 && slices.Contains(l.command.subcommands, l.arguments[0]) {
		return l.name + " " + l.arguments[0]
	}
	return l.name
}

func (l *commandLine) helpText() string {
	text := l.command.usage + "\nFlags:\n" + l.ownFlags.FlagUsages()
	if l.command.likeKubectl {
		text += "\nFlags of every such command:\n" + l.commonFlags.FlagUsages()
	}
	return text
}

// explainUsage ends a command that has no flags, whose arguments are wrong or ask for help.
func (l *commandLine) explainUsage() error {
	if slices.ContainsFunc(l.arguments, isHelp) {
		fmt.Print(l.command.usage)
		return exitStatus(0)
	}
	fmt.Fprint(os.Stderr, l.command.usage)
	return exitStatus(exitUsage)
}

// expect checks the number of arguments, and that none is empty.
func (l *commandLine) expect(least, most int, hint string) error {
	switch {
	case len(l.arguments) > most:
		return usageError("unexpected argument %q", l.arguments[most]).WithHint("%s", hint)
	case len(l.arguments) < least || slices.Contains(l.arguments, ""):
		return usageError("an argument is missing, or empty").WithHint("%s", hint)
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
