package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/logs"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
)

// A LogRange says which part of a log is wanted. The zero value is all that the node has, which is the
// log's current file: by default, the last 10 MiB at most.
type LogRange struct {
	// Since, if not zero, leaves out the lines that were begun earlier.
	Since time.Duration
	// Tail, if not nil, leaves out all but so many last lines.
	Tail *int
	// SinceTime, if not zero, leaves out the lines that were begun before it, by the node's clock.
	SinceTime time.Time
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
	text, err := logs.Read(ctx, c.api, lookup.Target(target), options.internal())
	return text, public(err)
}

// A Log is that of one pod among several.
type Log struct{ Namespace, Pod, Text string }

// ListLogs is [Client.Logs] for each selected pod, sorted by namespace and name. MaxOutput holds for all of them
// together. A pod that has no such log is left out, with a warning in the client's log.
func (c *Client) ListLogs(ctx context.Context, selection Selection, options LogOptions) ([]Log, error) {
	all, err := logs.ReadSelected(ctx, c.api, selection.internal(), options.internal())
	return convertAll(all, func(log logs.Log) Log { return Log(log) }), public(err)
}

// ScanLogs is [Client.Logs] for a log of any size: it calls each for every line, until that fails. Timestamps
// and MaxOutput do not apply. After an error the lines that have come are not all.
func (c *Client) ScanLogs(ctx context.Context, target Target, options LogOptions, each func(LogLine) error) error {
	return public(logs.Scan(ctx, c.api, lookup.Target(target), options.internal(),
		func(line logs.Line) error { return each(LogLine(line)) }))
}

func (o LogOptions) internal() logs.Options {
	return logs.Options{
		Range: logs.Range(o.LogRange), Container: o.Container, Previous: o.Previous, Timestamps: o.Timestamps,
		MaxOutput: o.MaxOutput,
	}
}

// AllContainers is the container that makes [Client.Follow] cover all of each pod's.
const AllContainers = logs.AllContainers

// FollowOptions say which logs to follow. The range applies to the pods that are there at the start.
type FollowOptions struct {
	LogRange
	// Target is one pod, or a Job, which means all of its pods until it ends. Without a Name, Selection counts.
	Target    Target
	Selection Selection
	// Container may be [AllContainers]. It defaults to the one that kubectl would pick.
	Container string
	// Timeout, if not zero, ends the following. That is no error.
	Timeout time.Duration
	// MustStart makes it an error if the pod or the Job ends, and a wanted container has started in none of its pods.
	// Where the node says that it does not know, as of one that never got its image, that is a gap instead.
	MustStart bool
	// MaxStreams, if not zero, is how many running containers are followed at once. A further one waits for its turn,
	// with a warning.
	MaxStreams int
	// KeepGoing makes a log that cannot be read a gap, and one whose container never starts a warning. Neither is then
	// an error. The following of one pod still ends with its last log.
	KeepGoing bool
}

func (o FollowOptions) internal() logs.FollowOptions {
	return logs.FollowOptions{
		Range: logs.Range(o.LogRange), Target: lookup.Target(o.Target), Selection: o.Selection.internal(),
		Container: o.Container, Timeout: o.Timeout, MustStart: o.MustStart, MaxStreams: o.MaxStreams,
		KeepGoing: o.KeepGoing,
	}
}

// A LogLine is one line of a container's log.
type LogLine struct {
	Namespace, Pod, Container string
	Time                      time.Time
	// Text is without the line end. End is that: "\n", "\r\n", or empty for a last line that has none.
	Text, End string
}

// A Following delivers each line of some logs once, across cuts, restarts and new pods. Those of one
// container are in order. Where the node can no longer supply some, the client's log has a warning, and
// [Following.Gaps] says where.
type Following struct{ following *logs.Following[LogLine] }

// Follow follows logs until ctx ends, the Following is closed, or its one pod or Job has finished. It also ends
// when the one container that it follows there has ended for good, while others run on.
func (c *Client) Follow(ctx context.Context, options FollowOptions) (*Following, error) {
	following, err := logs.Follow(ctx, c.api, options.internal(), func(line logs.Line) LogLine { return LogLine(line) })
	if err != nil {
		return nil, public(err)
	}
	return &Following{following}, nil
}

// Lines returns the channel of lines. When it is closed, [Following.Err] says why.
func (f *Following) Lines() <-chan LogLine { return f.following.Lines }

// Err returns, once Lines is closed, what went wrong, or nil.
func (f *Following) Err() error { return public(f.following.Err) }

// TimedOut reports, once Lines is closed, whether the Following ended by its Timeout.
func (f *Following) TimedOut() bool { return f.following.TimedOut }

// A LogGap is a place in a container's log where lines may be missing, as after a rotation or the pod's deletion.
type LogGap struct {
	Namespace, Pod, Container string
	// After is the time of the last line before it, or zero if there was none.
	After time.Time
}

// Gaps returns those that have been met so far. Each is there before the line that comes after it.
func (f *Following) Gaps() []LogGap {
	return convertAll(f.following.Gaps(), func(gap logs.Gap) LogGap { return LogGap(gap) })
}

// Close ends the Following, and waits for its goroutines. It may be called again.
func (f *Following) Close() { f.following.Close() }
