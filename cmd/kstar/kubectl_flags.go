package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/tty"
)

// kubectlFlags returns the flags that all commands like kubectl's have.
func (s *settings) kubectlFlags() *pflag.FlagSet {
	flags := newFlagSet()
	for _, name := range []string{
		"sim", "read-only", "allow-namespace", "allow-context", "audit", "transport", "log-format", "help",
	} {
		flags.AddFlag(s.general.Lookup(name))
	}
	flags.FuncP("v", "v", "from `level` 6 on, log each request", func(text string) error {
		level, err := strconv.Atoi(text)
		if err != nil {
			return errors.New("want a number, as in -v=6")
		}
		s.verbose = level >= 6
		return nil
	})
	flags.Func("request-timeout", "the `duration` that one request may take; 0 means a minute",
		func(text string) (err error) {
			s.requestTimeout, err = clientcmd.ParseTimeout(text)
			return err
		})
	s.connection.Lookup(clientcmd.FlagAPIServer).Shorthand = "s"
	flags.AddFlagSet(s.connection)
	return flags
}

// nonEmptySelector is -l or --field-selector.
func nonEmptySelector(selector *string) pflag.Value {
	return valueOf("selector", func(text string) error {
		*selector = strings.TrimSpace(text)
		if *selector == "" { // as with an unset variable
			return errors.New("an empty selector would select everything")
		}
		return nil
	})
}

func (in *invocation) noPodMatches() error {
	return fault.New(fault.NotFound, "no pod in the namespace %s matches %s", in.client.Namespace(), in.selector).
		WithHint("kstar status lists the pods, and -n names another namespace")
}

func targetOf(pod *core.Status) core.Target {
	return core.Target{Namespace: pod.Object.Namespace, Name: pod.Object.Name, UID: pod.Object.UID}
}

// variables are those that --env sets.
type variables map[string]string

const variableForm = "NAME[=VALUE]"

func (v variables) set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		value, found = os.LookupEnv(name)
	}
	if !found {
		return fmt.Errorf("kstar has no variable %s to pass on", name)
	}
	v[name] = value
	return nil
}

// addInputFlags adds -i, -t and -q.
func (s *settings) addInputFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&s.stdin, "stdin", "i", false, "pass standard input to the command")
	flags.BoolVarP(&s.tty, "tty", "t", false, "with -i, run it on a terminal")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "log nothing but errors")
}

func (s *settings) refuseSimulatedTerminal() error {
	if s.tty && s.sim != "" {
		return usageError("the simulator has no terminals").WithHint("leave out either -t or --sim")
	}
	return nil
}

// withInput calls run with the input that -i and -t ask for, either of which may be nil.
func (in *invocation) withInput(ctx context.Context, run func(io.Reader, *core.Terminal) error) error {
	switch {
	case !in.stdin:
		if in.tty {
			in.log.Warn("-t does nothing without -i")
		}
		return run(nil, nil)
	case in.tty && tty.IsTerminal(os.Stdin):
		return tty.Lend(ctx, func(keyboard io.Reader) error { return run(keyboard, &core.Terminal{Resize: tty.Resize}) })
	case in.tty:
		in.log.Warn("the command gets no terminal, as kstar's input is not one")
	}
	return run(os.Stdin, nil)
}
