package run

import "context"

// An Open is something that outlasts the call which started it, such as a stream, a watch or a session.
type Open struct {
	// What names it in the log, if it is slow to end.
	What string
	// Site is the line that started it.
	Site CallSite
	// End is called after the script's deferred calls, even if ctx has ended by then. Its error fails the run.
	End func(ctx context.Context) error
}

// Hold has the run end something that the script leaves open. Call forget once there is nothing left to end, so
// that a long run keeps only what is still open. It may be called again.
func (s *State) Hold(open Open) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.open.PushBack(open)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open.Remove(held)
	}
}

// TakeOpen removes the newest of what is held, if anything is.
func (s *State) TakeOpen() (_ Open, isOne bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Len() == 0 {
		return Open{}, false
	}
	open, isOne := s.open.Remove(s.open.Back()).(Open)
	return open, isOne
}
