package secret

import (
	"slices"
	"strings"
)

// Starlark's % and .format cannot fail, and cannot return anything but a string. So a secret that goes
// through them becomes the Placeholder, and all that can be done is to notice that text on its way out.

// NoteFormatted records that a secret has been turned into the [Placeholder].
func (s *Set) NoteFormatted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.formatted++
}

// Showing calls show, which turns values into text for people only. A secret among them does not count as formatted.
// The caller keeps other threads from formatting meanwhile.
func (s *Set) Showing(show func()) {
	s.mu.Lock()
	before, wasShowing := s.formatted, s.isShowing
	s.isShowing = true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.formatted, s.isShowing = before, wasShowing
	}()
	show()
}

// IsShowing reports whether [Set.Showing] is under way.
func (s *Set) IsShowing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isShowing
}

// AnyFormatted reports whether a secret has been turned into the [Placeholder].
func (s *Set) AnyFormatted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.formatted > 0
}

// NoteEncoded lets [Set.HasPlaceholder] see through an encoding of text, such as base64.
func (s *Set) NoteEncoded(text, encoded string) {
	if s.HasPlaceholder(text) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !slices.Contains(s.placeholders, encoded) {
			s.placeholders = append(s.placeholders, encoded)
		}
	}
}

// HasPlaceholder reports whether text may hold a secret that has been formatted. Until one has been,
// "<secret>" is text like any other, as it is in XML.
func (s *Set) HasPlaceholder(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	inText := func(part string) bool { return strings.Contains(text, part) }
	return s.formatted > 0 && (inText(Placeholder) || slices.ContainsFunc(s.placeholders, inText))
}
