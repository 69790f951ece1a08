package core

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/url"
	"strconv"
	"time"
)

// disorder is how far back in time a log's lines may step, as a runtime stamps two streams apart.
const disorder = 2 * time.Second

// A logCursor reads a log over any number of requests, and gives each line once. The API resumes
// only at a whole second, so it remembers how many lines it has given of each recent timestamp.
type logCursor struct {
	logSource
	previous bool      // whether it is for the container's previous run
	since    time.Time // by this machine's clock; zero for the start

	given         map[int64]int
	floor, newest time.Time
	met           bool // a reading has had a line that had been given
	adrift        bool // the next reading need not begin with lines that have been given
}

// errAdrift means that a reading lacks the lines that were given last, so it is of another file.
var errAdrift = errors.New("the log has begun anew")

func (c *logCursor) query() url.Values {
	query := url.Values{"previous": {strconv.FormatBool(c.previous)}}
	if !c.newest.IsZero() {
		query.Set("sinceTime", c.horizon().UTC().Format(time.RFC3339))
	} else if !c.since.IsZero() { // the node's clock may differ from ours
		query.Set("sinceSeconds", strconv.Itoa(max(int(math.Ceil(time.Since(c.since).Seconds()-0.5)), 1)))
	}
	return query
}

func (c *logCursor) horizon() time.Time { return c.newest.Truncate(time.Second).Add(-disorder) }

func (c *logCursor) note(stamp time.Time) {
	if c.given == nil {
		c.given = map[int64]int{}
		if !c.since.IsZero() {
			c.floor = stamp
		}
	}
	c.given[stamp.UnixNano()]++
	if before := c.horizon(); stamp.After(c.newest) {
		if c.newest = stamp; c.horizon().After(before) {
			maps.DeleteFunc(c.given, func(at int64, _ int) bool { return at < c.horizon().UnixNano() })
		}
	}
}

// read makes one request, and gives its new lines. It returns a last one that has no line end and has not been noted.
func (c *logCursor) read(ctx context.Context, follow bool, give func(stampedLine) error) (stampedLine, error) {
	expected, anchored := maps.Clone(c.given), c.adrift || c.newest.IsZero()
	isNew := func(line stampedLine) (bool, error) {
		switch at := line.stamp.UnixNano(); {
		case expected[at] > 0:
			expected[at]--
			anchored, c.met = true, true
			return false, nil
		case !anchored && line.stamp.After(c.newest):
			return false, errAdrift
		}
		return !line.stamp.Before(c.floor), nil
	}
	last, err := c.scan(ctx, c.query(), follow, func(line stampedLine) error {
		if fresh, err := isNew(line); !fresh {
			return err
		}
		c.note(line.stamp)
		c.adrift, anchored = false, true
		return give(line)
	})
	if err != nil || last.stamp.IsZero() {
		return stampedLine{}, err
	}
	if fresh, err := isNew(last); !fresh {
		return stampedLine{}, err
	}
	return last, nil
}

var errEnough = errors.New("enough has been read")

// readToPresent finds the log's last line first, and then reads until a reading adds nothing up to that.
func (c *logCursor) readToPresent(ctx context.Context, give func(stampedLine) error) error {
	end, _, err := c.startOfLast(ctx, 1)
	if err != nil {
		return err
	} else if end.IsZero() && !c.newest.IsZero() && !c.adrift {
		return errAdrift
	}
	added := true
	const enough = 3
	for short := 0; short < enough; {
		wasAdded := added
		added = false
		last, err := c.read(ctx, false, func(line stampedLine) error {
			added = added || !line.stamp.After(end)
			if err := give(line); err != nil || end.IsZero() || !line.stamp.After(end.Add(disorder)) {
				return err
			}
			return errEnough
		})
		switch {
		case errors.Is(err, errEnough):
			return nil
		case err != nil:
			return err
		case added:
		case c.newest.Before(end) && last.stamp.Before(end):
			short++
		case last.stamp.IsZero():
			return nil
		case !wasAdded: // the line without an end has been seen twice
			c.note(last.stamp)
			return give(last)
		}
	}
	return errorf(KindUnavailable, "the node's answers end before the log does")
}

// sample returns the timestamp that a reading begins with, unless one is given, and how many of its lines have it.
func (c *logCursor) sample(ctx context.Context, query url.Values, stamp time.Time) (time.Time, int, error) {
	count := 0
	tally := func(line stampedLine) error {
		if stamp.IsZero() {
			stamp = line.stamp
		}
		if line.stamp.Equal(stamp) {
			count++
		} else if count > 0 {
			return errEnough
		}
		return nil
	}
	last, err := c.scan(ctx, query, false, tally)
	if err == nil && !last.stamp.IsZero() {
		err = tally(last)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return stamp, count, err
}

// startOfLast returns the timestamp of the first of the last lines, which is zero if there are none, and how many of them have it.
func (c *logCursor) startOfLast(ctx context.Context, lines int) (time.Time, int, error) {
	query := c.query()
	query.Set("tailLines", strconv.Itoa(lines))
	return c.sample(ctx, query, time.Time{})
}

// skipTo moves a new cursor to before the last lines, by taking all earlier ones for given.
func (c *logCursor) skipTo(ctx context.Context, tail int) error {
	stamp, wanted, err := c.startOfLast(ctx, max(tail, 1))
	if err != nil || stamp.IsZero() {
		return err
	}
	moved := *c
	moved.floor, moved.newest = stamp, stamp
	_, all, err := moved.sample(ctx, moved.query(), stamp)
	if moved.given = map[int64]int{stamp.UnixNano(): all - min(wanted, tail)}; err == nil {
		*c = moved
	}
	return err
}
