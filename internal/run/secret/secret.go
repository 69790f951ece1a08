// Package secret remembers the secret values that a run has been given, so that they can be kept out of
// its logs and errors.
//
// Some texts are known to be secrets. Others are guesses: one line of a key, or the value of a variable whose name
// says that it is a password. A guess may be wrong, so it must not change what a script sees. The methods whose names
// begin with Hide are for text that a script can get, and leave guesses alone. Those that begin with Redact are for
// text that leaves the run, such as its log, and hide guesses too.
package secret

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Placeholder is the text that is shown in place of a secret.
const Placeholder = "<secret>"

// minLength is the length below which a value would be found in any text, and so is not hidden.
const minLength = 4

// A class says why a text is hidden, and so where. Classes combine as bits.
type class uint8

const (
	known    class = 1 << iota // it is hidden everywhere
	inObject                   // a decoded value of a Secret object, which is hidden in commands and their output
	guessed                    // it is hidden in what leaves the run

	anyClass = known | inObject | guessed
)

// A spelling is one way in which a secret may be written.
type spelling struct {
	text     string
	class    class
	lastSeen int // the value of Set.additions when it was last added
}

// A Set is the secrets of one run, or of a client's calls outside any run. The zero value is empty. A nil Set
// learns and hides nothing. It is safe for concurrent use.
type Set struct {
	mu        sync.Mutex
	spellings map[string]*spelling
	// byStart has the spellings under their first minLength bytes, so that a text is searched for all of them in
	// one pass. Each shorter start is a key too, with no spellings.
	byStart   map[string][]*spelling
	size      int // about how many bytes the spellings take
	additions int

	formatted    int // how often a secret has been turned into the Placeholder
	isShowing    bool
	placeholders []string // encodings of texts that hold such a Placeholder
}

// Add remembers a value that was asked for as a secret. It is hidden everywhere, and its parts are guesses.
func (s *Set) Add(value string) {
	s.remember(known, quotedSpellings(value, 2)...)
	s.remember(known, base64Spellings(value)...)
	s.guessParts(value)
}

// AddVariable remembers the value of an environment variable as a guess, if its name says that it is a secret.
// Of any other it remembers only the password in a URL.
func (s *Set) AddVariable(name, value string) {
	if isSecretName(name) {
		s.guess(value)
		s.guessParts(value)
		return
	}
	for _, password := range urlPasswords(value) {
		s.guess(password)
	}
}

func (s *Set) guess(value string) {
	if keyword.MatchString(value) {
		return
	}
	s.remember(guessed, quotedSpellings(value, 2)...)
	s.remember(guessed, base64Spellings(value)...)
}

func (s *Set) guessParts(value string) {
	if len(value) > maxSplit || !utf8.ValidString(value) {
		return
	}
	if spaced := singleSpaced(value); spaced != strings.TrimSpace(value) {
		s.remember(guessed, spaced)
	}
	for _, password := range slices.Concat(assignedPasswords(value), urlPasswords(value)) {
		s.guess(password)
		s.guessLines(password) // a key inside JSON has lines of its own
	}
	s.guessLines(value)
	s.remember(guessed, wrappedBase64Lines(value)...)
}

func (s *Set) guessLines(value string) {
	for _, line := range longerLines(value) {
		s.remember(guessed, quotedSpellings(line, 1)...)
		s.remember(guessed, quotedSpellings(singleSpaced(line), 0)...)
	}
}

func (s *Set) remember(why class, texts ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.additions++
	for _, text := range texts {
		if len(text) < minLength {
			continue
		}
		entry := s.spellings[text]
		if entry == nil {
			entry = &spelling{text: text}
			s.insert(entry)
		}
		entry.class |= why
		entry.lastSeen = s.additions
	}
}

// insert adds a new spelling. The caller holds the lock.
func (s *Set) insert(entry *spelling) {
	const overhead = 128 // bytes, in the maps
	if s.spellings == nil {
		s.spellings, s.byStart = map[string]*spelling{}, map[string][]*spelling{}
	}
	s.spellings[entry.text] = entry
	for length := 1; length < minLength; length++ {
		s.byStart[entry.text[:length]] = nil
	}
	start := entry.text[:minLength]
	s.byStart[start] = append(s.byStart[start], entry)
	s.size += len(entry.text) + overhead
}

// Trim bounds a Set that outlives runs. If it takes more than about limit bytes, it forgets what has been added
// least recently, until it takes half of that.
func (s *Set) Trim(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size <= limit {
		return
	}
	newestFirst := slices.SortedFunc(maps.Values(s.spellings), func(a, b *spelling) int {
		return cmp.Compare(b.lastSeen, a.lastSeen)
	})
	s.spellings, s.byStart, s.size = nil, nil, 0
	for _, entry := range newestFirst {
		if s.size > limit/2 {
			break
		}
		s.insert(entry)
	}
}
