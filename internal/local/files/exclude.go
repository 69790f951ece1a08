package files

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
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

// LostAndFound is the folder at the top of an ext4 volume that only root may read. It belongs to the file system.
const LostAndFound = "lost+found"

// HasGone is the warning for an entry that was removed during the copy of its folder.
func HasGone(name string) string {
	return fmt.Sprintf("%q is left out, as it has gone since it was listed", name)
}

// MayNotBeRead is the warning for a [LostAndFound].
func MayNotBeRead(name string) string {
	return fmt.Sprintf("%q is left out, as it may not be read", name)
}

func leftOut(name string) string {
	return fmt.Sprintf("%q is left out, as it is no file, folder or link", name)
}

var quotePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// EntryError adds to err, which is about one entry of a folder, how to copy the folder without that entry.
// name is its path inside the folder, with slashes.
func EntryError(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	pattern := "./" + quotePattern.Replace(path.Clean(name))
	hint := "leave it out with " + caller.Words{
		Go:          fmt.Sprintf("%.200q in CopyOptions.Exclude", pattern),
		Script:      fmt.Sprintf("exclude=[%.200q]", pattern),
		CommandLine: fmt.Sprintf("--exclude '%.200s'", strings.ReplaceAll(pattern, "'", `'\''`)),
	}.For(ctx)
	if other := fault.HintOf(err); other != "" {
		hint = other + "; or " + hint
	}
	return fault.Wrap(err, "%w", err).WithHint("%s", hint)
}
