package testrun

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

// Report returns an outcome for people to read: the verdict, then any error and warnings, then the output.
func (o Outcome) Report(withOutput bool) string {
	report := fmt.Sprintf("%-5s %s\n", o.verdict(), o.Test)
	if o.Err != nil {
		report += indent(fault.Report(o.Err), "      ")
	}
	report += indent(o.warnings(), "      ")
	if withOutput {
		report += indent(o.Output, "      | ")
	}
	return report
}

func (o Outcome) warnings() (text string) {
	if len(o.Warnings) > 0 {
		text = "warning: " + strings.Join(o.Warnings, "\nwarning: ") + "\n"
	}
	return text
}

func (o Outcome) verdict() string {
	switch {
	case o.Broken():
		return "ERROR"
	case o.Err != nil:
		return "FAIL"
	}
	return "ok"
}

func indent(text, margin string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(margin + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}

// A Tally counts outcomes. A failure is an assertion's, and an error is anything else.
type Tally struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Seconds  seconds `xml:"time,attr"`
}

// Add counts an outcome.
func (t *Tally) Add(o Outcome) {
	t.Tests++
	t.Seconds += seconds(o.Took.Seconds())
	if o.Broken() {
		t.Errors++
	} else if o.Err != nil {
		t.Failures++
	}
}

// Failed returns how many did not pass.
func (t *Tally) Failed() int { return t.Failures + t.Errors }

func (t *Tally) String() string {
	return fmt.Sprintf("%d passed, %d failed", t.Tests-t.Failed(), t.Failed())
}

type seconds float64

// MarshalText avoids an exponent, which JUnit's schema does not allow.
func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Tally
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	Tally
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name     string        `xml:"name,attr"`
	File     string        `xml:"classname,attr"`
	Seconds  seconds       `xml:"time,attr"`
	Failure  *junitProblem `xml:"failure"`
	Error    *junitProblem `xml:"error"`
	Output   string        `xml:"system-out,omitempty"`
	Warnings string        `xml:"system-err,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Report  string `xml:",chardata"`
}

// WriteJUnit writes outcomes as JUnit XML, with a suite for each file.
func WriteJUnit(w io.Writer, outcomes []Outcome) error {
	var all junitSuites
	for i, o := range outcomes {
		if i == 0 || o.File != outcomes[i-1].File {
			all.Suites = append(all.Suites, &junitSuite{Name: o.File})
		}
		entry := junitCase{
			Name: cmp.Or(o.Name, o.File), File: o.File, Seconds: seconds(o.Took.Seconds()),
			Output: o.Output, Warnings: o.warnings(),
		}
		if o.Err != nil {
			message, _, _ := strings.Cut(o.Err.Error(), "\n")
			entry.Failure = &junitProblem{Message: message, Report: fault.Report(o.Err)}
			if o.Broken() {
				entry.Failure, entry.Error = nil, entry.Failure
			}
		}
		suite := all.Suites[len(all.Suites)-1]
		suite.Cases = append(suite.Cases, entry)
		suite.Add(o)
		all.Add(o)
		for _, f := range o.Findings { // each is a test of its own, which has failed
			suite.Cases = append(suite.Cases, junitCase{
				Name: o.Name + " --fault " + f.fault.id(), File: o.File, Output: f.output,
				Failure: &junitProblem{Message: f.Heading(), Report: f.Details()},
			})
			suite.Add(Outcome{Err: failedAssertion("")})
			all.Add(Outcome{Err: failedAssertion("")})
		}
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, encoded)
	}
	return err
}
