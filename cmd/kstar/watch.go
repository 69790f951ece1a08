package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// A watchCmd is the command "kstar watch".
type watchCmd struct {
	kind    string
	options core.WatchOptions
}

const watchUsage = `Prints a line for each change: ADDED, MODIFIED, DELETED, or UNMATCHED for an object that has only
left the selector.

Usage:
  kstar watch [flags] KIND [NAME]
`

func defineWatch(flags *pflag.FlagSet, s *settings) command {
	c := &watchCmd{}
	s.output = choiceOf("text", "json")
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l", "watch the objects with these labels")
	flags.Var(nonEmptySelector(&c.options.Fields), "field-selector", "watch the objects with these fields")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.BoolVar(&c.options.SkipInitial, "watch-only", false, "leave out the objects that are there at the start")
	flags.Var((*durationValue)(&c.options.Timeout), "timeout", "end after this long, which is no error")
	flags.VarP(&s.output, "output", "o", "json prints a line with the type and the object")
	return command{usage: watchUsage, likeKubectl: true, stopsOn: stopSignals, accept: c.accept, run: c.run}
}

func (c *watchCmd) accept(line *commandLine) error {
	if len(line.arguments) > 0 {
		line.arguments = append(strings.SplitN(line.arguments[0], "/", 2), line.arguments[1:]...)
	}
	if err := line.expect(1, 2, "write: kstar watch KIND [NAME], as in kstar watch pods"); err != nil {
		return err
	}
	c.kind, c.options.Name = line.arguments[0], strings.Join(line.arguments[1:], "")
	return nil
}

func (c *watchCmd) run(ctx context.Context, in *invocation) error {
	_, cancel := in.withTimeout(ctx, durationValue(c.options.Timeout)) // the watch ends by itself, and without an error
	defer cancel()
	c.options.Namespace, c.options.Labels = in.selection.Namespace, in.selection.Labels
	c.options.Workload = in.selection.Workload
	watch, err := in.client.Watch(ctx, c.kind, c.options)
	if err != nil {
		return err
	}
	defer watch.Close()
	encoder := json.NewEncoder(in.stdout)
	encoder.SetEscapeHTML(false)
	for event := range watch.Events() {
		if in.output.value == "json" {
			err = encoder.Encode(eventJSON{Type: event.Type, Resynced: event.Resynced, Object: event.Object})
		} else {
			_, err = fmt.Fprintln(in.stdout, eventLine(event, in.allNamespaces))
		}
		if err != nil {
			return err
		}
	}
	return watch.Err()
}

type eventJSON struct {
	Type     core.EventType `json:"type"`
	Resynced bool           `json:"resynced,omitempty"`
	Object   *core.Object   `json:"object"`
}

func eventLine(event core.Event, withNamespace bool) string {
	name := event.Object.Name
	if withNamespace {
		name = path.Join(event.Object.Namespace, name)
	}
	line := fmt.Sprintf("%-9s  %s  %s", event.Type, time.Now().Format(time.TimeOnly), name)
	if pod := event.Status; pod != nil {
		line += fmt.Sprintf("  %d/%d  %s", pod.ReadyCount, pod.ContainerCount, pod.Status)
		if pod.Restarts > 0 {
			line += fmt.Sprintf("  restarts=%d", pod.Restarts)
		}
	}
	if event.Resynced {
		line += "  (resynced: changes before this one may be missing)"
	}
	return termtext.Line(line)
}
