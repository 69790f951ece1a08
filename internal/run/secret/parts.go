package secret

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
)

// maxSplit is the size of the largest value that is searched for parts. No Secret holds more.
const maxSplit = 1 << 20

var secretName = regexp.MustCompile(`(?i)PASSWORD|PASSWD|TOKEN|SECRET|[_.-](KEY|PASS|PWD)$`)

// keyword matches the values of a switch such as USE_TOKEN, and those that say that there is no password.
var keyword = regexp.MustCompile(`(?i)^(true|false|null|none)$`)

// isSecretName reports whether the name of a variable, a key or a field says that its value is a secret.
func isSecretName(name string) bool { return secretName.MatchString(name) }

var (
	// loneWord matches a line that is neither a setting nor a sentence, such as the end of a key or a recovery code.
	loneWord    = regexp.MustCompile(`^[^\s=:]{8,}=*$`)
	pemBoundary = regexp.MustCompile(`^-----[A-Z0-9 ]+-----$`)
)

// longerLines returns, for a value of several lines, those that are unlikely to be met in a text by chance.
func longerLines(value string) (lines []string) {
	const longer = 16
	if !strings.Contains(strings.TrimSpace(value), "\n") {
		return nil
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if (len(line) >= longer || loneWord.MatchString(line)) && !pemBoundary.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// singleSpaced returns a line as an excerpt in a message has it, or a shell that has split it into words.
func singleSpaced(line string) string { return strings.Join(strings.Fields(line), " ") }

var (
	// assignment matches NAME= or NAME: as in an env file, YAML, JSON, an INI file or a connection string.
	assignment = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	// firstValue matches the value after that: in double quotes, in single quotes, or up to a separator.
	firstValue = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s,;&]+))`)
)

// assignedPasswords returns what a text assigns to names that say that they are secrets.
// Where the format leaves open how far a value goes, it returns each reading.
func assignedPasswords(text string) (values []string) {
	if !strings.ContainsAny(strings.TrimRight(text, "=\n"), "=:") {
		return nil // which spares a search of a large value in base64
	}
	for line := range strings.Lines(text) {
		end := 0 // of the last value
		for i, at := range assignment.FindAllStringSubmatchIndex(line, -1) {
			if at[0] < end || !isSecretName(line[at[2]:at[3]]) {
				continue
			}
			rest := line[at[1]:]
			if i == 0 && !strings.HasPrefix(rest, `"`) {
				values = append(values, strings.TrimSpace(rest))
			}
			match := firstValue.FindStringSubmatch(rest)
			if match == nil {
				continue
			}
			end = at[1] + len(match[0])
			values = append(values, match[1]+match[2]+match[3])
			var unescaped string
			if json.Unmarshal([]byte(match[0]), &unescaped) == nil {
				values = append(values, unescaped)
			}
		}
	}
	return values
}

var urlPassword = regexp.MustCompile(`://[^\s:/@]*:([^\s/"]+)@`)

// urlPasswords returns the passwords of the URLs in a text, as they are written and as they are meant.
func urlPasswords(text string) (passwords []string) {
	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[1])
		if decoded, err := url.PathUnescape(match[1]); err == nil {
			passwords = append(passwords, decoded)
		}
	}
	return passwords
}
