package kstartest

import (
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

// TestOptions configure [RunTests]. The zero value does as "kstar test" does.
type TestOptions struct {
	// Modules, if not nil, returns the host's own, which tests and runbooks get beside kstar's. It is called for
	// each test and each runbook, from many at once, with the client for that test's cluster. It is also called with
	// nil, for the declarations alone.
	Modules func(*core.Client) []runtime.Module
	// Faults also tries every fault at every step of each runbook, as "kstar test --faults" does.
	Faults bool
	// Kill does that too, and also kills the runbooks that take no lock, as "kstar test --kill" does.
	Kill bool
}

// RunTests runs the test_ functions of the *_test.star files in a folder and below it, each as a subtest with a
// cluster and a clock of its own. Do not call it inside a [testing/synctest] bubble. Finding no test is a failure.
func RunTests(t *testing.T, folder string, options TestOptions) {
	t.Helper()
	var declared []runtime.Module
	if options.Modules != nil {
		declared = options.Modules(nil)
	}
	tests, err := testrun.Find([]string{folder}, declared...)
	if err != nil {
		t.Fatal(err)
	}
	if len(tests) == 0 {
		t.Fatalf("%s has no tests: a test is a def test_NAME() in a file named *_test.star", folder)
	}
	settings := testrun.Options{
		Deadline: 24 * time.Hour, Modules: options.Modules,
		NewLogger: func(w io.Writer) *slog.Logger { return slog.New(slog.NewTextHandler(w, nil)) },
	}
	for _, test := range tests {
		t.Run(test.String(), func(t *testing.T) {
			outcome := testrun.Run(t, test, settings)
			if outcome.Err != nil {
				t.Fatal(outcome.Report(true))
			}
			if options.Faults || options.Kill {
				exploration := (&testrun.Explorer{Kills: options.Kill}).Explore(t, outcome, settings)
				for _, finding := range exploration.Findings {
					t.Error(finding.Report(true))
				}
				outcome.Warnings = append(outcome.Warnings, exploration.Notes...)
			}
			for _, warning := range outcome.Warnings {
				t.Log("warning: " + warning)
			}
		})
	}
}
