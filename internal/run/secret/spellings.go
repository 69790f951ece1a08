package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// maxQuoted is the size of the largest value whose quoted spellings are kept. A larger one, such as
// a Helm release, is no password, and its spellings would take many times its memory.
const maxQuoted = 16 << 10

// quotedSpellings returns a value as it is, and as it stands inside up to so many levels of quoting: JSON
// in a shell command has two. White space at its ends is left out, as commands often drop it.
func quotedSpellings(value string, levels int) []string {
	value = strings.TrimSpace(value)
	if len(value) < minLength {
		return nil
	}
	spellings := []string{value}
	if len(value) > maxQuoted {
		return spellings
	}
	for range levels {
		for _, text := range spellings {
			spellings = append(spellings,
				strings.ReplaceAll(text, "'", `'\''`), // sh
				strings.ReplaceAll(text, "'", "''"),   // YAML and SQL
				strings.ReplaceAll(text, "$", "$$"),   // a container's command and variables
				withoutEnds(strconv.Quote(text)),      // Starlark and Go
				inJSON(text, false), inJSON(text, true),
				url.QueryEscape(text), url.PathEscape(text))
		}
		slices.Sort(spellings)
		spellings = slices.Compact(spellings)
	}
	return spellings
}

func inJSON(text string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string always encodes
	return withoutEnds(strings.TrimSuffix(quoted.String(), "\n"))
}

func withoutEnds(quoted string) string { return quoted[1 : len(quoted)-1] }

// base64Spellings returns the base64 of a value. It also returns what the value becomes inside the base64
// of a longer text, such as "user:password", for each of the three places at which it can begin in a group.
func base64Spellings(value string) []string {
	if len(strings.TrimSpace(value)) < minLength {
		return nil
	}
	spellings := []string{base64.StdEncoding.EncodeToString([]byte(value))}
	if len(value) > maxQuoted {
		return spellings
	}
	for skipped := range 3 {
		const shortest = 6 // bytes; the base64 of fewer could be part of any word
		if whole := (len(value) - skipped) / 3 * 3; whole >= shortest {
			spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(value[skipped:skipped+whole])))
		}
	}
	return spellings
}

// wrappedBase64Lines returns the lines that the base64 program prints for a value, if there are several.
func wrappedBase64Lines(value string) (lines []string) {
	const bytesPerLine, shortest = 57, 6
	if len(value) <= bytesPerLine || len(value) > maxQuoted {
		return nil
	}
	for chunk := range slices.Chunk([]byte(value), bytesPerLine) {
		// A line end after the value would change the last group.
		if whole := len(chunk) / 3 * 3; whole >= shortest {
			lines = append(lines, base64.StdEncoding.EncodeToString(chunk[:whole]))
		}
	}
	return lines
}
