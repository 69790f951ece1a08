package secret

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// encodings write a text as programs do that pass it on, between the delimiters that they add.
var encodings = map[string]func(string) (open, encoded, end string){
	"plain": func(text string) (_, _, _ string) { return "", text, "" },
	"sh":    func(text string) (_, _, _ string) { return "'", strings.ReplaceAll(text, "'", `'\''`), "'" },
	"SQL":   func(text string) (_, _, _ string) { return "'", strings.ReplaceAll(text, "'", "''"), "'" },
	"Go":    func(text string) (_, _, _ string) { return unquoted(strconv.Quote(text)) },
	"query": func(text string) (_, _, _ string) { return "?p=", url.QueryEscape(text), "" },
	"path":  func(text string) (_, _, _ string) { return "/", url.PathEscape(text), "/" },
	"Go's JSON": func(text string) (_, _, _ string) {
		quoted, _ := json.Marshal(text)
		return unquoted(string(quoted))
	},
	"jq's JSON": func(text string) (_, _, _ string) {
		escapes := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\x01", `\u0001`)
		return `"`, escapes.Replace(text), `"`
	},
}

func unquoted(quoted string) (open, text, end string) { return `"`, quoted[1 : len(quoted)-1], `"` }

// awkwardValue has characters that each of the encodings changes.
func awkwardValue(random *rand.Rand) string {
	pieces := []string{"'", `"`, `\`, " ", "\n", "<", "&", "/", "+", "\x01", "é"}
	random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	return "pw" + strings.Join(pieces[:1+random.IntN(len(pieces))], "x") + "end"
}

func TestASecretIsHiddenUnderAnyTwoEncodings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var set Set
		value := awkwardValue(random)
		set.Add(value)
		for innerName, inner := range encodings {
			for outerName, outer := range encodings {
				_, once, _ := inner(value)
				open, twice, end := outer(once)
				if got := set.Hide(open + twice + end); got != open+Placeholder+end {
					t.Fatalf("%q as %s in %s: got %q", value, innerName, outerName, got)
				}
			}
		}
	}
}

func TestASecretIsHiddenWhereverItBeginsInBase64(t *testing.T) {
	const value = "correct horse battery"
	var set Set
	set.Add(value)
	if got := set.Hide(base64.StdEncoding.EncodeToString([]byte(value))); got != Placeholder {
		t.Errorf("by itself: got %q", got)
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := set.Hide(base64.StdEncoding.EncodeToString([]byte(user + value + "\n")))
		// Only the groups that the value shares with its neighbours may stay.
		before, after, found := strings.Cut(got, Placeholder)
		if !found || len(before) > base64.StdEncoding.EncodedLen(len(user)) || len(after) > 4 {
			t.Errorf("after %q: got %q", user, got)
		}
	}
}

func TestEachLineThatTheBase64ProgramPrintsIsRedacted(t *testing.T) {
	const width = 76
	random := rand.New(rand.NewPCG(1, 2))
	value := make([]byte, 3*57)
	for i := range value {
		value[i] = byte('a' + random.IntN(26))
	}
	var set Set
	set.Add(string(value))
	encoded := base64.StdEncoding.EncodeToString(value)
	for start := 0; start < len(encoded); start += width {
		if got := set.Redact(encoded[start : start+width]); got != Placeholder {
			t.Errorf("the line at %d: got %q", start, got)
		}
	}
}

func TestWhatIsTooShortOrOnlySpaceStays(t *testing.T) {
	for _, test := range []struct{ value, message, want string }{
		{"abc", "abc YWJj", "abc YWJj"},
		{"abcd", "abcd YWJjZA==", "<secret> <secret>"},
		{"  ab  ", "1  ab  2", "1  ab  2"},
		{" hunter2\n", "[hunter2]", "[<secret>]"},
	} {
		var set Set
		set.Add(test.value)
		if got := set.Hide(test.message); got != test.want {
			t.Errorf("%q: got %q, want %q", test.value, got, test.want)
		}
	}
}

func TestALargeSecretIsHiddenAndTakesLittleMoreThanItsSize(t *testing.T) {
	value := strings.Repeat(`it's"<`, maxQuoted)
	var set Set
	set.Add(value)
	if got := set.Hide(value + " " + base64.StdEncoding.EncodeToString([]byte(value))); got != "<secret> <secret>" {
		t.Errorf("got %.80q", got)
	}
	if set.size > 3*len(value) {
		t.Errorf("%d bytes take %d", len(value), set.size)
	}
}
