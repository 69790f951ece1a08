package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

// Hide returns a message with the [Placeholder] in place of each secret that is no guess.
func (s *Set) Hide(message string) string { return s.hide(message, known) }

// HideInCommand is Hide for a command line or a command's output. It also hides the decoded values of Secret objects.
func (s *Set) HideInCommand(text string) string { return s.hide(text, known|inObject) }

// Redact is Hide for a message that leaves the run. It also hides guesses, and what a message has left of a secret
// that it has cut short.
func (s *Set) Redact(message string) string {
	return replace(message, s.find(message, known|guessed, wholeOrCutShort))
}

// RedactData is Redact for a text that nothing has cut short, such as a field of an object.
func (s *Set) RedactData(text string) string {
	return replace(text, s.find(text, known|guessed, whole))
}

// RedactCommand hides all that any of the sets has, in a command line or a command's output that leaves the run.
func RedactCommand(text string, sets ...*Set) string {
	var found []span
	for _, set := range sets {
		found = append(found, set.find(text, anyClass, whole)...)
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var merged []span
	for _, next := range found {
		merged = extend(merged, next)
	}
	return replace(text, merged)
}

func (s *Set) hide(text string, classes class) string {
	found := s.find(text, classes, whole)
	if found == nil {
		return text
	}
	// A guess that has a secret inside it is changed here, and Redact must still know it afterwards.
	for _, at := range s.find(text, classes|guessed, whole) {
		guess := text[at.start:at.end]
		changed := replace(guess, s.find(guess, classes, whole))
		if changed != guess && changed != Placeholder {
			s.remember(guessed, quotedSpellings(changed, 1)...)
		}
	}
	return replace(text, found)
}

// Tail returns the last size bytes of a command's output. If that cuts a secret in two, the rest of it
// becomes a guess.
func (s *Set) Tail(output string, size int) string {
	cut := max(0, len(output)-size)
	for _, at := range s.find(output, anyClass, whole) {
		if at.start < cut && cut < at.end {
			rest, _, _ := strings.Cut(output[cut:at.end], "\n")
			s.remember(guessed, quotedSpellings(singleSpaced(rest), 0)...)
		}
	}
	return output[cut:]
}

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// A matcher returns how many bytes at the start of text are to be hidden as a spelling.
type matcher func(text, spelling string) int

func whole(text, spelling string) int {
	if strings.HasPrefix(text, spelling) {
		return len(spelling)
	}
	return 0
}

// wholeOrCutShort also matches the start of a spelling before an ellipsis, or before the quote that ends %.40q.
func wholeOrCutShort(text, spelling string) int {
	const beforeQuote = 16 // fewer bytes could be a quoted word, such as the "postgres" that begins a URL
	length := 0
	for length < min(len(text), len(spelling)) && text[length] == spelling[length] {
		length++
	}
	rest := text[length:]
	if length == len(spelling) || strings.HasPrefix(rest, "…") || length >= beforeQuote && strings.HasPrefix(rest, `"`) {
		return length
	}
	return 0
}

// find returns the spans that the spellings of some classes cover, in order. Those that touch are one.
func (s *Set) find(text string, classes class, match matcher) (found []span) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spellings) == 0 {
		return nil
	}
	for i := range len(text) - minLength + 1 {
		for _, candidate := range s.byStart[text[i:i+minLength]] {
			if candidate.class&classes == 0 {
				continue
			}
			if length := match(text[i:], candidate.text); length > 0 {
				found = extend(found, span{start: i, end: i + length})
			}
		}
	}
	return found
}

// extend adds a span that starts no earlier than the last one.
func extend(spans []span, next span) []span {
	if last := len(spans) - 1; last >= 0 && next.start <= spans[last].end {
		spans[last].end = max(spans[last].end, next.end)
		return spans
	}
	return append(spans, next)
}

func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var shown strings.Builder
	from := 0
	for _, at := range spans {
		shown.WriteString(text[from:at.start])
		shown.WriteString(Placeholder)
		from = at.end
	}
	shown.WriteString(text[from:])
	return shown.String()
}

// HideInError returns err, or if its message or hint shows a secret, an error that wraps it and shows none.
func (s *Set) HideInError(err error) error {
	message, hint := s.Hide(err.Error()), s.Hide(fault.HintOf(err))
	if message == err.Error() && hint == fault.HintOf(err) {
		return err
	}
	return &hiddenError{cause: err, message: message, hint: hint}
}

type hiddenError struct {
	cause         error
	message, hint string
}

func (e *hiddenError) Error() string { return e.message }
func (e *hiddenError) Hint() string  { return e.hint }
func (e *hiddenError) Unwrap() error { return e.cause }
