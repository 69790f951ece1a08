package editor

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

var rt = runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{})})

// at takes a text with a | for the cursor.
func at(text string) (Script, int) {
	return Script{Runtime: rt, Path: "a.star", Text: strings.Replace(text, "|", "", 1)}, strings.Index(text, "|")
}

func completions(text string) (found []string) {
	script, cursor := at(text)
	_, words := script.Complete(cursor)
	for _, word := range words {
		found = append(found, word.Text)
	}
	return found
}

func TestCompletion(t *testing.T) {
	for text, want := range map[string]string{
		"k8|":                                         "k8s",
		"pod.exe|cute()":                              "exec",
		"[p.pha| for p in pod.list()]":                "phase",
		"if pod.exec('a', 'b').exit|":                 "exit_code",
		"pod.exec('a', 'b', ch|":                      "check= chr",
		"pod.exec('a', 'b', che| = False)":            "check",
		"pod.exec('a', 'b', check = 1, che|)":         "",
		"pod.exec('a', ['b', che|":                    "",
		"pod.exec(\n    'a',\n    che|\nx = 1":        "check=",
		"print('pod.exe|')":                           "",
		"# pod.exe|":                                  "",
		"unknown.|":                                   "",
		"'a'.upp|":                                    "upper",
		"x = k8s.get('deploy/a')\r\nx.spec.repl|\r\n": "replicas",
		"def f(apple):\n    apr = 1\n    ap|\ndef g(april):\n    pass":                 "apple apr",
		"def f(pear = 1):\n    pass\nf(pea|":                                           "pear=",
		"def f(p):\n    return p.pha|\ndef g(:\nf(pod.status('a'))":                    "phase",
		"x = 1 +\nfor p in pod.list(\n    y = 'open\nr = pod.exec('a', 'b')\nr.stder|": "stderr",
		"if x:\n    pass\nelif pod.status('a').pha|\n    pass\nelse\n    pass":         "phase",
		"load('@std/node.star', 'drain')\ndrai|":                                       "drain",
		"parallel(lambda p: p.pha|, pod.list())":                                       "phase",
		"r, err = catch(pod.exec, 'a', 'b')\n      wrong = 1\nif err and err.kin|":     "kind",
	} {
		if got := strings.Join(completions(text), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestTheParameterThatIsBeingTyped(t *testing.T) {
	const def = "def f(a, b = 1, *more, c = 2, **others):\n    pass\n"
	for call, want := range map[string]string{
		"f(|": "a", "f(1|)": "a", "f(1, |)": "b=1", "f(1, 'x, y|": "b=1", "f(1, 2, 3, |": "*more", "f(1, c=|": "c=2",
		"f(z = [1, |": "**others", "f(f(1, 2), f(|": "a", "f(f(1, 2)|)": "a", "f(1,\n  2|\n)": "b=1",
	} {
		script, cursor := at(def + call)
		s := script.Signature(cursor)
		if s == nil || s.Active < 0 || s.Text[s.Params[s.Active][0]:s.Params[s.Active][1]] != want {
			t.Errorf("%q: got %+v, want %s", call, s, want)
		}
	}
}

func TestHover(t *testing.T) {
	for text, want := range map[string]string{
		"p|ods = pod.list()":               "pods: list[status]",
		"pod.status('a').read|y_count":     "ready_count: int",
		"pod.exec('a', 'b', che|ck = 1)":   "check=True",
		"po|d.list(":                       "module pod",
		"load('@std/node.star', 'dra|in')": "drain(",
		"def f|(x):\n    \"Says why.\"":    "Says why.",
	} {
		if script, cursor := at(text); !strings.Contains(script.Hover(cursor), want) {
			t.Errorf("%q: got %q, want %q", text, script.Hover(cursor), want)
		}
	}
}

var step = flag.Int("step", testkit.Seeds(5*53, 53), "how many bytes are typed between two questions")

// Whatever has been typed of a real script so far, each question has an answer, and the next statement is understood.
func TestScriptsThatAreHalfTyped(t *testing.T) {
	paths, _ := filepath.Glob("../../../examples/*.star")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range paths {
		whole, err := os.ReadFile(path)
		testkit.Must(t, err)
		for typed := 0; typed < len(whole); typed += *step {
			text := strings.ToValidUTF8(string(whole[:typed]), "")
			script := Script{Runtime: rt, Path: "a.star", Text: text}
			script.Complete(len(text))
			script.Hover(len(text))
			script.Signature(len(text))
			script.Definition(len(text))
			if strings.Count(text, `"""`)%2 == 1 || strings.Contains(text, "|") || strings.HasSuffix(text, `\`) {
				continue
			}
			if got := completions(text + "\npod.status('a').pha|"); !slices.Equal(got, []string{"phase"}) {
				t.Fatalf("got %q after:\n%s", got, repair(text))
			}
		}
	}
}
