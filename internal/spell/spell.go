// Package spell finds the name that a user probably meant.
package spell

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to word, or "" if none is close.
// Case, dashes and underscores do not count, so volume_mounts finds volumeMounts.
func Nearest(word string, candidates []string) string {
	word = fold(word)
	nearest, limit := "", min(len(word)/2, 3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, fold(candidate)); distance < limit {
			nearest, limit = candidate, distance
		}
	}
	return nearest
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
