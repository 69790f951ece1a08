package logs

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
)

// maxEmptyReads is how many answers in a row may be cut without bringing anything new.
const maxEmptyReads = 8

// A catchUp reads a log up to its present end. An answer that is cut can look complete, so no single one
// is believed: the end is where a reading stops that brings nothing new, and that has the log's last piece.
type catchUp struct {
	cursor *cursor
	give   func(stampedLine) error

	began    time.Time   // the timestamp of the log's last piece at the first look; zero if it was empty
	end      stampedLine // its last piece at the latest look
	knowsEnd bool
	looks    int

	pending  stampedLine // the most that has been seen of a line without an end after the cursor
	readings int         // how many in a row have come to the log's end, with nothing new but more of that line
	growths  int         // how many of those have brought more of it
}

// readAll gives the lines up to the log's present end, the last one even if it has no line end.
func (c *cursor) readAll(ctx context.Context, give func(stampedLine) error) error {
	pending, err := (&catchUp{cursor: c, give: give}).run(ctx)
	if err != nil || pending.stamp.IsZero() {
		return err
	}
	c.advance(pending.stamp)
	return give(pending)
}

// run gives the lines up to the log's present end. If the last has no line end, it is returned and not given.
func (u *catchUp) run(ctx context.Context) (stampedLine, error) {
	c := u.cursor
	var failure error = fault.New(fault.Unavailable, "the node's answers end before the log does")
	for emptyReads := 0; emptyReads < maxEmptyReads; emptyReads++ {
		last, count := c.last, c.counts[c.last.UnixNano()]
		switch done, err := u.readOnce(ctx); {
		case done:
			return u.pending, nil
		case errors.Is(err, errCutLog):
			failure, u.knowsEnd = err, false
		case err != nil:
			return stampedLine{}, err
		}
		if !c.last.Equal(last) || c.counts[last.UnixNano()] != count {
			emptyReads = 0
		}
	}
	return stampedLine{}, failure
}

