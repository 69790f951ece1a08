package builtins

import (
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// commandOutcome turns what core returned for a command into the builtin's result.
// Without check, a code other than 0 is no error.
func commandOutcome(result *core.Result, contextName string, err error, check bool) (starlark.Value, error) {
	if result == nil {
		return nil, err
	}
	value := resultValue(result, contextName)
	if err == nil || fault.KindOf(err) == fault.Exit && !check {
		return value, nil
	}
	return nil, commandError{error: err, result: value}
}

// A commandError carries what a command had produced to the script that catches it.
type commandError struct {
	error
	result starlark.Value
}

func (e commandError) Unwrap() error          { return e.error }
func (e commandError) Result() starlark.Value { return e.result }

func resultValue(r *core.Result, contextName string) starlark.Value {
	return &data.Record{TypeName: "result", Fields: []data.Field{
		{Name: "pod", Type: "string | None", Value: data.Optional(r.Pod)},
		{Name: "container", Type: "string | None", Value: data.Optional(r.Container)},
		{Name: "exit_code", Type: "int | None", Value: codeValue(r.ExitCode)},
		{Name: "ok", Value: starlark.Bool(r.ExitCode == 0), Quiet: true},
		{Name: "stdout", Value: starlark.String(r.Stdout)},
		{Name: "stderr", Value: starlark.String(r.Stderr)},
		{Name: "stdout_bytes", Value: starlark.Bytes(r.Stdout), Quiet: true},
		{Name: "lines", Type: "list[string]", Compute: func() starlark.Value { return linesValue(r.Stdout) }, Quiet: true},
		{Name: "duration", Value: startime.Duration(r.Duration), Quiet: true},
		{Name: "id", Type: "string | None", Value: data.Optional(r.ID), Quiet: true},
		{Name: "verified", Value: starlark.Bool(r.Verified), Quiet: true},
		contextField(contextName),
	}}
}

func linesValue(text string) starlark.Value {
	lines := make([]starlark.Value, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		if bare, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(bare, "\r")
		}
		lines = append(lines, starlark.String(line))
	}
	return starlark.NewList(lines)
}

// codeValue returns an exit code, or None for one that is not known.
func codeValue(code int) starlark.Value {
	if code == -1 {
		return starlark.None
	}
	return starlark.MakeInt(code)
}
