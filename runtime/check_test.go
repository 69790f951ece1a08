package runtime_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

// findings returns a line for each problem of a script, which begins with how sure the checker is of it.
func findings(t *testing.T, script string) string {
	t.Helper()
	rt, source := runtime.New(runtime.Options{}), runtime.Text("t.star", script)
	var lines []string
	for _, p := range rt.Check(source) {
		severity := "likely"
		if p.Certain {
			severity = "certain"
		} else if p.Advisory {
			severity = "advisory"
		}
		lines = append(lines, fmt.Sprintf("%s %d:%d %s", severity, p.Line, p.Column, p.Message))
	}
	all := strings.Join(lines, "\n")
	if _, err := rt.Compile(source); (err != nil) != strings.Contains(all, "certain ") {
		t.Errorf("%q: Compile returns %v, and Check finds: %s", script, err, all)
	}
	return all
}

func TestOnlyWhatIsWrittenOutRefusesAScript(t *testing.T) {
	const noDuration = `sleep: duration: "5x" is not a duration`
	for script, want := range map[string]string{
		`sleep()`:                          "certain 1:1 sleep: missing argument for duration",
		`f = sleep; f()`:                   "advisory 1:12 sleep: missing argument for duration",
		`sleep(1, secs = 1)`:               "certain 1:10 sleep: unexpected keyword argument secs",
		`f = sleep; f(1, secs = 1)`:        "advisory 1:17 sleep: unexpected keyword argument secs",
		`sleep(1, 2)`:                      "certain 1:1 sleep: got 2 arguments, want at most 1",
		`f = sleep; f(1, 2)`:               "advisory 1:12 sleep: got more arguments than it takes",
		`defer(sleep)`:                     "certain 1:7 sleep: missing argument for duration",
		`if hasattr(re, "later"): sleep()`: "likely 1:26 sleep: missing argument for duration",
		`sleep(*[])`:                       "",

		`sleep("5x")`:                    "certain 1:7 " + noDuration,
		`d = "5x"; sleep(d)`:             "advisory 1:17 " + noDuration,
		`_ = catch(sleep, "5x")`:         "likely 1:18 " + noDuration,
		`_ = catch(lambda: sleep("5x"))`: "likely 1:25 " + noDuration,

		"def f(a): pass\nf()":        "certain 2:1 f: missing argument for a",
		"def f(a): pass\nf = f\nf()": "advisory 3:1 f: missing argument for a",

		`re.later`:                       "certain 1:4 the re module has no .later field; it has: escape, findall, fullmatch, match, search, split, sub",
		`hasattr(re, "later"); re.later`: "",
		`hasattr(re, *["later"])`:        "",

		`_, e = catch(len); e.kind == "lots"`:        `certain 1:30 .kind is never "lots" (did you mean lost?)`,
		`def f(err): return err.kind == "lots"`:      `likely 1:32 .kind is never "lots" (did you mean lost?)`,
		`p = catch(len); e = p[1]; e.kind == "lots"`: `advisory 1:37 .kind is never "lots" (did you mean lost?)`,

		// The types show nothing in a branch that no call reaches, but what is written out there counts.
		"def f(on):\n  if on: sleep(); 1 + ''\nf(False)": "certain 2:10 sleep: missing argument for duration",
	} {
		if got := findings(t, script); got != want {
			t.Errorf("%q:\n got %s\nwant %s", script, got, want)
		}
	}
}

// The race detector is the judge of whether the checks share anything that changes.
func TestOneRuntimeChecksManyScriptsAtOnce(t *testing.T) {
	rt := runtime.New(runtime.Options{})
	source := runtime.Text("t.star", "def f(x): return re.search('a', x).grup()\nf('a'.upper())")
	program, err := rt.Compile(source)
	testkit.Must(t, err)
	var checks sync.WaitGroup
	for range 4 {
		checks.Go(func() {
			if warnings, problems := program.Warnings(), rt.Check(source); len(warnings) != 1 || !slices.Equal(warnings, problems) {
				t.Errorf("got the warnings %+v and the problems %+v", warnings, problems)
			}
		})
	}
	checks.Wait()
}
