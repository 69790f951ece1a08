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

	"github.com/kstar-run/kstar/internal/tools/testrun"
)

// testSettings are the arguments of "kstar test".
type testSettings struct {
	paths          []string
	pattern, junit string
	verbose, help  bool
	deadline       durationValue
	flags          *pflag.FlagSet
}

func parseTestSettings(args []string) (*testSettings, error) {
	s := &testSettings{deadline: durationValue(24 * time.Hour), flags: newFlagSet()}
	s.flags.StringVar(&s.pattern, "run", "", "run only the tests whose FILE::NAME matches this `regexp`")
	s.flags.BoolVarP(&s.verbose, "verbose", "v", false, "also show the tests that pass, with their output")
	s.flags.StringVar(&s.junit, "junit", "", "write the results to this `file`, as JUnit XML")
	s.flags.Var(&s.deadline, "deadline", "fail a test that takes longer than this on its simulated clock")
	s.flags.BoolVarP(&s.help, "help", "h", false, "show help, and run nothing")
	err := parseFlags(s.flags, args, "kstar test --help lists the flags")
	s.paths = s.flags.Args()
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
	tests, err := testrun.Find(s.paths)
	// No one knows which tests a file that cannot be used would have had.
	return slices.DeleteFunc(tests, func(t testrun.Test) bool {
		return t.Name != "" && !pattern.MatchString(t.String()) && !pattern.MatchString(t.Name)
	}), err
}

func (s *testSettings) run(t *testing.T, tests []testrun.Test, junit io.Writer) int {
	options := testrun.Options{
		Deadline:  time.Duration(s.deadline),
		NewLogger: func(w io.Writer) *slog.Logger { return newLogger(w, textFormatter{}, logrus.InfoLevel) },
	}
	var tally testrun.Tally
	var outcomes []testrun.Outcome
	for _, test := range tests {
		outcome := testrun.Run(t, test, options)
		if tally.Add(outcome); outcome.Err != nil || s.verbose || len(outcome.Warnings) > 0 {
			fmt.Print(outcome.Report(outcome.Err != nil || s.verbose))
		}
		if s.junit != "" {
			outcomes = append(outcomes, outcome)
		}
	}
	err := testrun.WriteJUnit(junit, outcomes)
	if len(tests) == 0 {
		err = errors.Join(s.nothingFound(), err)
	} else {
		fmt.Println(tally.String())
	}
	if err != nil {
		report(err)
	}
	if err != nil || tally.Failed() > 0 {
		return exitFailure
	}
	return 0
}

func (s *testSettings) nothingFound() error {
	if s.pattern != "" {
		return usageError("no test matches --run %s", s.pattern).WithHint("without it, -v lists all the tests")
	}
	return usageError("no tests were found").WithHint("a test is a def test_NAME() in a file named *_test.star")
}
