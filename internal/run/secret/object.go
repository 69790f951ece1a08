package secret

import (
	"encoding/base64"
	"encoding/json"
	"path"
	"regexp"
	"strings"
)

// An object is the fields of a Secret that can hold its values.
type object struct {
	Metadata   struct{ Annotations map[string]string }
	Data       map[string][]byte
	StringData map[string]string
}

// AddObject remembers the values in the JSON of a Secret, or of a list of Secrets.
//
// A Secret often holds a user's or a database's name beside the password, and to hide such a word in every
// message would make them useless. So what the object itself shows is hidden everywhere, and the decoded values
// only in commands and their output. Their parts are guesses, and so is a value whose key says that it is a password.
func (s *Set) AddObject(raw []byte) {
	if s == nil {
		return
	}
	var sent struct {
		object
		Items []object
	}
	_ = json.Unmarshal(raw, &sent) // what has another shape has no values
	for _, item := range append(sent.Items, sent.object) {
		s.addValues(item)
		for _, text := range item.Metadata.Annotations {
			// Deploy tools keep a manifest there, which may be an earlier one with other values.
			var manifest object
			if json.Unmarshal([]byte(text), &manifest) == nil && len(manifest.Data)+len(manifest.StringData) > 0 {
				s.remember(known, quotedSpellings(text, 2)...)
				s.addValues(manifest)
			} else if !shortPhrase.MatchString(text) {
				s.remember(guessed, quotedSpellings(text, 1)...)
			}
		}
	}
}

func (s *Set) addValues(item object) {
	add := func(name, value string) {
		why := inObject
		if isSecretName(name) {
			why |= guessed
		}
		s.remember(why, quotedSpellings(value, 2)...)
		s.remember(known, base64Spellings(value)...)
		s.guessParts(value)
	}
	for name, value := range item.Data {
		add(name, string(value))
	}
	for name, value := range item.StringData {
		add(name, value)
	}
}

// shortPhrase matches a name, a time or a UID, and no manifest, whether that is plain or encoded.
var shortPhrase = regexp.MustCompile(`^[\w.,:/+@ -]{0,40}$`)

// MayHoldValue reports whether an annotation of a Secret may hold one of its values, or an earlier one, in any form.
// Only a short phrase is known not to, and only if it has none of the values in data, which are in base64.
func MayHoldValue(name, text string, data map[string]any) bool {
	if !shortPhrase.MatchString(text) || isSecretName(path.Base(name)) {
		return true
	}
	for _, value := range data {
		encoded, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // the server has checked it
		for _, form := range []string{strings.TrimRight(encoded, "="), strings.TrimSpace(string(decoded))} {
			if form == text || len(form) >= minLength && strings.Contains(text, form) {
				return true
			}
		}
	}
	return false
}
