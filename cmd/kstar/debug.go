package main

import (
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
)

// A debugCmd is the command "kstar debug".
type debugCmd struct {
	options core.DebugOptions
	timeout durationValue
	users   []string // --user may be given once for each of its meanings
}

const debugUsage = "" +
	`Runs a debug container in a pod, in a copy of one, or on a node. It shows the output, and exits with the
container's code. A pod that it has made is then deleted.

Usage:
  kstar debug [flags] POD|TYPE/NAME|node/NAME [-- COMMAND [ARGUMENT ...]]
`

func defineDebug(flags *pflag.FlagSet, s *settings) command {
	c := &debugCmd{options: core.DebugOptions{Env: variables{}}}
	s.addInputFlags(flags)
	flags.StringVar(&c.options.Image, "image", "",
		"the `image`; by default $"+debugImageVariable+" or "+core.DefaultDebugImage+", but in a copy the container's own")
	flags.StringVarP(&c.options.Name, "container", "c", "",
		"the debug container's `name`, or in a copy that of the container whose command it replaces")
	flags.StringVar(&c.options.Container, "target", "", "the `container` whose processes it sees")
	flags.StringVar(&c.options.Profile, "profile", "",
		"the `profile`: baseline, general, restricted, netadmin or sysadmin; by default baseline, on a node general")
	flags.StringVar(&c.options.CopyName, "copy-to", "", "debug a copy of the pod, which has this `name`")
	flags.BoolVar(&c.options.KeepLabels, "keep-labels", false, "with --copy-to, give the copy the pod's labels")
	flags.Var(valueOf("string", c.addUser), "user",
		"run as this `uid`, or with \"target\" as that container's user; a name is that of a kubeconfig user")
	flags.Var(valueOf(variableForm, variables(c.options.Env).setList), "env",
		"set a variable, which the pod's spec then shows, or several, as in A=1,B=2; may be repeated")
	flags.Var(&c.timeout, "timeout", "give up after this long, and exit with 124")
	return command{
		usage: debugUsage, likeKubectl: true, takesCommand: true, action: "debug", stopsOn: stopSignals,
		accept: c.accept, run: c.run,
	}
}

func (c *debugCmd) accept(line *commandLine) error {
	c.options.Copy = line.flags.Changed("copy-to")
	switch {
	case len(line.arguments) == 0:
		return usageError("no pod or node is named").WithHint("write: kstar debug POD -- COMMAND")
	case len(line.arguments) > 1 && line.afterDashes == nil:
		return usageError("-- is missing before the command").WithHint("write: kstar debug POD -- COMMAND")
	case len(line.arguments) > 1:
		return usageError("unexpected argument %q before --", line.arguments[1]).WithHint("name one pod or node")
	case line.stdin && line.sim != "":
		return usageError("the simulator cannot attach to a container").WithHint("leave out either -i or --sim")
	case c.options.Copy && c.options.CopyName == "":
		return usageError("--copy-to is empty")
	}
	c.acceptUsers(line.settings)
	c.options.Command = line.afterDashes
	return line.refuseSimulatedTerminal()
}

func (c *debugCmd) run(ctx context.Context, in *invocation) error {
	ctx, cancel := in.withTimeout(ctx, c.timeout)
	defer cancel()
	if c.options.KeepLabels && !c.options.Copy { // which kubectl takes, and a kuberc may give every debug
		c.options.KeepLabels = false
		in.log.Warn("--keep-labels does nothing without --copy-to")
	}
	return in.withInput(ctx, func(stdin io.Reader, terminal *core.Terminal) error {
		c.options.Stdin, c.options.Stdout, c.options.Terminal = stdin, in.stdout, terminal
		_, err := in.client.Debug(ctx, core.Target{Name: in.arguments[0]}, c.options)
		return err
	})
}

func (c *debugCmd) addUser(name string) error {
	c.users = append(c.users, name)
	return nil
}

// acceptUsers tells apart the two meanings of --user. In every command it names a user of the kubeconfig, and that
// comes first. Otherwise a number, or "target", is the debug container's.
func (c *debugCmd) acceptUsers(s *settings) {
	for _, name := range c.users {
		uid, err := strconv.ParseUint(name, 10, 31)
		switch {
		case err != nil && name != "target", s.hasUser(name):
			s.overrides.Context.AuthInfo = name
		case err == nil:
			c.options.User, c.options.AsTarget = new(int64(uid)), false
		default:
			c.options.User, c.options.AsTarget = nil, true
		}
	}
}

// hasUser reports whether the kubeconfig has a user of that name.
func (s *settings) hasUser(name string) bool {
	config, err := s.loadingRules().Load()
	return err == nil && config.AuthInfos[name] != nil // connecting reports the error
}

// setList is the --env of kstar debug, which as in kubectl debug is a line of CSV. It takes a text that is no list of
// assignments, such as HOSTS=a,b, for one variable.
func (v variables) setList(text string) error {
	lacksValue := func(item string) bool { return !strings.Contains(item, "=") }
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(lines) != 1 || strings.Contains(text, "\n") || slices.ContainsFunc(lines[0], lacksValue) {
		return v.set(text)
	}
	for _, item := range lines[0] {
		if err := v.set(item); err != nil {
			return err
		}
	}
	return nil
}
