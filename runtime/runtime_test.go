package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An outcome is all that can be seen of a run.
type outcome struct {
	runtime.Result
	err    error
	output string // what it printed and logged, and the report of its error
}

func run(ctx context.Context, options runtime.Options, source runtime.Source) outcome {
	options.Modules = append(options.Modules, testrun.Assert())
	rt := runtime.New(options)
	var o outcome
	var output strings.Builder
	program, err := rt.Compile(source)
	if o.err = err; err == nil {
		o.Result, o.err = rt.Run(ctx, program,
			runtime.RunOptions{Stdout: &output, Logger: slog.New(slog.NewTextHandler(&output, nil))})
	}
	if failure, ok := errors.AsType[*runtime.Error](o.err); ok {
		output.WriteString(failure.Report())
	}
	o.output = output.String()
	return o
}

func runText(ctx context.Context, code string) outcome {
	return run(ctx, runtime.Options{}, runtime.Text("t.star", code))
}

func (o outcome) want(t *testing.T, parts ...string) {
	t.Helper()
	rest, found := o.output, false
	for _, part := range parts {
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Errorf("got\n%.2000s\nwant, in order, %q", o.output, parts)
			return
		}
	}
}

// Tests whose threads are ordered by their sleeps run on a clock that moves only when all wait.
func TestScripts(t *testing.T) { synctest.Test(t, testScripts) }

func testScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.star")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		if o := run(t.Context(), runtime.Options{}, runtime.File(file)); o.err != nil {
			t.Error(o.output)
		}
	}
}

func TestMistakesAreNeverCaught(t *testing.T) { synctest.Test(t, testMistakes) }

func testMistakes(t *testing.T) {
	for _, mistake := range []string{
		`{}["k"]`, `[][0]`, `1 + "a"`, `struct(a = 1).b`, `sleep(list())`, `sleep(**{"duraton": 1})`,
		`int(None)`, `int("1", 2, 3)`,
		`fail("x", kind = str("lots"))`, `parallel(lambda x: x.y, [1])`, `catch(1)`, `time.time()`,
		`parallel(lambda i: (sleep("20ms"), i.nope if i else fail("catchable")), [0, 1])`,
	} {
		o := runText(t.Context(), "catch(lambda: "+mistake+")\nprint('went on')")
		if failure, ok := errors.AsType[*runtime.Error](o.err); !ok || failure.Kind() != "" || o.ExitCode != 1 {
			t.Errorf("%s: got %+v", mistake, o)
		}
	}
}