func (u *catchUp) readOnce(ctx context.Context) (done bool, err error) {
	c := u.cursor
	if !u.knowsEnd {
		query := c.wholeLog()
		query.Set("tailLines", "1")
		u.end, err = c.firstLine(ctx, query)
		if err != nil {
			return false, err
		}
		u.knowsEnd = true
		u.looks++
		if u.looks == 1 {
			u.began = u.end.stamp
		}
	}
	added, present := false, cmp.Or(u.began, u.end.stamp) // what is later has been written since the call
	r, err := c.read(ctx, false, func(line stampedLine) error {
		u.pending, u.growths = stampedLine{}, 0
		if !line.stamp.After(present) || present.IsZero() {
			added, u.readings = true, 0
		}
		if err := u.give(line); err != nil || present.IsZero() || !line.stamp.After(present.Add(maxStepBack)) {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	if !r.caughtUp() {
		return u.withoutPlace(ctx, r)
	}

	u.knowsEnd = u.end.isEnded() // or else that answer may have been cut too
	wentBack := len(r.pending.text) < len(u.pending.text) || r.pending.stamp.Before(u.pending.stamp)
	if present.IsZero() && added || !u.reaches(r) || wentBack {
		u.knowsEnd = false // or else the look at the end was too early, or cut
		return false, nil
	}
	if r.lines > 0 && r.final.stamp.Before(u.end.stamp) && !c.newest.After(present) {
		// The last piece ends the reading's final line, or else is a line of its own that only looks like that end.
		if apart, err := c.endsWithLineAfter(ctx, r.final.stamp); apart || err != nil {
			u.knowsEnd = false
			return false, err
		}
	}
	grew := r.pending.text != u.pending.text && !r.pending.stamp.After(present)
	u.pending = r.pending
	u.readings++
	if grew {
		u.growths++
	}
	const enoughGrowths = 4 // a progress bar never stands still
	return u.readings > 1 && (!grew || u.growths >= enoughGrowths), nil
}

// reaches reports whether a reading has come as far as the log's last piece, for all that can be told.
// A line has the timestamp of its first piece, so that of the last piece may be in no answer.
func (u *catchUp) reaches(r *reading) bool {
	c, end, present := u.cursor, u.end, cmp.Or(u.began, u.end.stamp)
	switch {
	case end.stamp.IsZero(), c.newest.After(present), r.pending.stamp.After(present):
		return true
	case !c.hasPlace() && end.stamp.Before(c.sinceTime):
		return true
	case r.lines == 0: // all of the log may be older than the range that was asked for
		return !c.hasPlace() && !c.since.IsZero()
	}
	return r.final.isEnded() == end.isEnded() && strings.Contains(r.final.text, end.text)
}

// endsWithLineAfter reports whether the log's last piece is seen to begin a line, and to be later than stamp.
func (c *cursor) endsWithLineAfter(ctx context.Context, stamp time.Time) (bool, error) {
	query := c.wholeLog()
	query.Set("tailLines", "2")
	var lines []stampedLine
	unended, err := c.scan(ctx, query, false, func(line stampedLine) error {
		lines = append(lines, line)
		return nil
	})
	lines = append(lines, unended)
	return len(lines) > 1 && lines[1].stamp.After(stamp), err
}

// withoutPlace judges a reading that ended before the cursor's place: it was cut, or it is of another file.
func (u *catchUp) withoutPlace(ctx context.Context, r *reading) (done bool, err error) {
	c := u.cursor
	if c.previous && !u.end.stamp.IsZero() && u.end.stamp.Before(c.last) {
		return true, nil // that run had ended before
	}
	isEmpty := u.end.stamp.IsZero() && r.lines == 0
	anew := isEmpty
	u.knowsEnd = false
	if !isEmpty {
		anew, err = c.hasBegunAnew(ctx)
	}
	if anew && !c.mayBeNewFile {
		return false, errNewFile
	}
	return isEmpty, err
}

// readLast moves a new cursor to the log's present end. It returns the last count lines before that, and after them
// any that were written meanwhile. The very last may lack its line end, and the cursor is then still before it.
func (c *cursor) readLast(ctx context.Context, count int, limit int64) ([]stampedLine, error) {
	moved := *c
	var err error
	moved.from, err = c.startOfLast(ctx, count)
	if err != nil {
		return nil, err
	}
	var lines []stampedLine
	var old int // how many of them were there when it began
	var size int64
	u := &catchUp{cursor: &moved}
	u.give = func(line stampedLine) error {
		lines, size = append(lines, line), size+int64(len(line.text))
		if !line.stamp.After(u.began) {
			old = len(lines)
		}
		for ; old > count; old-- {
			size -= int64(len(lines[0].text))
			lines[0], lines = stampedLine{}, lines[1:]
		}
		if size > limit {
			return fault.New(fault.Limit, "the output passed the limit of %d bytes", limit)
		}
		return nil
	}
	pending, err := u.run(ctx)
	if err == nil && !pending.stamp.IsZero() {
		err = u.give(pending)
		if len(lines) == 0 {
			moved.advance(pending.stamp) // it is not to be given when it has its end either
		}
	}
	if err != nil {
		return nil, err
	}
	*c = moved
	return lines, nil
}

// startOfLast returns a time after which the log has more than count lines, or zero if that is not found out cheaply.
// The kubelet counts pieces and not lines, so it asks for some to spare.
func (c *cursor) startOfLast(ctx context.Context, count int) (time.Time, error) {
	const spare, mostAsked = 16, 1 << 30
	query := c.rest()
	query.Set("tailLines", strconv.Itoa(2*min(count, mostAsked/2)+spare))
	var start time.Time
	lines := 0
	_, err := c.scan(ctx, query, false, func(line stampedLine) error {
		lines++
		if lines == 2 { // the first may be only the end of a line
			start = line.stamp
		}
		if lines > count+1 {
			return errEnough
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
		return start, nil
	case errors.Is(err, errCutLog):
		return time.Time{}, nil
	}
	return time.Time{}, err
}
