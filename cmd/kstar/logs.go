package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
)

// kubeletTime is the form of the timestamps that kubectl shows.
const kubeletTime = "2006-01-02T15:04:05.000000000Z07:00"

// A logsCmd is the command "kstar logs".
type logsCmd struct {
	options core.LogOptions
	target  core.Target
	tail    int

	follow, allContainers, timestamps, prefix bool

	out            *bufio.Writer
	hasDefaultTail bool         // kstar has chosen the tail, as kubectl does
	last           core.LogLine // that was printed
}

const logsUsage = `Prints logs as kubectl logs does. With -f each line comes once, across cuts, restarts and new pods.

Usage:
  kstar logs [flags] POD|TYPE/NAME [CONTAINER]
  kstar logs [flags] -l SELECTOR
`

func defineLogs(flags *pflag.FlagSet, s *settings) command {
	c := &logsCmd{}
	flags.StringVarP(&c.options.Container, "container", "c", "", "the container's `name`")
	flags.BoolVar(&c.allContainers, "all-containers", false, "print the logs of all of a pod's containers")
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l", "print the logs of the pods that match")
	flags.BoolVarP(&c.follow, "follow", "f", false, "go on until no more can come, or with -l until stopped")
	flags.BoolVarP(&c.options.Previous, "previous", "p", false, "print the log of the run before the latest")
	flags.DurationVar(&c.options.Since, "since", 0, "leave out the lines that are older than this")
	flags.Func("since-time", "leave out the lines before this `time`", func(text string) error {
		since, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("want a time such as 2026-01-31T15:04:05Z")
		}
		c.options.SinceTime = since.Truncate(time.Second) // as the API would
		return nil
	})
	flags.IntVar(&c.tail, "tail", -1, "print only so many last `lines`; with -l the default is 10, and -1 means all")
	flags.BoolVar(&c.timestamps, "timestamps", false, "put the time before each line")
	flags.BoolVar(&c.prefix, "prefix", false, "put the pod and the container before each line")
	return command{usage: logsUsage, likeKubectl: true, stopsOn: stopSignals, accept: c.accept, run: c.run}
}

func (c *logsCmd) accept(line *commandLine) error {
	least, most := 1, 2
	if line.selector != "" {
		least, most = 0, 0
		if !line.flags.Changed("tail") {
			c.tail, c.hasDefaultTail = 10, true
		}
	}
	if err := line.expect(least, most, "write: kstar logs POD, or kstar logs -l SELECTOR"); err != nil {
		return err
	}
	switch {
	case c.tail < -1 || c.options.Since < 0:
		return usageError("--tail must be -1 or more, and --since cannot be negative")
	case len(line.arguments) == 2 && (c.options.Container != "" || c.allContainers):
		return usageError("the container %q is named beside -c or --all-containers", line.arguments[1])
	case len(line.arguments) == 2:
		c.options.Container = line.arguments[1]
	}
	if least > 0 {
		c.target.Name = line.arguments[0]
	}
	if c.tail >= 0 {
		c.options.Tail = &c.tail
	}
	return cmp.Or(line.refuseTogether("since", "since-time"), line.refuseTogether("container", "all-containers"))
}

func (c *logsCmd) run(ctx context.Context, in *invocation) (err error) {
	c.out = bufio.NewWriterSize(in.stdout, 64<<10)
	waits := c.follow && !c.options.Previous
	var pods []*core.Status
	if in.selector != "" {
		pods, err = in.client.ListPods(ctx, in.selection)
		switch {
		case err != nil:
			return err
		case len(pods) == 0 && !waits:
			return in.noPodMatches()
		case len(pods) == 0:
			in.log.Warn(fmt.Sprintf("%v; waiting for one", in.noPodMatches()))
		}
	}
	if c.hasDefaultTail && len(pods) > 0 {
		in.log.Info(fmt.Sprintf("with -l, each log begins with its last %d lines; --tail=-1 prints all", c.tail))
	}
	if waits {
		err = c.printAsWritten(ctx, in)
	} else {
		err = c.printWhole(ctx, in.client, pods)
	}
	return cmp.Or(c.out.Flush(), err)
}

func (c *logsCmd) printWhole(ctx context.Context, client *core.Client, pods []*core.Status) error {
	if pods == nil && !c.allContainers {
		return client.ScanLogs(ctx, c.target, c.options, c.print)
	}
	if pods == nil {
		pod, err := client.Status(ctx, c.target)
		if err != nil {
			return err
		}
		pods = []*core.Status{pod}
	}
	var failures []error
	for _, pod := range pods {
		for _, container := range c.containersOf(pod) {
			options := c.options
			options.Container = container
			err := client.ScanLogs(ctx, targetOf(pod), options, c.print)
			if err == nil {
				continue
			}
			if c.out.Flush() != nil || ctx.Err() != nil { // which would stop all others too
				return err
			}
			failures = append(failures, fault.Wrap(err, "%s: %w", path.Join(pod.Object.Name, container), err))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fault.Wrap(failures[0], "not all logs were printed whole:\n%w", errors.Join(failures...))
}

// containersOf returns the wanted ones, in the order in which they start.
func (c *logsCmd) containersOf(pod *core.Status) []string {
	if !c.allContainers {
		return []string{c.options.Container}
	}
	var early, late []string
	for _, container := range pod.Containers {
		if container.Kind == core.ContainerInit || container.Kind == core.ContainerSidecar {
			early = append(early, container.Name)
		} else {
			late = append(late, container.Name)
		}
	}
	return slices.Concat(early, late)
}

func (c *logsCmd) printAsWritten(ctx context.Context, in *invocation) error {
	options := core.FollowOptions{
		LogRange: c.options.LogRange, Target: c.target, Selection: in.selection,
		Container: c.options.Container, MustStart: true,
	}
	if c.allContainers {
		options.Container = core.AllContainers
	}
	following, err := in.client.Follow(ctx, options)
	if err != nil {
		return err
	}
	defer following.Close()
	var flushDue <-chan time.Time // lines that come in a burst are written together
	for err == nil {
		select {
		case line, open := <-following.Lines():
			if !open {
				return cmp.Or(following.Err(), errorOfGaps(following.Gaps()))
			}
			err = c.print(line)
			if flushDue == nil {
				flushDue = time.After(10 * time.Millisecond)
			}
		case <-flushDue:
			err, flushDue = c.out.Flush(), nil
		}
	}
	return err
}

func errorOfGaps(gaps []core.LogGap) error {
	if len(gaps) == 0 {
		return nil
	}
	var places []string
	for _, gap := range gaps {
		place := " from its start"
		if !gap.After.IsZero() {
			place = " after " + gap.After.Format(kubeletTime)
		}
		places = append(places, gap.Pod+"/"+gap.Container+place)
	}
	return fault.New(fault.Lost, "lines may be missing in the log of %s", strings.Join(places, ", and of "))
}

func (c *logsCmd) print(line core.LogLine) error {
	text := c.out.AvailableBuffer()
	isOfAnotherLog := line.Pod != c.last.Pod || line.Container != c.last.Container
	if isOfAnotherLog && c.last.Pod != "" && c.last.End == "" {
		text = append(text, '\n')
	}
	c.last = line
	if c.prefix {
		text = fmt.Appendf(text, "[pod/%s/%s] ", line.Pod, line.Container)
	}
	if c.timestamps {
		text = append(line.Time.AppendFormat(text, kubeletTime), ' ')
	}
	_, err := c.out.Write(append(append(text, line.Text...), line.End...))
	return err
}
