package stream

import (
	"bytes"
	"regexp"
	"time"
)

// A line that has no end yet must be searched from its start each time that it grows. Past longLine, the pause between
// two such searches is in proportion to its length. It then grows by a constant factor between them, so that all of
// the searches together take linear time.
const (
	longLine     = 4 << 10
	pausePerByte = 20 * time.Nanosecond
)

// A search looks for the first line of an output that matches a pattern.
type search struct {
	*output
	wake func() // has find called again

	taken   int // of the output, when the offsets below were set
	from    int // the start of the first line that may still match
	scanned int // there is no line end between from and here
	tried   int // the line does not match up to here

	due   time.Time // the end of the pause
	timer *time.Timer
}

// find returns the end of the first match, or -1. last says that it will not be called again.
func (s *search) find(pattern *regexp.Regexp, last bool) int {
	s.passMatchedLine()
	if s.taken != s.output.taken {
		s.taken, s.from, s.scanned, s.tried = s.output.taken, 0, 0, 0
	}
	for s.tried < s.Len() {
		length := bytes.IndexByte(s.Bytes()[s.scanned:], '\n')
		isWhole := length >= 0
		if isWhole {
			s.scanned += length + 1
		} else {
			s.scanned = s.Len()
		}
		if !isWhole && !last && time.Now().Before(s.due) {
			return -1
		}
		line := s.Bytes()[s.from:s.scanned]
		if match := pattern.FindIndex(bytes.TrimRight(line, "\r\n")); match != nil {
			return s.from + match[1]
		}
		s.tried = s.scanned
		if isWhole {
			s.from, s.due = s.scanned, time.Time{}
		} else if len(line) > longLine {
			s.pause(time.Duration(len(line)) * pausePerByte)
		}
	}
	return -1
}

func (s *search) pause(length time.Duration) {
	s.stop()
	s.due, s.timer = time.Now().Add(length), time.AfterFunc(length, s.wake)
}

func (s *search) stop() {
	if s.timer != nil {
		s.timer.Stop()
	}
}