func TestErrorsExplain(t *testing.T) {
	for code, parts := range map[string][]string{
		"def f():\n  for time in time.now():\n    pass": {"variable time hides the module", "t.star:2:7", "another name"},
		"json = json.decode('1')":                       {"variable json hides the module"},
		"for log in [1]:\n  log.info('x')":              {"int has no .info", "log is a variable here"},
		"try:\n  pass":                                  {"t.star:1:1", "catch("},
		"import os":                                     {"there is no import"},
		"from a import b":                               {"there is no import"},
		"x = 1\nif x is None: pass":                     {"t.star:2:", "== None"},
		`print(f"{1} is # not")`:                        {"no f-strings"},
		"raise Exception('x')":                          {`fail("message")`},
		"any(x for x in [1])":                           {"no generator expressions"},
		"def f(a: int): pass":                           {"no type annotations"},
		"x = 2 ** 3":                                    {"math.pow"},
		"x = {}.from":                                   {`rule["from"]`},
		"x = “a”":                                       {"curly quotes"},
		`x = "\d"`:                                      {"put r before"},
		"if True\n  pass":                               {"t.star:1:8", "1 | if True"},
		"x = {1, 2}":                                    {"set([a, b])"},
		"duration(1) > 60":                              {`duration("1h")`},
		"catch(len, []).stdout":                         {"unpack it"},
		"log.fatal('x')":                                {"the log module has no .fatal field", "debug, error, info, progress, warn"},
		"parallel(fail, [struct(name = 'web-0')])":      {"for item 0 (web-0) of parallel"},
		"x = true":                                      {"True or False"},
		"sleeep(1)":                                     {"did you mean sleep?"},
		`"%5d" % 1`:                                     {"% has no widths"},
		`"{:>10}".format(1)`:                            {"format has no widths"},
		"for c in 'abc': pass":                          {".splitlines()"},
		"json.loads('1')":                               {"decode and encode"},
		"n = 0\ndef f():\n  n += 1\nf()":                {"t.star:3:3 in f", "t.star:4:2", "dict or list"},
		"parallel(len, [], limt = 1)":                   {"parallel: unexpected keyword argument limt (did you mean limit?)"},
		"parallel(len, [], 1)":                          {"by name, as in limit="},
		"parallel(len)":                                 {"missing argument for items"},
		"sleep([])":                                     {"sleep: duration: got list, want duration"},
		"catch(len(''))":                                {"got int, want function", "not f(a, b)"},
		"def f(x):\n  fail('no')\nparallel(f, [1])":     {"error: no\n", "t.star:2:7 in f", "2 | fail('no')", "t.star:3:9"},
		"defer(fail, 'late')":                           {"late", "t.star:1:6"},
		"def f(): f()\nf()":                             {"error (limit): calls nest more than 1000", "... 993 more calls", "t.star:2:2"},
		"def f(x): parallel(f, range(32))\nf(0)":        {"more than 10000 threads"},
		"x = 1\x00\nfail()":                             {"NUL", "t.star:1:6"},
		"x = 1\n# caf\xe9":                              {"0xe9 is not UTF-8", "t.star:2:6"},
		"if 1:\n\tx = 1\n        y = 2":                 {"mixes tabs and spaces", "t.star:3:1"},
		"if 1:\n    x = 1\n\ty = 2":                     {"mixes tabs and spaces", "t.star:3:1"},
		"a = 1\nx = a" + strings.Repeat("-a", 500000):   {"nests more than 10000", "t.star:2:1"},
		"a = 1\na" + strings.Repeat(".a", 500000):       {"nests more than 10000"},
		strings.Repeat("#", 1<<20+1):                    {"larger than 1 MiB"},
	} {
		runText(t.Context(), code).want(t, parts...)
	}
}

func TestALargeScriptCompilesOrIsRefusedWithAReason(t *testing.T) {
	nested := func(depth int) string {
		return "print(" + strings.Repeat("(", depth) + "1" + strings.Repeat(")", depth) + ")"
	}
	branches := func(count int) string {
		return "if 0: pass\n" + strings.Repeat("elif 0: pass\n", count) + "else: print(1)"
	}
	runText(t.Context(), nested(70)).want(t, "1\n")
	runText(t.Context(), nested(100)).want(t, "excessive nesting", "about 75 deep")
	runText(t.Context(), branches(9_000)).want(t, "1\n")
	runText(t.Context(), branches(50_000)).want(t, "nests more than 10000")

	var undefined strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&undefined, "a%d = b%[1]d\n", i)
	}
	problems := runtime.New(runtime.Options{}).Check(runtime.Text("t.star", undefined.String()))
	if len(problems) != 101 || !strings.Contains(fmt.Sprint(problems), "more undefined names than the 100") {
		t.Errorf("got %d problems: %.300s", len(problems), fmt.Sprint(problems))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "def main():\n    text = '''é\n\tnot indentation'''\n    return (text +\n\t'!')\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	variants := []string{clean, crlf, "\ufeff" + crlf, "#!/usr/bin/env kstar\n" + strings.TrimSpace(clean)}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		testkit.Must(t, err)
		variants = append(variants, encoded)
		runText(t.Context(), encoded[2:]).want(t, "NUL")
	}
	for _, text := range variants {
		if o := runText(t.Context(), text); o.Value != starlark.String("é\n\tnot indentation!") {
			t.Errorf("%q: got %+v", text, o)
		}
	}
}

