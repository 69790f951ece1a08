// Package logs reads the logs of containers, whole and with each line once, although the API gives no
// proof that an answer is complete and can resume only at a whole second.
package logs

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A Range says which part of a log is wanted. Package core documents its fields.
type Range struct {
	Since     time.Duration
	Tail      *int
	SinceTime time.Time
}

func (r Range) validate() error {
	if r.Since < 0 || r.Tail != nil && *r.Tail < 0 {
		return fault.New(fault.Invalid, "since and tail cannot be negative")
	}
	return nil
}

// newCursor returns a cursor that begins where the range does, but for its Tail.
func (r Range) newCursor(from source) *cursor {
	c := &cursor{source: from}
	if !r.SinceTime.IsZero() { // the answer's first line may be only the end of one, so let that be too early
		c.sinceTime = secondBefore(r.SinceTime)
	}
	if r.Since > 0 {
		c.since = time.Now().Add(-r.Since)
	}
	return c
}

// Options describe a reading of a log. Package core documents them.
type Options struct {
	Range
	Container            string
	Previous, Timestamps bool
	MaxOutput            int64
}

// Read returns a container's log, whole up to the moment of the call.
func Read(ctx context.Context, c *api.Client, target lookup.Target, options Options) (string, error) {
	out, _ := capture.Options{MaxOutput: options.MaxOutput}.Streams()
	if err := Scan(ctx, c, target, options, func(line Line) error {
		_, err := io.WriteString(out, options.format(line))
		return err
	}); err != nil {
		return "", err
	}
	return out.Held.String(), nil
}

func (o Options) format(line Line) string {
	if o.Timestamps {
		return line.Time.Format(time.RFC3339Nano) + " " + line.Text + line.End
	}
	return line.Text + line.End
}

// Scan is [Read] for a caller that takes each line as it comes.
func Scan(ctx context.Context, c *api.Client, target lookup.Target, options Options, each func(Line) error) error {
	if err := options.validate(); err != nil {
		return err
	}
	pod, err := lookup.PodByUID(ctx, c, target)
	if err != nil {
		return err
	}
	container, err := lookup.Container(pod, options.Container)
	if err != nil {
		return err
	}
	if !container.HasRun() {
		kind := fault.Unavailable
		if status.HasFinished(pod) {
			kind = fault.Failed
		}
		return notStarted(kind, pod, container.Name)
	}
	from := source{client: c, namespace: pod.Namespace, pod: pod.Name, container: container.Name}
	switch err := options.scan(ctx, from, each); {
	case fault.Is(err, fault.Limit):
		return fault.New(fault.Limit, "the log of %s: %w", pod.Name, err).
			WithHint("%s", caller.Words{
				Go: "set Tail or Since, or raise MaxOutput", Script: "pass tail or since, or raise max_output",
				CommandLine: "pass a smaller --tail, or none",
			}.For(ctx))
	case errors.Is(err, errNewFile):
		return fault.New(fault.Unavailable,
			"the log of %s started over while it was read, as it does when it is rotated or its container restarts", pod.Name)
	case isRemoved(err):
		return fault.New(fault.NotFound, "the node has no such log of %s: %w", from, err)
	case errors.Is(err, errInconsistent):
		return fault.New(fault.Unavailable, "%w", err)
	default:
		return err
	}
}

func (o Options) scan(ctx context.Context, from source, each func(Line) error) error {
	c := o.newCursor(from)
	c.previous = o.Previous
	give := func(line stampedLine) error {
		if line.stamp.Before(o.SinceTime) {
			return nil
		}
		return each(from.lineOf(line))
	}
	if o.Tail == nil {
		return c.readAll(ctx, give)
	}
	lines, err := c.readLast(ctx, *o.Tail, max(o.MaxOutput, capture.DefaultLimit))
	for _, line := range lines[max(len(lines)-*o.Tail, 0):] {
		if err := give(line); err != nil {
			return err
		}
	}
	return err
}

// isRemoved reports whether the kubelet says that it has no such run of a container.
func isRemoved(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "unable to retrieve container logs") ||
		strings.Contains(err.Error(), "previous terminated container"))
}

// lacksFile reports whether the kubelet has not found a log's file, which it removes once a deleted pod has ended.
func lacksFile(err error) bool {
	return errors.Is(err, errInconsistent) && strings.Contains(err.Error(), "no such file or directory")
}
