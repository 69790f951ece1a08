package sim

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
)

// A soundness knows whether all that has run did what it would in a pod. It has a lock of its own, since
// containers report to it at any time.
type soundness struct {
	mu     sync.Mutex
	warned map[string]bool
	// first is the first thing that a command asked for and did not get, with no one the wiser.
	// ofSetUp is the same for the init containers of loaded pods, which matter only to commands.
	first, ofSetUp string
	ranCommand     bool
}

// warn tells of something once.
func (c *Cluster) warn(message string) {
	s := &c.soundness
	s.mu.Lock()
	again := s.warned[message]
	s.warned[message] = true
	s.mu.Unlock()
	if !again && c.options.Warn != nil {
		c.options.Warn(message)
	}
}

// markUnsound is warn for something that makes results wrong.
func (c *Cluster) markUnsound(message string) { c.shellWarner(&c.soundness.first)(message, false) }

// shellWarner returns a container's Warn, which keeps the first message that is not harmless.
func (c *Cluster) shellWarner(first *string) func(message string, harmless bool) {
	return func(message string, harmless bool) {
		c.warn(message)
		c.soundness.mu.Lock()
		defer c.soundness.mu.Unlock()
		if !harmless {
			*first = cmp.Or(*first, message)
		}
	}
}

// Unsound returns an error if a command has not done what it would in a pod, and that may have gone unseen.
func (c *Cluster) Unsound() error {
	s := &c.soundness
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.first != "":
		return errors.New(s.first)
	case s.ofSetUp != "" && s.ranCommand:
		return errors.New(s.ofSetUp)
	}
	return nil
}

// WarnTo returns an [Options.Warn] that logs, or for nil nil.
func WarnTo(logger *slog.Logger) func(string) {
	if logger == nil {
		return nil
	}
	return func(message string) { logger.Warn(message) }
}