func TestLoad(t *testing.T) {
	files := fstest.MapFS{}
	for path, text := range map[string]string{
		"app/main.star":  "load('lib/a.star', 'add')\nload('../common.star', 'seen')\nadd(1)\nprint(seen)",
		"app/lib/a.star": "load('../../common.star', 'seen')\ndef add(x): seen.append(x)\ndef main(): fail()",
		"common.star":    "print('once')\nseen = []",
		"cycle.star":     "load('cycle2.star', 'y')\nx = 1",
		"cycle2.star":    "load('cycle.star', 'x')\ny = 1",
		"missing.star":   "print('ran')\nload('nope.star', 'x')",
		"misspelt.star":  "load('common.star', 'sen')",
		"outer.star":     "load('failing.star', 'x')",
		"failing.star":   "x = 1\nfail('inside', exit_code = 9)",
	} {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	for path, parts := range map[string][]string{
		"cycle.star":    {"cycle.star -> cycle2.star -> cycle.star"},
		"missing.star":  {"cannot read nope.star", "missing.star:2:1"},
		"misspelt.star": {"does not define sen (did you mean seen?)"},
		"outer.star":    {"error: inside\n", "failing.star:2:5", "outer.star:1:1"},
	} {
		run(t.Context(), runtime.Options{}, runtime.Source{Path: path, Open: files.Open}).want(t, parts...)
	}
	if o := run(t.Context(), runtime.Options{},
		runtime.Source{Path: "app/main.star", Open: files.Open}); o.output != "once\n[1]\n" {
		t.Errorf("got %+v", o)
	}
}

func TestHowARunEnds(t *testing.T) { synctest.Test(t, testEndings) }

func testEndings(t *testing.T) {
	for code, want := range map[string]string{
		"def main(): return 1":                                                            "1 0 ",
		"def main(): print('once')\nmain()":                                               "None 0 once",
		"def main(): print('once')\ndef go(): main()\ngo()":                               "None 0 once",
		"def main(): return 1\nx = struct(main = 2).main":                                 "1 0 ",
		"catch(exit, 3, 'value')\nprint('went on')":                                       `"value" 3 `,
		"parallel(exit, [4])":                                                             "None 4 ",
		"parallel(lambda i: (sleep('20ms'), fail('x') if i else exit(0)), [0, 1])":        "None 1 ",
		"catch(parallel, lambda i: (sleep('10ms'), exit(9) if i else fail('x')), [0, 1])": "None 9 ",
		"fail('x', kind = 'lost')":                                                        "None 255 error",
		"fail('x', kind = 'timeout')":                                                     "None 124 error",
		"fail(catch(fail, 'x', exit_code = 9)[1])":                                        "None 9 error:",
		"defer(print, 1)\ndefer(print, 2)\nexit(5)":                                       "None 5 2",
		"defer(fail, 'second', exit_code = 2)\nexit(0, 'kept')":                           `"kept" 2 error:`,
		"defer(fail, 'second', exit_code = 2)\nfail(exit_code = 3)":                       "None 3 time=",
		"defer(lambda: defer(print, 'nested'))":                                           "None 0 nested",
	} {
		o := runText(t.Context(), code)
		if got := fmt.Sprint(o.Value, " ", o.ExitCode, " ", o.output); !strings.HasPrefix(got, want) ||
			strings.Count(got, "once") > 1 {
			t.Errorf("%q: got %q, want %q", code, got, want)
		}
	}
}

func TestCancellationStopsComputingThreads(t *testing.T) {
	ctx, cancel := context.WithCancel(bounded.Context(t))
	stop := runtime.Module{Builtins: []runtime.Builtin{
		{Name: "cancel", Fn: func(*runtime.Call) (starlark.Value, error) { cancel(); return nil, nil }},
	}}
	o := run(ctx, runtime.Options{Modules: []runtime.Module{stop}}, runtime.Text("t.star", `
def spin(_):
    cancel()
    while True:
        pass
defer(print, "deferred")
catch(parallel, spin, range(3))`))
	if o.want(t, "deferred", "context canceled", "in spin"); !errors.Is(o.err, context.Canceled) || o.ExitCode != 130 {
		t.Errorf("got %+v", o)
	}
}

func TestDeferredCallsGetThirtySecondsAfterTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		started := time.Now()
		o := runText(ctx, "defer(sleep, '1h')\ndefer(lambda: (sleep('29s'), print('finished')))\nsleep('1h')")
		o.want(t, "still waiting after 10s for a sleep of 1h", "after 20s", "after 40s",
			"finished", "deferred calls had their grace of 30s", "t.star:3:6")
		if o.ExitCode != 124 || time.Since(started) != 90*time.Second {
			t.Errorf("got status %d after %s", o.ExitCode, time.Since(started))
		}
	})
}

