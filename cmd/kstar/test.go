package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

// testSettings are the arguments of "kstar test".
type testSettings struct {
	paths          []string
	pattern, junit string
	verbose, help  bool
	faults, cover  bool
	fault          string
	deadline       durationValue
	libraries      librariesValue
	flags          *pflag.FlagSet
}

func parseTestSettings(args []string) (*testSettings, error) {
	s := &testSettings{deadline: durationValue(24 * time.Hour), flags: newFlagSet()}
	s.flags.StringVar(&s.pattern, "run", "", "run only the tests whose FILE::NAME matches this `regexp`")
	s.flags.BoolVarP(&s.verbose, "verbose", "v", false, "also show the tests that pass, with their output")
	s.flags.StringVar(&s.junit, "junit", "", "write the results to this `file`, as JUnit XML")
	s.flags.Var(&s.deadline, "deadline", "fail a test that takes longer than this on its simulated clock")
	s.flags.BoolVar(&s.faults, "faults", false, "run each test again for every fault that can strike its runbooks")
	s.flags.StringVar(&s.fault, "fault", "", "try only the fault with this `id`, and show the output")
	s.flags.BoolVar(&s.cover, "cover", false, "list the lines of runbooks that never ran")
	s.libraries.addTo(s.flags)
	s.flags.BoolVarP(&s.help, "help", "h", false, "show help, and run nothing")
	err := parseFlags(s.flags, args, "kstar test --help lists the flags")
	if s.paths = s.flags.Args(); err == nil && s.flags.Changed("fault") && s.fault == "" {
		err = usageError("--fault is empty").WithHint("give the id from a finding of --faults")
	}
	return s, err
}

// test is the command "kstar test". Once it has found tests, it ends the process itself.
func test(args []string) int {
	s, err := parseTestSettings(args)
	if err == nil && s.help {
		fmt.Print("Runs the test_ functions of *_test.star files, each on a simulated cluster of its own.\n\n" +
			"Usage:\n  kstar test [flags] [FILE or FOLDER ...]\n\nFlags:\n" + s.flags.FlagUsages())
		return 0
	}
	var tests []testrun.Test
	if err == nil {
		tests, err = s.find()
	}
	junit := io.Discard
	if err == nil && s.junit != "" { // now, so that no earlier report outlives a run that is cut short
		junit, err = os.Create(s.junit)
	}
	if err != nil {
		report(err)
		return exitUsage
	}

	time.Local = time.UTC
	// Go gives its simulated clock only to a test, so for this command kstar is a test binary.
	_ = flag.CommandLine.Parse(nil) // or package testing would read our arguments
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "kstar", F: func(t *testing.T) {
		os.Exit(s.run(t, tests, junit))
	}}}, nil, nil)
	return exitFailure
}

func (s *testSettings) find() ([]testrun.Test, error) {
	pattern, err := regexp.Compile(s.pattern)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	tests, err := testrun.Find(s.paths, s.libraries.modules()...)
	// No one knows which tests a file that cannot be used would have had.
	return slices.DeleteFunc(tests, func(t testrun.Test) bool {
		return t.Name != "" && !pattern.MatchString(t.String()) && !pattern.MatchString(t.Name)
	}), err
}

func (s *testSettings) run(t *testing.T, tests []testrun.Test, junit io.Writer) int {
	options := testrun.Options{
		Deadline:  time.Duration(s.deadline),
		NewLogger: func(w io.Writer) *slog.Logger { return newLogger(w, textFormatter{}, logrus.InfoLevel) },
		Modules:   func(*core.Client) []runtime.Module { return s.libraries.modules() },
	}
	if s.cover {
		options.Coverage = &testrun.Coverage{}
	}
	explores, explorer := s.faults || s.fault != "", &testrun.Explorer{Only: s.fault}
	var tally testrun.Tally
	var outcomes []testrun.Outcome
	for _, test := range tests {
		outcome := testrun.Run(t, test, options)
		if explores && outcome.Err == nil {
			exploration := explorer.Explore(t, outcome, options)
			outcome.Findings, outcome.Warnings = exploration.Findings, append(outcome.Warnings, exploration.Notes...)
		}
		if tally.Add(outcome); outcome.Err != nil || s.verbose || len(outcome.Warnings) > 0 {
			fmt.Print(outcome.Report(outcome.Err != nil || s.verbose))
		}
		if s.junit != "" {
			outcomes = append(outcomes, outcome)
		}
	}
	for _, finding := range explorer.Findings { // only now is it known how many faults lead to each
		fmt.Print(finding.Report(s.verbose || s.fault != ""))
	}
	if s.cover {
		fmt.Print(options.Coverage.Report())
	}
	err := testrun.WriteJUnit(junit, outcomes)
	switch {
	case len(tests) == 0:
		err = errors.Join(s.nothingFound(), err)
	case explores:
		fmt.Printf("%s; %s\n", &tally, explorer)
		if tally.Failed() == 0 && explorer.Tried == 0 {
			err = errors.Join(s.nothingTried(), err)
		}
	default:
		fmt.Println(&tally)
	}
	if err != nil {
		report(err)
	}
	if err != nil || tally.Failed() > 0 || len(explorer.Findings) > 0 {
		return exitFailure
	}
	return 0
}

func (s *testSettings) nothingTried() error {
	if s.fault != "" {
		return usageError("no test has the fault %s", s.fault).
			WithHint("an id has the line of a call, so after an edit run --faults again")
	}
	return usageError("no fault could be tried").
		WithHint("faults strike the requests of a runbook that a test runs with sim.run, and that exits with 0")
}

func (s *testSettings) nothingFound() error {
	if s.pattern != "" {
		return usageError("no test matches --run %s", s.pattern).WithHint("without it, -v lists all the tests")
	}
	return usageError("no tests were found").WithHint("a test is a def test_NAME() in a file named *_test.star")
}
