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

// A watchVerb is the command "kstar watch".
type watchVerb struct {
	kind          string
	options       core.WatchOptions
	allNamespaces bool
	output        choiceValue
}

func (*watchVerb) usage() string {
	return `Prints a line for each change: ADDED, MODIFIED, DELETED, or UNMATCHED for an object that has only
left the selector.

Usage:
  kstar watch [flags] KIND [NAME]
`
}

func (v *watchVerb) define(flags *pflag.FlagSet, _ *settings) {
	v.output = choiceOf("text", "json")
	flags.VarP((*selectorValue)(&v.options.Labels), "selector", "l", "watch the objects with these labels")
	flags.Var((*selectorValue)(&v.options.Fields), "field-selector", "watch the objects with these fields")
	defineAllNamespaces(flags, &v.allNamespaces)
	flags.BoolVar(&v.options.SkipInitial, "watch-only", false, "leave out the objects that are there at the start")
	flags.Var((*durationValue)(&v.options.Timeout), "timeout", "end after this long, which is no error")
	flags.VarP(&v.output, "output", "o", "json prints a line with the type and the object")
}

func (v *watchVerb) accept(line commandLine) error {
	const form = "kstar watch KIND [NAME], as in kstar watch pods"
	if len(line.arguments) > 0 {
		line.arguments = append(strings.SplitN(line.arguments[0], "/", 2), line.arguments[1:]...)
	}
	if err := line.expect(1, 2, form); err != nil {
		return err
	}
	v.kind, v.options.Name = line.arguments[0], strings.Join(line.arguments[1:], "")
	v.options.Namespace = namespaceFor(v.allNamespaces)
	return nil
}

func (v *watchVerb) run(ctx context.Context, in *invocation) error {
	_, cancel := in.limited(ctx, durationValue(v.options.Timeout)) // the watch ends by itself, and without an error
	defer cancel()
	watch, err := in.client.Watch(ctx, v.kind, v.options)
	if err != nil {
		return err
	}
	defer watch.Close()
	encoder := json.NewEncoder(in.stdout)
	encoder.SetEscapeHTML(false)
	for event := range watch.Events() {
		if v.output.value == "json" {
			err = encoder.Encode(eventJSON{event.Type, event.Resynced, event.Object})
		} else {
			_, err = fmt.Fprintln(in.stdout, v.line(event))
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

func (v *watchVerb) line(event core.Event) string {
	name := event.Object.Name
	if v.allNamespaces {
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
