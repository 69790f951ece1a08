package files

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kstar-run/kstar/internal/fault"
)

// Patterns choose entries of a folder, each with all that is in it. One that begins with ./ matches a path from the
// top of the folder. Any other has no slash, and matches a name at any depth.
type Patterns []string

// ParsePatterns reads patterns as .gitignore does: one with a slash before its end starts at the top of the folder.
func ParsePatterns(texts []string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		pattern := path.Clean(text)
		_, err := path.Match(pattern, "")
		switch {
		case err != nil || strings.Contains(text, "**") || strings.Contains(text, "\x00") || !utf8.ValidString(text):
			return nil, fault.New(fault.Invalid, "exclude: %q is not a pattern of *, ? and [a-z]", text)
		case path.IsAbs(pattern) || pattern == "." || strings.HasPrefix(pattern+"/", "../"):
			return nil, fault.New(fault.Invalid, "exclude: %q names nothing inside the folder", text).
				WithHint("give a name, such as *.log, or a path from the top of the folder, such as cache/tmp")
		case strings.Contains(strings.TrimRight(text, "/"), "/"):
			pattern = "./" + pattern
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// Match reports whether the patterns choose an entry, given by its path inside the folder, with slashes.
func (p Patterns) Match(entry string) bool {
	for entry = path.Clean(entry); entry != "." && entry != "/"; entry = path.Dir(entry) {
		if slices.ContainsFunc(p, func(pattern string) bool {
			pattern = strings.ReplaceAll(pattern, "[!", "[^")  // as a shell and tar take it
			byName, _ := path.Match(pattern, path.Base(entry)) // it has been parsed
			byPath, _ := path.Match(pattern, "./"+entry)
			return byName || byPath
		}) {
			return true
		}
	}
	return false
}
