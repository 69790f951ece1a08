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
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// kubeletTime is the form of the timestamps that kubectl shows.
const kubeletTime = "2006-01-02T15:04:05.000000000Z07:00"

// A logsCmd is the command "kstar logs".
type logsCmd struct {
	options core.LogOptions
	target  core.Target
	tail    int
	// maxStreams is zero unless --max-log-requests is given.
	maxStreams int

	follow, allContainers, allPods, ignoreErrors, timestamps, prefix bool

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
	flags.BoolVar(&c.allPods, "all-pods", false, "print the logs of all of a workload's pods, with --prefix")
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
	flags.IntVar(&c.maxStreams, "max-log-requests", 0,
		"with -f, follow at most so many `logs` at once; by default there is no limit")
	flags.BoolVar(&c.ignoreErrors, "ignore-errors", false, "only warn of a log that is not whole, and exit with 0")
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
	if c.allPods {
		c.selectAllPods(line.settings)
	}
	if line.flags.Changed("max-log-requests") {
		c.maxStreams = max(c.maxStreams, 1) // kubectl follows one log under any limit
	}
	if c.tail >= 0 {
		c.options.Tail = &c.tail
	}
	return cmp.Or(line.refuseTogether("since", "since-time"), line.refuseTogether("container", "all-containers"))
}

// selectAllPods makes a target that is a workload mean what it does after -l.
func (c *logsCmd) selectAllPods(s *settings) {
	c.prefix = true
	kind, name, _ := strings.Cut(c.target.Name, "/")
	workload, isWorkload := kinds.Find(kinds.Workloads, kind)
	if !isWorkload || name == "" {
		return
	}
	s.selector = c.target.Name
	if !workload.Is(kinds.Jobs) { // to follow a Job is to follow all of its pods, until it ends
		c.target = core.Target{}
	}
}

// waits reports whether lines are printed as they are written. A previous run writes no more.
func (c *logsCmd) waits() bool { return c.follow && !c.options.Previous }

func (c *logsCmd) run(ctx context.Context, in *invocation) error {
	c.out = bufio.NewWriterSize(in.stdout, 64<<10)
	pods, err := c.findPods(ctx, in)
	if err != nil {
		return err
	}
	if err := c.checkStreams(pods); err != nil {
		return err
	}
	if c.hasDefaultTail && len(pods) > 0 {
		in.log.Info(fmt.Sprintf("with -l, each log begins with its last %d lines; --tail=-1 prints all", c.tail))
	}
	switch {
	case c.waits():
		err = c.printAsWritten(ctx, in)
	case pods == nil:
		err = in.client.ScanLogs(ctx, c.target, c.options, c.print)
	default:
		err = c.printWhole(ctx, in, pods)
	}
	return cmp.Or(c.out.Flush(), err)
}

// findPods returns the pods that are there at the start. It does not look up a target if no flag needs that.
func (c *logsCmd) findPods(ctx context.Context, in *invocation) ([]*core.Status, error) {
	if in.selector != "" {
		pods, err := in.client.ListPods(ctx, in.selection)
		switch {
		case err != nil || len(pods) > 0:
			return pods, err
		case !c.waits():
			return nil, in.noPodMatches()
		}
		in.log.Warn(fmt.Sprintf("%v; waiting for one", in.noPodMatches()))
		return nil, nil
	}
	needsPod := c.allContainers || c.ignoreErrors // which does not excuse a target that is not there
	if c.waits() {
		needsPod = c.allContainers && c.maxStreams > 0
	}
	if !needsPod {
		return nil, nil
	}
	pod, err := in.client.Status(ctx, c.target)
	return []*core.Status{pod}, err
}

// checkStreams refuses to begin with more logs than --max-log-requests allows, as kubectl does.
func (c *logsCmd) checkStreams(pods []*core.Status) error {
	count := 0
	for _, pod := range pods {
		count += len(c.containersOf(pod))
	}
	if c.follow && c.maxStreams > 0 && count > c.maxStreams {
		return fault.New(fault.Limit, "there are %d logs to follow, and --max-log-requests allows %d", count, c.maxStreams).
			WithHint("raise it, or leave it out to follow them all")
	}
	return nil
}

func (c *logsCmd) printWhole(ctx context.Context, in *invocation, pods []*core.Status) error {
	var failures []error
	for _, pod := range pods {
		for _, container := range c.containersOf(pod) {
			options := c.options
			options.Container = container
			err := in.client.ScanLogs(ctx, targetOf(pod), options, c.print)
			if err == nil {
				continue
			}
			if c.isStopped(ctx) {
				return err
			}
			err = fault.Wrap(err, "%s: %w", path.Join(pod.Object.Name, container), err)
			if c.ignoreErrors && hasContainer(pod, container) { // kubectl does not excuse a wrong name either
				in.log.Warn("a log was not printed whole: " + err.Error())
			} else {
				failures = append(failures, err)
			}
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fault.Wrap(failures[0], "not all logs were printed whole:\n%w", errors.Join(failures...))
}

// isStopped reports whether no log can be printed any more.
func (c *logsCmd) isStopped(ctx context.Context) bool {
	return c.out.Flush() != nil || ctx.Err() != nil
}

// hasContainer takes an empty name for the default container.
func hasContainer(pod *core.Status, name string) bool {
	return name == "" || slices.ContainsFunc(pod.Containers, func(c core.Container) bool { return c.Name == name })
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
		Container: c.options.Container, MustStart: true, MaxStreams: c.maxStreams, KeepGoing: c.ignoreErrors,
	}
	if c.allContainers {
		options.Container = core.AllContainers
	}
	following, err := in.client.Follow(ctx, options)
	if err != nil {
		return err
	}
	defer following.Close()
	if err := c.printLines(following); err != nil || c.ignoreErrors { // each gap has had its warning
		return err
	}
	return errorOfGaps(following.Gaps())
}

func (c *logsCmd) printLines(following *core.Following) (err error) {
	var flushDue <-chan time.Time // lines that come in a burst are written together
	for err == nil {
		select {
		case line, open := <-following.Lines():
			if !open {
				return following.Err()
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
