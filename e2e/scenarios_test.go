package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/testkit"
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
				t.Run(filepath.Base(file), func(t *testing.T) {
					t.Parallel()
					c := withPods(t)
					runScenario(t, c, c.Config, file)
				})
			}
		}
	}
}

func TestExecWhereSPDYIsRefused(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	runScenario(t, c, testkit.Gateway(t, c.Config, testkit.RefuseSPDY), "../testdata/scenarios/exec.star")
}

func TestExecBehindARelayThatAlwaysSaysSuccess(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	runScenario(t, c, testkit.Gateway(t, c.Config, testkit.Relay(c.Config, 0)), "../testdata/scenarios/exec.star")
}

// runScenario runs each test_ function of a file as a subtest.
func runScenario(t *testing.T, c *testkit.Cluster, config *rest.Config, file string) {
	text, err := os.ReadFile(file)
	testkit.Must(t, err)
	tests := regexp.MustCompile(`(?m)^def (test_\w+)`).FindAllSubmatch(text, -1)
	if len(tests) == 0 {
		t.Fatal("it has no tests")
	}
	modules := builtins.Modules(builtins.Options{Client: connect(t, c, config)})
	rt := runtime.New(runtime.Options{Modules: append(modules, testkit.Assert(), c.Module())})
	for _, test := range tests {
		t.Run(string(test[1]), func(t *testing.T) {
			source := runtime.File("driver.star")
			source.Text = strings.NewReader(fmt.Sprintf("load(%q, %q)\n%[2]s()", file, test[1]))
			program, err := rt.Compile(source)
			if err == nil {
				_, err = rt.Run(t.Context(), program, runtime.RunOptions{})
			}
			if failure, ok := errors.AsType[*runtime.Error](err); ok {
				t.Fatal(failure.Report())
			}
			testkit.Must(t, err)
		})
	}
}
