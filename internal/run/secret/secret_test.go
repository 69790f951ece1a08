package secret

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestThePartsOfASecretAreRedactedAndNotHidden(t *testing.T) {
	for _, test := range []struct{ value, message, want string }{
		{"first line of a key\nAb3dEf9h==\nend", "first line of a key, Ab3dEf9h==, end", "<secret>, <secret>, end"},
		{"USER=shop\nexport DB_PASSWORD='two words'\n", "USER=shop two words", "USER=shop <secret>"},
		{"API_KEY = open sesame\r\nMONKEY=bongo\r\n", "open sesame bongo", "<secret> bongo"},
		{"user: shop\npassword: hunter2 # old\ntoken: null", "shop hunter2 null", "shop <secret> null"},
		{`{"user":"shop","private_key":"0123456789abcdef\nghijklmnopqrstuv"}`, "shop ghijklmnopqrstuv", "shop <secret>"},
		{"Server=db;Password=hunter2;Port=5432", "hunter2 5432", "<secret> 5432"},
		{"postgres://shop:a%2Fbcd@db/shop", `"postgres" refuses a/bcd`, `"postgres" refuses <secret>`},
		{"0123456789abcdefghij", `"0123456789abcdefg" and 01234…`, `"<secret>" and <secret>…`},
	} {
		var set Set
		set.Add(test.value)
		if got := set.Redact(test.message); got != test.want {
			t.Errorf("%q: got %q, want %q", test.value, got, test.want)
		}
		if got := set.Hide(test.message); got != test.message {
			t.Errorf("%q: a script would see %q", test.value, got)
		}
	}
}

func secretWith(key, value string) []byte {
	return fmt.Appendf(nil, `{"data":{%q:%q}}`, key, base64.StdEncoding.EncodeToString([]byte(value)))
}

func TestANameInASecretObjectStaysInMessages(t *testing.T) {
	var set Set
	set.AddObject(secretWith("database", "shop-production-eu"))
	set.AddObject(secretWith("password", "hunter2"))
	if got := set.Redact("shop-production-eu hunter2"); got != "shop-production-eu <secret>" {
		t.Errorf("got %q", got)
	}
}

func TestAGuessIsRedactedAfterAnErrorHasChangedIt(t *testing.T) {
	var set Set
	set.AddObject(secretWith("user", "shop"))
	set.AddVariable("DB_PASSWORD", "my-shop-7731")
	set.AddVariable("TOKEN", "0123456789")
	for _, quoted := range []string{set.HideInCommand("my-shop-7731"), set.Tail("bad 0123456789", 6)} {
		if got := set.Redact(quoted); got != Placeholder {
			t.Errorf("%q: got %q", quoted, got)
		}
	}
}

func TestTrimKeepsWhatWasAddedLast(t *testing.T) {
	const limit = 64 << 10
	var set Set
	for i := range 2000 {
		set.Trim(limit)
		set.Add(fmt.Sprintf("rotated-%04d", i))
		set.Add("read-each-time")
	}
	if got := set.Hide("rotated-0000 rotated-1999 read-each-time"); got != "rotated-0000 <secret> <secret>" {
		t.Errorf("got %q", got)
	}
	if set.size > 2*limit {
		t.Errorf("it takes %d bytes", set.size)
	}
}

func TestAWriterRedactsHoweverOutputIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(length int) (text string) {
		for range length {
			text += string("ab\n"[random.IntN(3)]) // so few that secrets overlap
		}
		return text
	}
	// Secrets that touch are one placeholder in one write, and may be two in two.
	merged := strings.NewReplacer("><secret", "")
	for range 500 {
		var set Set
		set.Add(draw(5))
		set.Add(draw(7))
		output := draw(200)
		var got strings.Builder
		w := &Writer{To: &got, Secrets: &set}
		for rest := output; rest != ""; {
			n := min(len(rest), 1+random.IntN(9))
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		if err := w.Flush(); err != nil || merged.Replace(got.String()) != RedactCommand(output, &set) {
			t.Fatalf("%q: got %q and %v, want %q", output, &got, err, RedactCommand(output, &set))
		}
	}
}

func TestAWriterHoldsBackOnlyWhatMayBecomeASecret(t *testing.T) {
	var set Set
	set.Add("hunter2")
	var got strings.Builder
	fmt.Fprint(&Writer{To: &got, Secrets: &set}, "Password: hun")
	if got.String() != "Password: " {
		t.Errorf("got %q", &got)
	}
}
