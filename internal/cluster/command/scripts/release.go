package scripts

import "time"

// holdTime is how long output that looks like the start of a mark waits for the rest of one.
const holdTime = 100 * time.Millisecond

// A liveStream keeps a reader from waiting for good for the end of a message that looks like the start of a mark.
//
// A mark is written at once, and only a full buffer on its way can split it, so its rest is already under way.
// If nothing comes for holdTime, the bytes are therefore the program's.
type liveStream struct {
	stream *markedStream
	// lock is shared by both streams of a run. It is a channel, as a wait for a mutex would stop a test's clock.
	lock   chan struct{}
	writes int
}

func (s *liveStream) Write(p []byte) (int, error) {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	s.writes++
	n, err := s.stream.Write(p)
	if s.stream.mayHoldOutput() {
		s.releaseLater(s.writes)
	}
	return n, err
}

// releaseLater passes on what that write has left held, unless another write follows in time.
func (s *liveStream) releaseLater(write int) {
	time.AfterFunc(holdTime, func() {
		busy := len(s.lock) > 0 // the rest of a mark may be queued behind output that is being taken slowly
		s.lock <- struct{}{}
		defer func() { <-s.lock }()
		switch {
		case s.writes != write:
		case busy:
			s.releaseLater(write)
		default:
			s.stream.release()
		}
	})
}

// stop returns when nothing more will be released.
func (s *liveStream) stop() {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	s.writes++
}
