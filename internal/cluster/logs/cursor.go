package logs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
)

// maxStepBack is how far back in time a log's lines may step, as a runtime stamps two streams apart.
const maxStepBack = 2 * time.Second

// A cursor reads a log over any number of requests, and gives each line once.
//
// The API resumes only at a whole second, and many lines can share a timestamp. So the cursor's place is the
// timestamp of the last line that it has given, with the number of lines that had it. It asks again from a little
// before that, and passes over everything up to that line.
//
// A runtime stores a long or slow line in pieces, and the kubelet applies sinceTime and tailLines to those. So the
// first line of such an answer may be only the end of one, with no timestamp or with text that looks like one.
type cursor struct {
	source
	previous bool // whether it is for the container's previous run

	// Before the first line has been given, the first of these that is set says where to begin.
	from      time.Time // by the node's clock; the first line from there on is not wanted
	since     time.Time // by this machine's
	sinceTime time.Time // by the node's, and a whole second

	last   time.Time     // the timestamp of the last line given
	newest time.Time     // the latest of all that were given
	counts map[int64]int // how many lines were given, for each recent timestamp

	foundPlace   bool // a reading has had the last line given
	mayBeNewFile bool // the next reading need not have it

	starts *fileStarts // if it is a follower's
}

// errNewFile means that the log now begins after the last line that was given.
var errNewFile = errors.New("the log has begun anew")

var errEnough = errors.New("enough has been read")

func (c *cursor) hasPlace() bool { return !c.last.IsZero() }

// wholeLog returns the query for all of the log.
func (c *cursor) wholeLog() url.Values {
	return url.Values{"previous": {strconv.FormatBool(c.previous)}}
}

// rest returns the query for what has not been given.
func (c *cursor) rest() url.Values {
	query := c.wholeLog()
	if start := cmp.Or(c.last, c.from); !start.IsZero() {
		query.Set("sinceTime", secondBefore(start).UTC().Format(time.RFC3339))
	} else if !c.since.IsZero() { // the node's clock may differ from ours
		query.Set("sinceSeconds", strconv.Itoa(max(int(math.Ceil(time.Since(c.since).Seconds()-0.5)), 1)))
	} else if !c.sinceTime.IsZero() {
		query.Set("sinceTime", c.sinceTime.UTC().Format(time.RFC3339))
	}
	return query
}

// secondBefore returns a whole second that no line after the one with this timestamp can precede.
func secondBefore(stamp time.Time) time.Time { return stamp.Truncate(time.Second).Add(-maxStepBack) }

func (c *cursor) count(stamp time.Time) {
	if c.counts == nil {
		c.counts = map[int64]int{}
	}
	c.counts[stamp.UnixNano()]++
}

// advance moves the cursor past a line.
func (c *cursor) advance(stamp time.Time) {
	c.count(stamp)
	c.last, c.mayBeNewFile = stamp, false
	if stamp.Unix() > c.newest.Unix() {
		oldest := secondBefore(stamp).UnixNano()
		maps.DeleteFunc(c.counts, func(at int64, _ int) bool { return at < oldest })
	}
	if stamp.After(c.newest) {
		c.newest = stamp
	}
}

// A reading is one answer of the kubelet, seen from a cursor.
type reading struct {
	cursor  *cursor
	resumed bool // the cursor had a place when it began
	partial bool // it was not asked for from the log's start
	toSkip  int  // how many more lines with the cursor's timestamp have been given
	lines   int

	// final is the last line that came, new or not. pending is the same if that is new and lacks its line end.
	final, pending stampedLine
}

// caughtUp reports whether it has come as far as the cursor was.
func (r *reading) caughtUp() bool { return r.toSkip == 0 }