func TestAScopeThatIsRollingBackAtTheDeadlineSharesTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		rt := runtime.New(runtime.Options{})
		program, err := rt.Compile(runtime.Text("t.star", `
def work():
    defer(print, "second")
    defer(lambda: (sleep("3m"), print("first")))
defer(sleep, "1h")
scope(work)
print("went on")`))
		if err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		started := time.Now()
		result, _ := rt.Run(ctx, program, runtime.RunOptions{Stdout: &output, Grace: 5 * time.Minute})
		if output.String() != "first\nsecond\n" || result.ExitCode != 124 || time.Since(started) != 6*time.Minute {
			t.Errorf("got %q and status %d after %s", &output, result.ExitCode, time.Since(started))
		}
	})
}

func TestACallThatCannotBeInterruptedIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		released := make(chan struct{})
		defer close(released)
		stuck := runtime.Module{Builtins: []runtime.Builtin{
			{Name: "stuck", Fn: func(*runtime.Call) (starlark.Value, error) { <-released; return nil, nil }},
		}}
		run(ctx, runtime.Options{Modules: []runtime.Module{stuck}}, runtime.Text("t.star", "stuck()")).want(t,
			"deadline exceeded", "left behind")
	})
}

func TestMaxSteps(t *testing.T) {
	code := "def spin():\n  while True: pass\ndefer(print, 'deferred')\nwhile True: catch(spin)"
	run(bounded.Context(t), runtime.Options{MaxSteps: 10000}, runtime.Text("t.star", code)).want(t, "deferred",
		"more than 10000 steps")
}

func TestFaultyDeclarationsAndArguments(t *testing.T) {
	nothing := func(*runtime.Call) (starlark.Value, error) { return nil, nil }
	for want, module := range map[string]runtime.Module{
		"json is declared twice": {Name: "json"},
		"f is declared twice": {Name: "m", Builtins: []runtime.Builtin{
			{Name: "f", Fn: nothing}, {Name: "f", Fn: nothing},
		}},
		"Params:1": {Name: "m", Builtins: []runtime.Builtin{{Name: "f", Params: "a b", Fn: nothing}}},
	} {
		if o := run(t.Context(), runtime.Options{Modules: []runtime.Module{module}},
			runtime.Text("t.star", "")); !strings.Contains(fmt.Sprint(o.err), want) {
			t.Errorf("got %v, want %q", o.err, want)
		}
	}

	rt := runtime.New(runtime.Options{})
	program, err := rt.Compile(runtime.Text("t.star", "fail('ran')\ndef main(selector): pass"))
	testkit.Must(t, err)
	for want, args := range map[string]map[string]any{
		"needs an argument for selector": nil,
		"did you mean selector?":         {"selector": "", "selectr": ""},
		"has no Starlark value":          {"selector": struct{}{}},
	} {
		if result, err := rt.Run(t.Context(), program,
			runtime.RunOptions{Args: args}); !strings.Contains(fmt.Sprint(err), want) || result.ExitCode != 2 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
