package main

import (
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

type checkSettings struct {
	output    choiceValue
	strict    bool
	help      bool
	libraries librariesValue
	flags     *pflag.FlagSet
}

func newCheckSettings() *checkSettings {
	s := &checkSettings{output: choiceOf("text", "json"), flags: newFlagSet()}
	s.flags.VarP(&s.output, "output", "o", "how to print the problems")
	s.flags.BoolVar(&s.strict, "strict", false,
		"exit with 1 for what the types of values show, too, and look for pipelines that lack pipefail")
	s.libraries.addTo(s.flags)
	s.flags.BoolVarP(&s.help, "help", "h", false, "show help")
	return s
}

// check is the command "kstar check".
func check(args []string) int {
	s := newCheckSettings()
	err := parseFlags(s.flags, args, "kstar check --help lists the flags")
	if err == nil && s.help {
		fmt.Print("Finds mistakes in scripts and in what they load, with no cluster and without running them.\n\n" +
			"Usage:\n  kstar check [flags] [FILE or FOLDER ...]\n\nFlags:\n" + s.flags.FlagUsages())
		return 0
	}
	var scripts []string
	if err == nil {
		scripts, err = files.Find(s.flags.Args(), ".star")
	}
	if err == nil && len(scripts) == 0 {
		err = usageError("no scripts were found").WithHint("in a folder, a script's name ends in .star")
	}
	if err != nil {
		report(err)
		return exitUsage
	}
	var problems []runtime.Problem
	seen := map[runtime.Problem]bool{} // many scripts may load one file
	checker := newChecker(s.libraries.modules())
	for _, script := range scripts {
		found, rt := checker.check(runtime.File(script))
		if s.strict && !slices.ContainsFunc(found, func(p runtime.Problem) bool { return p.Certain }) {
			found = append(found, pipefail.Check(rt, script)...)
		}
		for _, problem := range found {
			if !seen[problem] {
				seen[problem], problems = true, append(problems, problem)
			}
		}
	}
	if err := printProblems(s.output.value, problems); err != nil {
		report(err)
		return exitFailure
	}
	if slices.ContainsFunc(problems, func(p runtime.Problem) bool { return s.strict || !p.Advisory }) {
		return exitFailure
	}
	return 0
}

// A checker has a runtime for each sort of script. Neither has a cluster.
type checker struct{ forRuns, forTests *runtime.Runtime }

func newChecker(libraries []runtime.Module) checker {
	return checker{
		newRuntime(builtins.Options{}, libraries...),
		newRuntime(builtins.Options{}, slices.Concat(libraries, testrun.Modules())...),
	}
}

// check returns the problems of a script, and the runtime that it is for.
func (c checker) check(source runtime.Source) ([]runtime.Problem, *runtime.Runtime) {
	if strings.HasSuffix(source.Path, "_test.star") {
		return c.forTests.Check(source), c.forTests
	}
	problems := c.forRuns.Check(source)
	isForTests := func(p runtime.Problem) bool { return p.Message == "undefined: assert" || p.Message == "undefined: sim" }
	if slices.ContainsFunc(problems, isForTests) { // a file of nothing but helpers may be one that tests load
		if program, err := c.forTests.Compile(source); err == nil && len(program.Functions()) > 0 &&
			!slices.Contains(program.Functions(), "main") {
			return c.forTests.Check(source), c.forTests
		}
	}
	if program, err := c.forRuns.Compile(source); err == nil {
		if _, err := newScriptFlags(program, newSettings()); err != nil {
			problems = append(problems, runtime.Problem{
				File: source.Path, Line: 1, Column: 1, Message: err.Error(), Hint: fault.HintOf(err), Certain: true,
			})
		}
	}
	return problems, c.forRuns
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
		e := entry{p.File, p.Line, p.Column, "error", p.Message, p.Hint}
		if fmt.Fprintf(text, "%s:%d:%d: ", p.File, p.Line, p.Column); !p.Certain {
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
