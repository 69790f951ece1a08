// Package spell finds the name that a user probably meant.
package spell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxLength is that of the longest name that is compared. The time for two names is the product of their lengths.
const maxLength = 256

// Nearest returns the candidate closest to word, or "" if none is close.
// Case, dashes and underscores do not count, so volume_mounts finds volumeMounts.
func Nearest(word string, candidates []string) string {
	word = fold(word)
	nearest, limit := "", min(len(word)/2, 3)+1
	for _, candidate := range candidates {
		folded := fold(candidate)
		if len(folded) > maxLength || len(word) > maxLength {
			continue
		}
		if d := distance(word, folded); d < limit {
			nearest, limit = candidate, d
		}
	}
	return nearest
}

// distance counts two swapped letters as the one slip that they are.
func distance(a, b string) int {
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return d
}

// Suggest returns " (did you mean NAME?)" for the end of a message, or "" if no candidate is close.
func Suggest(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf(" (did you mean %s?)", nearest)
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }
