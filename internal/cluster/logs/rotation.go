package logs

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// lookInterval is shorter than the 10 s that a kubelet leaves, by default, between two rotations of a log.
const lookInterval = 4 * time.Second

// fileStarts keep a stream honest whose reader has fallen behind by several rotations. The kubelet reads its open file
// to the end, and then opens the newest, once for each rotation. So it passes over the files between, and sends the
// newest several times, with no sign of either. While a stream is behind, its follower therefore looks at how the
// log begins. Each such first line must come, and only once.
type fileStarts struct {
	mu     sync.Mutex
	ahead  []fileStart // the oldest first
	passed time.Time   // the timestamp of the latest that has come
	last   stampedLine // that has been given
}

// A fileStart is the first piece of a log's file.
type fileStart struct {
	stamp  time.Time
	size   int
	prefix string
}

// isIn reports whether a line has the piece. A rotation can fall within a long line, which has an earlier timestamp.
func (s fileStart) isIn(line stampedLine) bool {
	return line.stamp.Equal(s.stamp) ||
		line.stamp.Before(s.stamp) && len(line.text) > s.size && strings.Contains(line.text, s.prefix)
}

// expect notes the line with which the log now begins.
func (f *fileStarts) expect(first stampedLine) {
	const longestPrefix = 256
	start := fileStart{
		stamp: first.stamp, size: len(first.text), prefix: strings.Clone(first.text[:min(len(first.text), longestPrefix)]),
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	known := len(f.ahead) > 0 && !start.stamp.After(f.ahead[len(f.ahead)-1].stamp)
	if !known && start.stamp.After(f.last.stamp) && start.stamp.After(f.passed) && !start.isIn(f.last) {
		f.ahead = append(f.ahead, start)
	}
}

// pass notes a line that is given, and reports whether a file has been left out before it.
func (f *fileStarts) pass(line stampedLine) (skipped bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = line
	f.ahead = slices.DeleteFunc(f.ahead, func(start fileStart) bool {
		if start.isIn(line) {
			f.passed = start.stamp
			return true
		}
		overtaken := line.stamp.After(start.stamp.Add(maxStepBack))
		skipped = skipped || overtaken
		return overtaken
	})
	return skipped
}

// stamps returns the timestamps of the last line that has been given, and of the last start of a file among them.
func (f *fileStarts) stamps() (line, start time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last.stamp, f.passed
}

// lookWhileBehind looks at the start of the log from time to time, until ctx ends, unless the stream keeps up.
// isHeldUp reports whether a line waits for its consumer.
func (f *fileStarts) lookWhileBehind(ctx context.Context, from source, isHeldUp func() bool) {
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for {
		before, _ := f.stamps()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		last, _ := f.stamps()
		if isHeldUp() || !last.Equal(before) && time.Since(last) > lookInterval {
			look := &cursor{source: from}
			if first, err := look.firstLine(ctx, look.wholeLog()); err == nil { // the stream tells of an outage
				f.expect(first)
			}
		}
	}
}

// isFileAgain reports whether a line that steps back in time is the start of a file that has been given.
// Most steps back are small, and only mean that the line is of the container's other stream.
func (c *cursor) isFileAgain(ctx context.Context, line stampedLine) (bool, error) {
	if c.starts == nil || !line.stamp.Before(c.last) {
		return false, nil
	}
	_, start := c.starts.stamps()
	switch {
	case line.stamp.Equal(start):
		return true, nil
	case c.counts[line.stamp.UnixNano()] == 0 && !line.stamp.Before(secondBefore(c.last)):
		return false, nil
	}
	first, err := c.firstLine(ctx, c.wholeLog())
	return first.stamp.Equal(line.stamp) && first.text == line.text, err
}