// read makes one request, and gives its new lines, except for a last one that has no line end.
func (c *cursor) read(ctx context.Context, follow bool, give func(stampedLine) error) (*reading, error) {
	query := c.rest()
	r := &reading{cursor: c, resumed: c.hasPlace(), partial: query.Has("sinceTime") || query.Has("sinceSeconds")}
	if r.resumed {
		r.toSkip = c.counts[c.last.UnixNano()]
	} else {
		c.counts = nil // of an earlier attempt to begin
	}
	unended, err := c.scan(ctx, query, follow, func(line stampedLine) error {
		if fresh, err := r.isNew(ctx, line); !fresh {
			return err
		}
		c.advance(line.stamp)
		return give(line)
	})
	if err != nil || unended == (stampedLine{}) {
		return r, err
	}
	fresh, err := r.isNew(ctx, unended)
	if fresh {
		r.pending = unended
	}
	return r, err
}

func (r *reading) isNew(ctx context.Context, line stampedLine) (bool, error) {
	c := r.cursor
	r.final = line
	r.lines++
	switch first := r.lines == 1; {
	case line.stamp.IsZero():
		return false, r.judgeUnstamped(line)
	case first && !r.resumed && !c.from.IsZero():
		c.count(line.stamp)
		return false, nil
	case first && !r.resumed && r.partial:
		return c.beginsALine(ctx, line)
	case r.caughtUp():
		again, err := c.isFileAgain(ctx, line)
		if again {
			r.toSkip = c.counts[c.last.UnixNano()]
		}
		return !again && err == nil, err
	case line.stamp.Equal(c.last):
		r.toSkip--
		c.foundPlace = c.foundPlace || r.caughtUp()
		return false, nil
	case !line.stamp.After(c.newest):
		return false, nil
	case first: // which may be a piece of a line, and only look later
		if anew, err := c.hasBegunAnew(ctx); !anew {
			return false, err
		}
	}
	if !c.mayBeNewFile {
		return false, errNewFile
	}
	r.toSkip = 0
	return true, nil
}

// judgeUnstamped returns nil for a line without a timestamp that is just the end of one which began earlier.
func (r *reading) judgeUnstamped(line stampedLine) error {
	switch {
	case !r.partial, r.resumed && (r.caughtUp() || line.mayBeCutStamp()):
		return notALog(line)
	case r.resumed && !line.isEnded(): // it may be the kubelet's words too, which the next look at the log's end will tell
		return fault.Reword(errCutLog, fault.Unavailable, "the node's answer ended before the lines that it had sent earlier")
	}
	return nil
}

// beginsALine reports whether the first line of an answer that began at some time has the node's timestamp, and is not
// the end of a line with a program's. If so, an answer that begins in that very second has it first too.
func (c *cursor) beginsALine(ctx context.Context, line stampedLine) (bool, error) {
	if line.stamp.Before(c.sinceTime) {
		return false, nil
	}
	query := c.wholeLog()
	query.Set("sinceTime", line.stamp.UTC().Format(time.RFC3339))
	first, err := c.firstPiece(ctx, query)
	if first.mayBeCutStamp() {
		return false, notALog(first)
	}
	return first.stamp.Equal(line.stamp), err
}

// hasBegunAnew reports whether the log's first line is later than all that have been given.
func (c *cursor) hasBegunAnew(ctx context.Context) (bool, error) {
	line, err := c.firstLine(ctx, c.wholeLog())
	return line.stamp.After(c.newest), err
}

// firstLine returns the first line of an answer that must begin with a timestamp, or the zero line if there is none.
func (c *cursor) firstLine(ctx context.Context, query url.Values) (stampedLine, error) {
	first, err := c.firstPiece(ctx, query)
	if first.stamp.IsZero() && first.text != "" {
		return stampedLine{}, notALog(first)
	}
	return first, err
}

// firstPiece is firstLine for an answer that may begin with the end of a line.
func (c *cursor) firstPiece(ctx context.Context, query url.Values) (first stampedLine, err error) {
	for range 2 { // an answer that is cut at its start looks empty
		var unended stampedLine
		unended, err = c.scan(ctx, query, false, func(line stampedLine) error {
			first = line
			return errEnough
		})
		first = cmp.Or(first, unended)
		if first != (stampedLine{}) {
			return first, nil
		}
		if err != nil {
			break
		}
	}
	return first, err
}
