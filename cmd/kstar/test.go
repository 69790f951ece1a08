package main

import (
	"context"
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

// A testCmd is the command "kstar test".
type testCmd struct {
	pattern, junitPath, fault    string
	verbose, faults, kill, cover bool
	deadline                     durationValue

	roles rolesFile

	tests []testrun.Test
	junit io.Writer
}

const testUsage = `Runs the test_ functions of *_test.star files, each on a simulated cluster of its own.

Usage:
  kstar test [flags] [FILE or FOLDER ...]
`

func defineTest(flags *pflag.FlagSet, s *settings) command {
	c := &testCmd{deadline: durationValue(24 * time.Hour), junit: io.Discard}
	flags.StringVar(&c.pattern, "run", "", "run only the tests whose FILE::NAME matches this `regexp`")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "also show the tests that pass, with their output")
	flags.StringVar(&c.junitPath, "junit", "", "write the results to this `file`, as JUnit XML")
	flags.Var(&c.deadline, "deadline", "fail a test that takes longer than this on its simulated clock")
	flags.BoolVar(&c.faults, "faults", false, "run each test again for every fault that can strike its runbooks")
	flags.BoolVar(&c.kill, "kill", false, "as --faults, and also kill a runbook that takes no lock, and run it again")
	flags.StringVar(&c.fault, "fault", "", "try only the fault with this `id`, and show the output")
	flags.BoolVar(&c.cover, "cover", false, "list the lines of runbooks that never ran")
	flags.Var(oneFile(&c.roles.path), "rbac", "write the roles that the tested runbooks need to this YAML file")
	s.libraries.addTo(flags)
	flags.AddFlag(s.general.Lookup("help"))
	return command{usage: testUsage, accept: c.accept, run: c.run}
}

func (c *testCmd) accept(line *commandLine) error {
	if line.flags.Changed("fault") && c.fault == "" {
		return usageError("--fault is empty").WithHint("give the id from a finding of --faults")
	}
	pattern, err := regexp.Compile(c.pattern)
	if err != nil {
		return fmt.Errorf("--run: %w", err)
	}
	if err := line.inheritLibraries(); err != nil {
		return err
	}
	if err := c.roles.begin(); err != nil {
		return err
	}
	tests, err := testrun.Find(line.arguments, line.libraries.modules()...)
	if err != nil {
		return err
	}
	// No one knows which tests a file that cannot be used would have had.
	c.tests = slices.DeleteFunc(tests, func(t testrun.Test) bool {
		return t.Name != "" && !pattern.MatchString(t.String()) && !pattern.MatchString(t.Name)
	})
	if c.junitPath != "" { // now, so that no earlier report outlives a run that is cut short
		c.junit, err = os.Create(c.junitPath)
	}
	return err
}

// run ends the process itself. Go gives its simulated clock only to a test, so here kstar is a test binary.
func (c *testCmd) run(_ context.Context, in *invocation) error {
	time.Local = time.UTC
	_ = flag.CommandLine.Parse(nil) // or package testing would read our arguments
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "kstar", F: func(t *testing.T) {
		os.Exit(c.runTests(t, in.libraries.modules()))
	}}}, nil, nil)
	return exitStatus(exitFailure)
}

func (c *testCmd) runTests(t *testing.T, libraries []runtime.Module) int {
	options := testrun.Options{
		Deadline:  time.Duration(c.deadline),
		NewLogger: func(w io.Writer) *slog.Logger { return newLogger(w, textFormatter{}, logrus.InfoLevel) },
		Modules:   func(*core.Client) []runtime.Module { return libraries },
		Rights:    c.roles.needs,
	}
	if c.cover {
		options.Coverage = &testrun.Coverage{}
	}
	explores, explorer := c.faults || c.kill || c.fault != "", &testrun.Explorer{Only: c.fault, Kills: c.kill}
	var tally testrun.Tally
	var outcomes []testrun.Outcome
	for _, test := range c.tests {
		outcome := testrun.Run(t, test, options)
		if explores && outcome.Err == nil {
			exploration := explorer.Explore(t, outcome, options)
			outcome.Findings, outcome.Warnings = exploration.Findings, append(outcome.Warnings, exploration.Notes...)
		}
		tally.Add(outcome)
		if outcome.Err != nil || c.verbose || len(outcome.Warnings) > 0 {
			fmt.Print(outcome.Report(outcome.Err != nil || c.verbose))
		}
		if c.junitPath != "" {
			outcomes = append(outcomes, outcome)
		}
	}
	for _, finding := range explorer.Findings { // only now is it known how many faults lead to each
		fmt.Print(finding.Report(c.verbose || c.fault != ""))
	}
	if c.cover {
		fmt.Print(options.Coverage.Report())
	}
	err := testrun.WriteJUnit(c.junit, outcomes)
	switch {
	case len(c.tests) == 0:
		err = errors.Join(c.nothingFound(), err)
	case explores:
		fmt.Printf("%s; %s\n", &tally, explorer)
		if tally.Failed() == 0 && explorer.Tried == 0 {
			err = errors.Join(c.nothingTried(), err)
		}
	default:
		fmt.Println(&tally)
	}
	if err == nil {
		err = c.roles.save(tally.Failed() > 0)
	}
	if err != nil {
		report(err)
	}
	if err != nil || tally.Failed() > 0 || len(explorer.Findings) > 0 {
		return exitFailure
	}
	return 0
}

func (c *testCmd) nothingTried() error {
	if c.fault != "" {
		return usageError("no test has the fault %s", c.fault).
			WithHint("an id has the line of a call, so after an edit run --faults again")
	}
	return usageError("no fault could be tried").
		WithHint("faults strike the requests of a runbook that a test runs with sim.run, and that exits with 0")
}

func (c *testCmd) nothingFound() error {
	if c.pattern != "" {
		return usageError("no test matches --run %s", c.pattern).WithHint("without it, -v lists all the tests")
	}
	return usageError("no tests were found").WithHint("a test is a def test_NAME() in a file named *_test.star")
}
