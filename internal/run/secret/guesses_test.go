package secret

import (
	"fmt"
	"strings"
	"testing"
)

// hiddenBy names the ways of showing a text that hide all of it.
func hiddenBy(set *Set, text string) string {
	var ways []string
	for _, way := range []struct {
		name string
		show func(string) string
	}{
		{"Hide", set.Hide},
		{"HideInCommand", set.HideInCommand},
		{"Redact", set.Redact},
		{"RedactData", set.RedactData},
		{"RedactCommand", func(text string) string { return RedactCommand(text, set) }},
	} {
		if way.show(text) == Placeholder {
			ways = append(ways, way.name)
		}
	}
	return strings.Join(ways, " ")
}

// These are the results of hiddenBy.
const (
	nowhere          = ""
	everywhere       = "Hide HideInCommand Redact RedactData RedactCommand"
	inCommands       = "HideInCommand RedactCommand"
	outsideTheScript = "Redact RedactData RedactCommand"
)

func TestWhichVariablesAreGuessedToBeSecrets(t *testing.T) {
	for _, test := range []struct{ name, value, text, want string }{
		{"PGPASSWORD", "hunter2", "hunter2", outsideTheScript},
		{"db_passwd", "hunter2", "hunter2", outsideTheScript},
		{"GITHUB_TOKEN", "hunter2", "aHVudGVyMg==", outsideTheScript},
		{"CLIENT_SECRET", "it's mine", `it'\''s mine`, outsideTheScript},
		{"API_KEY", "hunter2", "hunter2", outsideTheScript},
		{"DB_PASS", "hunter2", "hunter2", outsideTheScript},
		{"MYSQL_PWD", "hunter2", "hunter2", outsideTheScript},
		{"PWD", "/home/a", "/home/a", nowhere},
		{"MONKEY", "bongo", "bongo", nowhere},
		{"SSH_KEY_PATH", "/home/a", "/home/a", nowhere},
		{"USE_TOKEN", "False", "False", nowhere},
		{"DATABASE_URL", "postgres://shop:a%2Fbcd@db/shop", "a%2Fbcd", outsideTheScript},
		{"DATABASE_URL", "postgres://shop:a%2Fbcd@db/shop", "a/bcd", outsideTheScript},
		{"DATABASE_URL", "postgres://shop:a%2Fbcd@db/shop", "shop", nowhere},
		{"HOMEPAGE", "https://example.com:8443/a@b", "8443", nowhere},
		{"SECRETS", "user=shop password=hunter2", "hunter2", outsideTheScript},
	} {
		var set Set
		set.AddVariable(test.name, test.value)
		if got := hiddenBy(&set, test.text); got != test.want {
			t.Errorf("%s=%s: %q is hidden by %q, want %q", test.name, test.value, test.text, got, test.want)
		}
	}
}

func TestWhichLinesOfASecretAreGuessed(t *testing.T) {
	var set Set
	set.Add("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n  spaced   out  over a line\nAb3dEf9h==\nshort\nport: 5432\n")
	for line, want := range map[string]string{
		"-----BEGIN PRIVATE KEY-----": nowhere,
		"MIIEvQIBADANBgkq":            outsideTheScript,
		"spaced   out  over a line":   outsideTheScript,
		"spaced out over a line":      outsideTheScript,
		"Ab3dEf9h==":                  outsideTheScript,
		"short":                       nowhere,
		"port: 5432":                  nowhere,
	} {
		if got := hiddenBy(&set, line); got != want {
			t.Errorf("%q is hidden by %q, want %q", line, got, want)
		}
	}
}

func TestWhatASecretObjectHides(t *testing.T) {
	const earlier, note = `{"stringData":{"password":"the-old-one"}}`, "a long note; it may hold anything"
	object := fmt.Sprintf(`{"metadata": {"annotations": {"original": %q, "note": %q, "owner": "team-shop"}},
		"data": {"user": "c2hvcHBlcg=="}, "stringData": {"token": "hunter2"}}`, earlier, note)
	for _, raw := range []string{object, `{"items": [{}, ` + object + `]}`} {
		var set Set
		set.AddObject([]byte(raw))
		for text, want := range map[string]string{
			"c2hvcHBlcg==": everywhere,
			"shopper":      inCommands,
			"hunter2":      "HideInCommand " + outsideTheScript,
			earlier:        everywhere,
			"the-old-one":  "HideInCommand " + outsideTheScript,
			note:           outsideTheScript,
			"team-shop":    nowhere,
		} {
			if got := hiddenBy(&set, text); got != want {
				t.Errorf("%.12s: %q is hidden by %q, want %q", raw, text, got, want)
			}
		}
	}
}

func TestWhichAnnotationsMayHoldAValue(t *testing.T) {
	data := map[string]any{"password": "aHVudGVyMg==", "pin": "NDI="} // hunter2 and 42
	for _, test := range []struct {
		name, text string
		want       bool
	}{
		{"owner", "team-shop", false},
		{"rotated", "2026-01-02T03:42:05Z", false},
		{"token.example.com/owner", "team-shop", false},
		{"example.com/old-password", "swordfish", true},
		{"note", "was hunter2 once", true},
		{"note", "aHVudGVyMg", true},
		{"note", "42", true},
		{"note", `{"a": 1}`, true},
		{"note", strings.Repeat("a", 41), true},
	} {
		if got := MayHoldValue(test.name, test.text, data); got != test.want {
			t.Errorf("%s: %s: got %t", test.name, test.text, got)
		}
	}
}

func TestANilSetLearnsAndHidesNothing(t *testing.T) {
	var set *Set
	set.Add("hunter2")
	set.AddVariable("TOKEN", "hunter2")
	set.AddObject(secretWith("password", "hunter2"))
	if got := hiddenBy(set, "hunter2"); got != nowhere {
		t.Errorf("it is hidden by %s", got)
	}
}
