package shell

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// run returns the output and code of a script, which is killed after two seconds on the bubble's clock.
// The bubble fails the test if that leaves a goroutine behind.
func run(t *testing.T, script string, args ...string) (output string, code int) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMachine(Options{
			Defined: func(string) *Definition { return nil }, Warn: func(string, bool) {}, Resting: func() {},
		})
		defer m.Wait()
		defer m.Kill()
		defer time.AfterFunc(2*time.Second, m.Kill).Stop()
		var out strings.Builder
		var err error
		code, err = m.Exec(Command{
			Argv: append([]string{"sh", "-c", script, "sh"}, args...), Stdout: &out, Stderr: io.Discard,
		})
		if err != nil {
			t.Error(err)
		}
		output = out.String()
	})
	return output, code
}

func TestRunawayScriptsAreStopped(t *testing.T) {
	for script, want := range map[string]int{
		`while :; do :; done`:                 137,
		`yes >/dev/null`:                      137,
		`f() { f; }; f`:                       exitMisuse,
		`a=x; while :; do a=$a$a; done`:       exitMisuse,
		`a=$(yes)`:                            exitMisuse,
		`while :; do sleep 9 >&- 2>&- & done`: exitMisuse,
		`echo 'sh /s' >/s; sh /s`:             exitMisuse,
		`cat /dev/zero >/f`:                   1,
	} {
		if _, code := run(t, script); code != want {
			t.Errorf("%s: got code %d, want %d", script, code, want)
		}
	}
}

func TestFieldsSurviveSplitting(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		fields := rapid.SliceOfN(rapid.StringMatching(`[a-z ]{0,3}`), 1, 6).Draw(r, "fields")
		got, _ := run(t, `IFS=:; for f in $1; do printf '%s:' "$f"; done`, strings.Join(fields, ":")+":")
		if want := strings.Join(fields, ":") + ":"; got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzAnyScriptEndsWithACode(f *testing.F) {
	for _, script := range []string{
		`a=1; echo "${a:-b}" ${a#?} $((a + 1)) $(echo *) ~ "$@" >f; cat <f | grep -c 1 | sort -u`,
		`trap 'exit 1' TERM EXIT; f() { local v=1; return 2; }; f && : || (kill $$) & wait $!`,
		`for i in 1 2; do case $i in [0-9]) continue 2 ;; esac; done; until [ -e /x -a 1 = 1 ]; do mkdir -p /x/y; done`,
		"IFS=: read -r a b <<E\na:b\nE\nprintf '%5s%d\\n' a 1; set -eu -- a; shift; cp /etc/passwd /x; mv /x " +
			"/tmp; rm -rf /; ls",
		`seq 3 | head -n 1 | tail -1 | cut -d: -f1 | tee -a f | wc -l; chmod 700 f; env A=1 ./f; exec 3<&0 4>&-; ps; date +%s`,
	} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if _, code := run(t, script); code < 0 || code > 255 {
			t.Errorf("got the code %d", code)
		}
	})
}
