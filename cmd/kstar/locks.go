package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/script/data"
)

const locksUsage = `Lists the locks of runs that are under way or have left their record, or shows one whole.

Usage:
  kstar locks [flags] [NAME]
  kstar locks [flags] --forget NAME
`

// A locksCmd is the command "kstar locks".
type locksCmd struct{ forget bool }

func defineLocks(flags *pflag.FlagSet, s *settings) command {
	c := &locksCmd{}
	s.output = choiceOf("text", "json", "yaml")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.BoolVar(&c.forget, "forget", false, "drop the record of a run that has ended or is silent")
	flags.VarP(&s.output, "output", "o", "how to print the records")
	return command{usage: locksUsage, likeKubectl: true, stopsOn: stopSignals, accept: c.accept, run: c.run}
}

func (c *locksCmd) accept(line *commandLine) error {
	if c.forget {
		return cmp.Or(line.refuseTogether("forget", "all-namespaces"), line.expect(1, 1, "write: kstar locks --forget NAME"))
	}
	return line.expect(0, 1, "write: kstar locks [NAME]")
}

func (c *locksCmd) run(ctx context.Context, in *invocation) error {
	if len(in.arguments) == 0 || in.allNamespaces {
		return listLocks(ctx, in)
	}
	read := in.client.GetLock
	if c.forget {
		read = in.client.ForgetLock
	}
	lock, err := read(ctx, "", in.arguments[0])
	if err != nil {
		return err
	}
	if c.forget {
		in.log.Info(fmt.Sprintf("the lock %q is dropped, with this record", lock.Name))
	}
	return in.printLocks(ctx, lockData(lock), describeLock(lock))
}

func listLocks(ctx context.Context, in *invocation) error {
	locks, err := in.client.Locks(ctx, in.selection.Namespace)
	if err != nil {
		return err
	}
	all, rows := []any{}, [][]string{{"NAMESPACE", "NAME", "SCRIPT", "HOLDER", "STATE", "WRITTEN", "DEFERRED", "PROGRESS"}}
	for _, lock := range locks {
		if len(in.arguments) == 1 && lock.Name != in.arguments[0] {
			continue
		}
		row := []string{lock.Namespace, lock.Name, "-", "-", "unreadable", "-", "-", fmt.Sprint(lock.Err)}
		if lock.Err == nil {
			row = []string{
				lock.Namespace, lock.Name, lock.Script, lock.Holder, lockState(lock), lock.Written.Format(time.RFC3339),
				fmt.Sprint(len(lock.Deferred)), lock.Progress,
			}
		}
		all, rows = append(all, lockData(lock)), append(rows, row)
	}
	if len(all) == 0 {
		in.log.Info("there are no locks")
		rows = nil
	}
	for i, row := range rows {
		if !in.allNamespaces {
			rows[i] = row[1:]
		}
	}
	return in.printLocks(ctx, all, data.Align(rows))
}

// lockState does not say whether a holder is alive, as one reading cannot tell.
func lockState(lock *core.Lock) string {
	if lock.Held {
		return "held"
	}
	return "left"
}

func describeLock(lock *core.Lock) []byte {
	var text strings.Builder
	add := func(heading string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&text, "%-12s%s\n", heading, termtext.Line(line))
			heading = ""
		}
	}
	add("lock:", lock.Name+", in the namespace "+lock.Namespace)
	if lock.Err != nil {
		add("problem:", lock.Err.Error())
		return []byte(text.String())
	}
	add("run:", fmt.Sprintf("%s, by %s since %s", lock.Script, lock.Holder, lock.Since.Format(time.RFC3339)))
	add("state:", lockState(lock)+", and last written at "+lock.Written.Format(time.RFC3339), lock.Progress)
	var steps, values []string
	for _, step := range lock.Steps {
		steps = append(steps, strings.TrimSpace(fmt.Sprintf("%-7s  %q %s", step.State, step.Name, step.Explanation)))
	}
	for _, name := range slices.Sorted(maps.Keys(lock.Values)) {
		values = append(values, fmt.Sprintf("%s = %s", name, lock.Values[name]))
	}
	add("steps:", steps...)
	add("remembered:", values...)
	add("deferred:", lock.Deferred...)
	return []byte(text.String())
}

// lockData returns a lock as -o json has it.
func lockData(lock *core.Lock) map[string]any {
	fields := map[string]any{"namespace": lock.Namespace, "name": lock.Name}
	if lock.Err != nil {
		fields["state"], fields["problem"] = "unreadable", lock.Err.Error()
		return fields
	}
	steps, values := []any{}, map[string]json.RawMessage{}
	for _, step := range lock.Steps {
		steps = append(steps, map[string]string{"name": step.Name, "state": step.State, "explanation": step.Explanation})
	}
	maps.Copy(values, lock.Values)
	maps.Copy(fields, map[string]any{
		"state": lockState(lock), "script": lock.Script, "holder": lock.Holder, "since": lock.Since, "written": lock.Written,
		"ended": lock.Ended, "steps": steps, "values": values, "deferred": append([]string{}, lock.Deferred...),
	})
	return fields
}

// printLocks prints text, or the same as data if -o asks for that.
func (in *invocation) printLocks(ctx context.Context, locks any, text []byte) error {
	if in.output.value == "text" {
		_, err := in.stdout.Write(text)
		return err
	}
	encoded, err := json.Marshal(locks)
	if err != nil {
		return err
	}
	value, err := data.DecodeJSON(string(encoded))
	if err != nil {
		return err
	}
	return in.printResult(ctx, value)
}
