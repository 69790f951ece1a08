// Package secret remembers the secret values that a run has been given, so that they can be kept out of
// its logs and errors.
package secret

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
)

// Placeholder is the text that is shown in place of a secret.
const Placeholder = "<secret>"

// minLength is the length below which a value would be found in any text, and so is not hidden.
const minLength = 4

// A Set is the secrets of one run, or of one audit log. The zero value is empty. A nil Set
// learns and hides nothing. It is safe for concurrent use.
type Set struct {
	mu sync.Mutex
	// spellings holds each way in which a secret may be written. The value is true for those that are
	// hidden in any message, and false for those that are hidden only in commands and their output.
	spellings map[string]bool

	formatted    int      // how often a secret has been turned into the Placeholder
	placeholders []string // encodings of texts that hold such a Placeholder
}

type key struct{}

// With returns a context for the work of the run that owns set.
func With(ctx context.Context, set *Set) context.Context { return context.WithValue(ctx, key{}, set) }

// From returns the Set of ctx, or nil if no run is behind it.
func From(ctx context.Context) *Set {
	set, _ := ctx.Value(key{}).(*Set)
	return set
}

// Add remembers a value that was asked for as a secret. It is hidden everywhere.
func (s *Set) Add(value string) {
	s.remember(true, quotedSpellings(value)...)
	s.remember(true, base64Spellings(value)...)
}

// AddObject remembers the values in the JSON of a Secret, or of a list of Secrets.
//
// A Secret often holds a user's or a database's name beside the password, and to hide such a word in every
// message would make them useless. So what the object itself shows is hidden everywhere, and
// the decoded values only by [Set.HideInCommand].
func (s *Set) AddObject(raw []byte) {
	if s == nil {
		return
	}
	type object struct {
		Metadata struct{ Annotations map[string]string }
		Data     map[string][]byte
	}
	var sent struct {
		object
		Items []object
	}
	_ = json.Unmarshal(raw, &sent) // what has another shape has no values
	for _, item := range append(sent.Items, sent.object) {
		// kubectl apply copies the whole manifest there, stringData included.
		s.remember(true, quotedSpellings(item.Metadata.Annotations["kubectl.kubernetes.io/last-applied-configuration"])...)
		for _, value := range item.Data {
			s.remember(false, quotedSpellings(string(value))...)
			s.remember(true, base64Spellings(string(value))...)
		}
	}
}

func (s *Set) remember(everywhere bool, spellings ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spellings == nil {
		s.spellings = map[string]bool{}
	}
	for _, spelling := range spellings {
		s.spellings[spelling] = s.spellings[spelling] || everywhere
	}
}

// Hide returns a message with the [Placeholder] in place of each secret.
func (s *Set) Hide(message string) string { return s.hide(message, false) }

// HideInCommand is Hide for a command line or a command's output. It also hides the decoded values of Secret objects.
func (s *Set) HideInCommand(text string) string { return s.hide(text, true) }

// hide replaces each stretch of text that secrets cover, where they overlap too.
func (s *Set) hide(text string, inCommand bool) string {
	covered := s.cover(text, inCommand)
	if covered == nil {
		return text
	}
	var shown strings.Builder
	for i := range len(text) {
		if !covered[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			shown.WriteString(Placeholder)
		}
	}
	return shown.String()
}

// cover marks the bytes of text that belong to a secret. It returns nil if there are none.
func (s *Set) cover(text string, inCommand bool) (covered []bool) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for spelling, everywhere := range s.spellings {
		for from, marked := 0, 0; everywhere || inCommand; from++ {
			found := strings.Index(text[from:], spelling)
			if found < 0 {
				break
			}
			if covered == nil {
				covered = make([]bool, len(text))
			}
			from += found
			for marked = max(marked, from); marked < from+len(spelling); marked++ {
				covered[marked] = true
			}
		}
	}
	return covered
}

// HideInError returns err, or if its message or hint shows a secret, an error that wraps it and shows none.
func (s *Set) HideInError(err error) error {
	message, hint := s.Hide(err.Error()), s.Hide(fault.HintOf(err))
	if message == err.Error() && hint == fault.HintOf(err) {
		return err
	}
	return &hiddenError{err, message, hint}
}

type hiddenError struct {
	cause         error
	message, hint string
}

func (e *hiddenError) Error() string { return e.message }
func (e *hiddenError) Hint() string  { return e.hint }
func (e *hiddenError) Unwrap() error { return e.cause }
