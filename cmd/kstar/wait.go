package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/awaited"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// A waitCmd is the command "kstar wait".
type waitCmd struct {
	states   []string // as core takes them, to be reached one after another
	timeout  signedDuration
	all      bool
	fields   string
	subjects []core.Ref
}

const waitUsage = "" +
	`Waits for objects to reach a state, as kubectl wait does. It fails at once for what can no longer happen, goes on
through cuts, and waits for an object that is not there yet.

Usage:
  kstar wait [flags] --for=STATE KIND/NAME ...
  kstar wait [flags] --for=STATE KIND NAME ...
  kstar wait [flags] --for=STATE KIND -l SELECTOR|--all

A STATE is condition=TYPE[=STATUS], jsonpath='{PATH}'[=VALUE], delete or create.
`

func defineWait(flags *pflag.FlagSet, s *settings) command {
	c := &waitCmd{timeout: signedDuration(30 * time.Second)}
	s.output = choiceOf("text", "name")
	flags.Var(valueOf("state", c.addState), "for", "what to wait for; several are waited for one after another")
	flags.Var(&c.timeout, "timeout", "give up after this long, and exit with 124; 0 looks once, and less waits a week")
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l", "wait for the objects with these labels")
	flags.Var(nonEmptySelector(&c.fields), "field-selector", "wait for the objects with these fields")
	flags.BoolVar(&c.all, "all", false, "wait for all objects of the kind")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.VarP(&s.output, "output", "o", "name prints only KIND/NAME")
	return command{usage: waitUsage, likeKubectl: true, stopsOn: stopSignals, accept: c.accept, run: c.run}
}

func (c *waitCmd) addState(text string) error {
	switch word := strings.ToLower(text); word {
	case "create":
		c.states = slices.Insert(c.states, 0, word)
	case "delete":
		c.states = append(c.states, word)
	default:
		c.states = append(c.states, text)
	}
	return nil
}

// kubectlState leaves out kstar's own words, since a slip in one of kubectl's would pass for the type of a condition.
var kubectlState = regexp.MustCompile(`^(create$|delete$|condition=|jsonpath=)`)

func (c *waitCmd) accept(line *commandLine) (err error) {
	const form = "write: kstar wait --for=condition=Ready pod/NAME"
	if len(c.states) == 0 {
		return usageError("--for is missing").WithHint(form)
	}
	for _, state := range c.states {
		if !kubectlState.MatchString(state) {
			return usageError("--for: %q is no state", state).
				WithHint("write condition=TYPE[=STATUS], jsonpath='{PATH}'[=VALUE], delete or create")
		}
		if _, err := awaited.Parse(state); err != nil {
			return fault.Wrap(err, "--for: %w", err)
		}
	}
	c.subjects, err = line.subjects(form)
	if err == nil && c.subjects[0].Name == "" && !c.all && line.selector == "" && c.fields == "" {
		return usageError("%q names a kind, and no object of it", line.arguments[0]).
			WithHint("write KIND/NAME, or add -l or --all")
	}
	return err
}

// run waits for all subjects at once, so that the failure of any is seen when it happens. The others then get one last
// look, so that what is printed does not depend on which has answered first.
func (c *waitCmd) run(ctx context.Context, in *invocation) error {
	in.selection.Fields = c.fields
	if c.timeout < 0 {
		c.timeout = signedDuration(7 * 24 * time.Hour)
	}
	timed, cancel := in.withTimeout(ctx, durationValue(c.timeout))
	defer cancel()
	waiting, callOff := context.WithCancel(timed)
	defer callOff()

	met, failures := make([][]*core.Object, len(c.subjects)), make([]error, len(c.subjects))
	var waits sync.WaitGroup
	for i, subject := range c.subjects {
		waits.Go(func() {
			met[i], failures[i] = c.await(waiting, in, subject, c.timeout == 0)
			if fault.Is(failures[i], fault.Canceled) && ctx.Err() == nil {
				met[i], _ = c.await(timed, in, subject, true) // another's failure is the news
				failures[i] = nil
			} else if failures[i] != nil && !fault.Is(failures[i], fault.Timeout) {
				callOff()
			}
		})
	}
	waits.Wait()

	for _, object := range slices.Concat(met...) {
		line := kindAsPrinted(object) + "/" + object.Name
		if in.output.value == "text" {
			line += " condition met"
		}
		if _, err := fmt.Fprintln(in.stdout, line); err != nil {
			return err
		}
	}
	return in.reportAllButDeciding(failures)
}

// await takes one subject through the states, and returns its objects if they have reached the last.
func (c *waitCmd) await(
	ctx context.Context, in *invocation, subject core.Ref, once bool,
) (met []*core.Object, err error) {
	if c.states[0] != "create" && c.states[0] != "delete" {
		defer in.warnIfAbsent(ctx, subject)()
	}
	for _, state := range c.states {
		until := core.Until[*core.Object]{State: state, Once: once}
		switch {
		case subject.Name != "":
			met, err = awaitNamed(ctx, in.client, subject, until)
		case state == "delete":
			met, err = awaitDeletions(ctx, in, subject.Kind, until)
		default:
			met, err = in.client.WaitAll(ctx, subject.Kind, in.selection, until)
		}
		if err != nil {
			return met, err
		}
	}
	return met, nil
}

func awaitNamed(
	ctx context.Context, client *core.Client, ref core.Ref, until core.Until[*core.Object],
) ([]*core.Object, error) {
	object, err := client.Wait(ctx, ref, until)
	if object == nil { // as for what was deleted before, of which kubectl prints nothing
		return nil, err
	}
	return []*core.Object{object}, nil
}

// awaitDeletions waits, as kubectl does, for the objects that are selected now, and not for their successors.
func awaitDeletions(
	ctx context.Context, in *invocation, kind string, until core.Until[*core.Object],
) ([]*core.Object, error) {
	objects, err := in.client.List(ctx, kind, in.selection)
	for i, object := range objects {
		ref := core.Ref{Kind: kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
		if _, err := in.client.Wait(ctx, ref, until); err != nil {
			return objects[:i], err
		}
	}
	return objects, err
}

// warnIfAbsent says so if a wait is soon seen to have nothing to look at, as after a slip in a name.
func (in *invocation) warnIfAbsent(ctx context.Context, subject core.Ref) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() {
		if clock.Sleep(ctx, time.Second) != nil {
			return
		}
		selection := in.selection
		selection.Name = subject.Name
		if found, err := in.client.List(ctx, subject.Kind, selection); err == nil && len(found) == 0 {
			what := subject.Kind + "/" + subject.Name + " does not exist"
			if subject.Name == "" {
				what = "nothing of the kind " + subject.Kind + " is selected"
			}
			in.log.Warn(what + " yet; waiting for it")
		}
	})
	return func() { cancel(); looking.Wait() }
}
