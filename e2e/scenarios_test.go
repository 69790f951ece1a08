package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, pattern := range scenarioPatterns {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Fatalf("no scenario matches %s", pattern)
		}
		for _, file := range files {
			if filepath.Base(file) != "lib.star" {
				t.Run(filepath.Base(file), func(t *testing.T) { runScenario(t, onClusterClock, file, protocols["spdy"]) })
			}
		}
	}
}

func TestExecWhereSPDYIsRefused(t *testing.T) {
	runScenario(t, onClusterClock, "../testdata/scenarios/exec.star", protocols["websocket"])
}

func TestExecBehindARelayThatAlwaysSaysSuccess(t *testing.T) {
	runScenario(t, onClusterClock, "../testdata/scenarios/exec.star", func(t *testing.T, config *rest.Config) *rest.Config {
		return testkit.Gateway(t, config, testkit.Relay(t, config, 0))
	})
}

var testFunction = regexp.MustCompile(`(?m)^def (test_\w+).*\n(?:[ \t].*\n|\n)*`)

// withOnly returns a scenario's text without the tests other than the one named.
func withOnly(name, text string) string {
	return testFunction.ReplaceAllStringFunc(text, func(test string) string {
		if !strings.HasPrefix(test, "def "+name+"(") {
			return ""
		}
		return test
	})
}

// startNamedPods starts the pod bb, which has a shell, and bare, which has none, if text has their names.
// On a real cluster pods are most of a scenario's cost.
func startNamedPods(c *testkit.Cluster, text string) {
	for name, start := range map[string]func(string){"bb": c.StartShellPod, "bare": c.StartBarePod} {
		if regexp.MustCompile(`\b` + name + `\b`).MatchString(text) {
			start(name)
		}
	}
}

// runScenario runs each test_ function of a file as a subtest. Each has a namespace and pods
// of its own, so that none can depend on another.
func runScenario(t *testing.T, on timeline, file string, via route) {
	runEdited(t, on, file, via, func(text string) string { return text })
}

func runEdited(t *testing.T, on timeline, file string, via route, edit func(text string) string) {
	t.Parallel()
	content, err := os.ReadFile(file)
	testkit.Must(t, err)
	text := edit(string(content))
	var tests []string
	for _, match := range testFunction.FindAllStringSubmatch(text, -1) {
		tests = append(tests, match[1])
	}
	if len(tests) == 0 {
		t.Fatal("it has no tests")
	}
	for _, name := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			on(t, func(t *testing.T) {
				c, web := newCluster(t), &http.Client{Transport: &http.Transport{}}
				startNamedPods(c, withOnly(name, text))
				defer web.CloseIdleConnections()
				modules := builtins.Modules(builtins.Options{Client: connect(t, c, via(t, c.Config)), LocalFiles: true, HTTP: web})
				rt := runtime.New(runtime.Options{Modules: append(modules, testrun.Assert(), c.Module())})
				source := runtime.File(file)
				source.Text = strings.NewReader(text)
				program, err := rt.Compile(source)
				testkit.Must(t, err)
				if _, err := rt.Run(bounded.Context(t), program, runtime.RunOptions{Entry: name}); err != nil {
					t.Fatal(fault.Report(err))
				}
			})
		})
	}
}
