package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testrun"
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
	runSource(t, c, config, runtime.File(file))
}

func runSource(t *testing.T, c *testkit.Cluster, config *rest.Config, source runtime.Source) {
	modules := builtins.Modules(builtins.Options{Client: connect(t, c, config), LocalFiles: true, HTTP: &http.Client{Transport: &http.Transport{}}})
	rt := runtime.New(runtime.Options{Modules: append(modules, testrun.Assert(), c.Module())})
	program, err := rt.Compile(source)
	testkit.Must(t, err)
	tests := slices.DeleteFunc(program.Functions(), func(name string) bool { return !strings.HasPrefix(name, "test_") })
	if len(tests) == 0 {
		t.Fatal("it has no tests")
	}
	for _, name := range tests {
		t.Run(name, func(t *testing.T) {
			if _, err := rt.Run(t.Context(), program, runtime.RunOptions{Entry: name}); err != nil {
				t.Fatal(fault.Report(err))
			}
		})
	}
}
