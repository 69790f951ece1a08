package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/tools/pipefail"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

// A checkCmd is the command "kstar check".
type checkCmd struct {
	strict  bool
	scripts []string
}

const checkUsage = `Finds mistakes in scripts and in what they load, with no cluster and without running them.

Usage:
  kstar check [flags] [FILE or FOLDER ...]
`

func defineCheck(flags *pflag.FlagSet, s *settings) command {
	c := &checkCmd{}
	s.output = choiceOf("text", "json")
	flags.VarP(&s.output, "output", "o", "how to print the problems")
	flags.BoolVar(&c.strict, "strict", false,
		"exit with 1 for what the types of values show, too, and look for pipelines that lack pipefail")
	s.libraries.addTo(flags)
	flags.BoolVarP(&s.help, "help", "h", false, "show help")
	return command{usage: checkUsage, accept: c.accept, run: c.run}
}

func (c *checkCmd) accept(line *commandLine) (err error) {
	if err := line.inheritLibraries(); err != nil {
		return err
	}
	c.scripts, err = files.Find(line.arguments, ".star")
	if err == nil && len(c.scripts) == 0 {
		return usageError("no scripts were found").WithHint("in a folder, a script's name ends in .star")
	}
	return err
}

func (c *checkCmd) run(_ context.Context, in *invocation) error {
	var problems []runtime.Problem
	seen := map[runtime.Problem]bool{} // many scripts may load one file
	checker := newChecker(in.libraries.modules())
	for _, script := range c.scripts {
		found, rt := checker.check(runtime.File(script))
		if c.strict && !slices.ContainsFunc(found, func(p runtime.Problem) bool { return p.Certain }) {
			found = append(found, pipefail.Check(rt, script)...)
		}
		for _, problem := range found {
			if !seen[problem] {
				seen[problem] = true
				problems = append(problems, problem)
			}
		}
	}
	if err := printProblems(in.output.value, problems); err != nil {
		return err
	}
	if slices.ContainsFunc(problems, func(p runtime.Problem) bool { return c.strict || !p.Advisory }) {
		return exitStatus(exitFailure)
	}
	return nil
}

// A checker has a runtime for each sort of script. Neither has a cluster.
type checker struct{ forRuns, forTests *runtime.Runtime }

func newChecker(libraries []runtime.Module) checker {
	return checker{
		forRuns:  newRuntime(builtins.Options{}, libraries...),
		forTests: newRuntime(builtins.Options{}, slices.Concat(libraries, testrun.Modules())...),
	}
}

// check returns the problems of a script, and the runtime that it is for.
func (c checker) check(source runtime.Source) ([]runtime.Problem, *runtime.Runtime) {
	if strings.HasSuffix(source.Path, "_test.star") {
		return c.forTests.Check(source), c.forTests
	}
	program, err := c.forRuns.Compile(source)
	if err != nil && c.holdsTestHelpers(source) {
		return c.forTests.Check(source), c.forTests
	}
	problems := c.forRuns.Check(source)
	if err != nil {
		return problems, c.forRuns
	}
	if _, err := newScriptFlags(program, newSettings()); err != nil {
		problems = append(problems, runtime.Problem{
			File: source.Path, Line: 1, Column: 1, Message: err.Error(), Hint: fault.HintOf(err), Certain: true,
		})
	}
	return problems, c.forRuns
}

// holdsTestHelpers reports whether a script compiles with the names that tests have, and has functions but no main.
func (c checker) holdsTestHelpers(source runtime.Source) bool {
	program, err := c.forTests.Compile(source)
	return err == nil && len(program.Functions()) > 0 && !slices.Contains(program.Functions(), "main")
}

func printProblems(format string, problems []runtime.Problem) error {
	type entry struct {
		File     string `json:"file"`
		Line     int    `json:"line"`
		Column   int    `json:"column"`
		Severity string `json:"severity"`
		Message  string `json:"message"`
		Hint     string `json:"hint,omitempty"`
	}
	entries, text := []entry{}, &strings.Builder{}
	for _, p := range problems {
		e := entry{File: p.File, Line: p.Line, Column: p.Column, Severity: "error", Message: p.Message, Hint: p.Hint}
		fmt.Fprintf(text, "%s:%d:%d: ", p.File, p.Line, p.Column)
		if !p.Certain {
			e.Severity = "warning"
			text.WriteString("warning: ")
		}
		text.WriteString(strings.TrimSuffix(p.Message+"; "+p.Hint, "; ") + "\n")
		entries = append(entries, e)
	}
	if format == "json" {
		return json.NewEncoder(os.Stdout).Encode(entries)
	}
	_, err := os.Stdout.WriteString(text.String())
	return err
}
