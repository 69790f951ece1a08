package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// A LogRange says which part of a log is wanted. The zero value is all that the node has, which is the
// log's current file: by default, the last 10 MiB at most.
type LogRange struct {
	// Since, if not zero, leaves out the lines that were begun earlier.
	Since time.Duration
	// Tail, if not nil, leaves out all but so many last lines.
	Tail *int
}

func (r LogRange) cursor(source logSource) (*logCursor, error) {
	cursor := &logCursor{logSource: source}
	if r.Since < 0 || r.Tail != nil && *r.Tail < 0 {
		return nil, errorf(KindInvalid, "since and tail cannot be negative")
	} else if r.Since > 0 {
		cursor.since = time.Now().Add(-r.Since)
	}
	return cursor, nil
}

// LogOptions describe a reading of a log.
type LogOptions struct {
	LogRange
	// Container defaults to the one that kubectl would pick.
	Container string
	// Previous asks for the container's run before the latest.
	Previous bool
	// Timestamps puts the time before each line.
	Timestamps bool
	// MaxOutput limits the bytes. Zero means [DefaultMaxOutput].
	MaxOutput int64
}

// Logs returns a container's log, whole up to the moment of the call.
func (c *Client) Logs(ctx context.Context, target Target, options LogOptions) (string, error) {
	pod, err := c.findPodByName(ctx, target)
	if err != nil {
		return "", err
	}
	container, err := pickContainer(pod, options.Container)
	if err != nil {
		return "", err
	}
	if !container.hasRun() {
		return "", errorf(KindUnavailable, "container %s of pod %s has not started, so it has no log", container.Name, pod.Name).withHint("%s", problemOf(pod))
	}
	cursor, err := options.cursor(logSource{c, place{pod.Namespace, pod.Name, container.Name}})
	if err != nil {
		return "", err
	}
	cursor.previous = options.Previous
	out := &sink{budget: &budget{limit: cmp.Or(options.MaxOutput, DefaultMaxOutput)}}
	write := func(line stampedLine) error {
		if options.Timestamps {
			line.text = line.stamp.Format(time.RFC3339Nano) + " " + line.text
		}
		_, err := io.WriteString(out, line.text)
		return err
	}
	if options.Tail == nil {
		err = cursor.readAll(ctx, write)
	} else {
		var lines []stampedLine
		lines, err = cursor.readLast(ctx, *options.Tail, max(out.budget.limit, DefaultMaxOutput))
		for _, line := range lines[max(len(lines)-*options.Tail, 0):] {
			err = cmp.Or(err, write(line))
		}
	}
	switch {
	case err == nil:
		return out.held.String(), nil
	case isKind(err, KindLimit):
		return "", errorf(KindLimit, "the log of %s: %w", pod.Name, err).withHint("pass tail or since, or raise max_output")
	case errors.Is(err, errNewFile):
		return "", errorf(KindUnavailable, "the log of %s began anew while it was read, as it does when it is rotated or its container restarts", pod.Name)
	case isRemoved(err):
		return "", errorf(KindNotFound, "the node has no such log of %s/%s: %w", pod.Name, container.Name, err)
	case errors.Is(err, errDoubtful):
		return "", errorf(KindUnavailable, "%w", err)
	default:
		return "", err
	}
}

func (c Container) hasRun() bool { return c.State != StateWaiting || c.ranBefore }

// isRemoved reports whether the kubelet says that it has no such run of a container.
func isRemoved(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "unable to retrieve container logs") || strings.Contains(err.Error(), "previous terminated container"))
}
