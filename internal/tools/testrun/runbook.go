package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) runBuiltins() []runtime.Builtin {
	declare := func(name string, recovery runtime.Recovery, doc string) runtime.Builtin {
		return runtime.Builtin{
			Name: name, Returns: "run", Params: "runbook: string, **args", Doc: doc,
			Fn: func(call *runtime.Call) (starlark.Value, error) { return s.runRunbook(call, recovery) },
		}
	}
	decide := func(flag, param, doc string, words *[]string) runtime.Builtin {
		return immediate(flag, param+": string", doc, func(call *runtime.Call) (func() error, error) {
			var word string
			return func() error {
				s.locked(func() { *words = append(*words, word) })
				return nil
			}, call.Unpack(param, &word)
		})
	}
	return []runtime.Builtin{
		declare("run", "", "Runs a script as `kstar run` would, deferred calls included, with `args` for its `main`. "+
			"`namespace`, `context` and `read_only` work as their flags do. It returns `.exit_code`; `.value`, "+
			"which `main` returned or `exit` was given; `.stdout`, with that value printed; `.stderr`, with the "+
			"log; and `.error`, which is `None` or has `.kind`, `.message` and `.hint`.\n\n"+
			"A runbook that fails does not fail the test, so check `.exit_code`. A mistake in it, such as a wrong name, does."),
		declare("resume", runtime.Resume, "`sim.run` with [`--resume`](locks.md)."),
		declare("roll_back", runtime.RollBack, "`sim.run` with [`--roll-back`](locks.md#rolling-back)."),
		declare("restart", runtime.Restart, "`sim.run` with [`--restart`](locks.md)."),
		decide("redo", "step", "Gives the next `sim.resume` the flag `--redo`.", &s.decisions.redo),
		decide("skip", "step", "Gives the next `sim.resume` the flag `--skip`.", &s.decisions.skip),
		decide("accept", "site", "Gives the next `sim.resume` or `sim.roll_back` the flag `--accept`.", &s.decisions.accept),
	}
}

func (s *stage) runRunbook(call *runtime.Call, recovery runtime.Recovery) (starlark.Value, error) {
	var path string
	if err := call.Unpack("runbook", &path); err != nil {
		return nil, err
	}
	program, err := s.compiler().Compile(runtime.File(s.path(path)))
	if err != nil {
		return nil, testMistake(err)
	}
	book := runbook{program: program, recovery: recovery}
	book.args, book.options, err = s.argumentsFor(program, call)
	if err != nil {
		return nil, err
	}
	if recovery == runtime.Resume || recovery == runtime.RollBack {
		s.locked(func() { book.decisions, s.decisions = s.decisions, decisions{} })
	}
	s.options.Coverage.expect(program)
	current := s.trial.newRun(recovery)
	if err := runtime.Block(call, "", func(ctx context.Context) (err error) {
		current.end, err = s.runAndJudge(ctx, book, current)
		return err
	}); err != nil {
		return nil, err
	}
	return runValue(current.end), nil
}

// runAndJudge runs a runbook, and again if the trial's fault kills it. Its error ends the test.
func (s *stage) runAndJudge(ctx context.Context, book runbook, current *runbookRun) (ending, error) {
	var answers []bool
	s.locked(func() { answers = s.answers })
	earlier := s.clusters.commands()
	stopWatching := sync.OnceFunc(s.watchInvariants())
	defer stopWatching()
	end, err := s.attempt(ctx, book, current)
	isStruck := s.trial.baselineOf(current) != nil
	if err == nil && end.wasKilled && isStruck && s.trial.fault.kills() {
		s.locked(func() { s.answers = answers }) // the person is asked again
		current.wasKilled = true
		return s.recoverRun(ctx, book, current, earlier)
	}
	stopWatching()
	current.succeeded = end.result.ExitCode == 0
	if err := cmp.Or(err, s.judgeEnd(ctx, current, end.failure, earlier)); err != nil || current.succeeded {
		return end, err
	}
	if s.hasCleanedUp(ctx, current, end) {
		err = s.checkAfterFailure()
	}
	if isStruck {
		return end, s.trial.finish()
	}
	return end, err
}

func runValue(end ending) starlark.Value {
	var reported starlark.Value = starlark.None
	if end.failure != nil {
		reported = failureValue(end.failure)
	}
	return &data.Record{TypeName: "run", Fields: []data.Field{
		{Name: "exit_code", Value: starlark.MakeInt(end.result.ExitCode)},
		{Name: "value", Type: "any", Value: end.result.Value},
		{Name: "stdout", Value: starlark.String(end.stdout), Quiet: true},
		{Name: "stderr", Value: starlark.String(end.stderr), Quiet: true},
		{Name: "error", Type: "run_error | None", Value: reported},
	}}
}

// failureValue leaves the place in the runbook out of the message.
func failureValue(failure error) starlark.Value {
	return &data.Record{TypeName: "error", Fields: []data.Field{
		{Name: "kind", Value: starlark.String(fault.KindOf(failure))},
		{Name: "message", Value: starlark.String(cmp.Or(errors.Unwrap(failure), failure).Error())},
		{Name: "hint", Type: "string | None", Value: data.Optional(fault.HintOf(failure)), Quiet: true},
	}}
}

// judgeEnd returns the error with which the test ends, if the end of a runbook calls for one.
func (s *stage) judgeEnd(
	ctx context.Context, current *runbookRun, failure *runtime.Error, earlier commandsByCluster,
) error {
	var mistake error
	switch {
	case failure == nil, errors.Is(failure, sigterm{}):
	case ctx.Err() != nil:
		if errors.Is(context.Cause(ctx), errDeadline) {
			s.trial.find(hang, placeOf(failure), "the runbook is still at %s after %s", placeOf(failure), s.options.Deadline)
		}
		return fmt.Errorf("the runbook was at %s", placeOf(failure))
	case errors.Is(failure, run.ErrOutOfSteps):
		s.trial.find(hang, placeOf(failure), "the runbook is in a loop with no end at %s", placeOf(failure))
		return testMistake(failure)
	case failure.Kind() == fault.Mistake:
		mistake = failure
	}
	baseline := s.trial.baselineOf(current)
	if baseline != nil {
		s.trial.judgeRun(current, baseline, mistake)
		s.trial.hideRepeats(current, baseline, s.clusters.commands(), earlier)
	}
	if mistake != nil {
		return testMistake(mistake)
	}
	return nil
}

// testMistake makes a runbook's error a mistake of the test, so that it names the places in both.
func testMistake(err error) error {
	return fault.New(fault.Mistake, "%s", err.Error()).WithHint("%s", fault.HintOf(err))
}

// argumentsFor returns main's arguments, and the settings that it shares with kstar as it does
// on the command line. They are copies, since the two scripts have no lock in common.
func (s *stage) argumentsFor(
	program *runtime.Program, call *runtime.Call,
) (args map[string]any, options core.Options, err error) {
	args = map[string]any{}
	_, kwargs := call.Rest()
	for _, pair := range kwargs {
		name := data.Str(pair[0])
		isSwitch := slices.ContainsFunc(program.Params(), func(p runtime.Param) bool {
			return p.Name == name && p.Default != nil && p.Default.Type() == "bool"
		})
		switch given := pair[1].Type(); {
		case (isSwitch || name == "read_only") && given != "bool":
			return nil, options, fmt.Errorf("%s: got %s, want bool", name, given)
		case (name == "namespace" || name == "context") && given != "string":
			return nil, options, fmt.Errorf("%s: got %s, want string", name, given)
		}
		args[name], err = flagValue(pair[1])
		if err != nil {
			return nil, options, fmt.Errorf("%s: %w", name, err)
		}
	}
	shared := func(name string) starlark.Value {
		given, _ := args[name].(starlark.Value)
		i := slices.IndexFunc(program.Params(), func(p runtime.Param) bool { return p.Name == name })
		if i < 0 {
			delete(args, name)
		} else if given == nil || given == starlark.String("") {
			return program.Params()[i].Default
		}
		return given
	}
	options.Namespace, _ = starlark.AsString(shared("namespace"))
	within := run.From(call.Context()).Within
	s.locked(func() { options.Namespace = cmp.Or(options.Namespace, within.Namespace, s.recordedNamespace) })
	options.ReadOnly = shared("read_only") == starlark.True
	options.ContextName, _ = starlark.AsString(shared("context"))
	options.ContextName = cmp.Or(options.ContextName, within.Context)
	_, _, err = s.clusters.find(options.ContextName)
	return args, options, err
}

// flagValue returns a copy of what a flag could give.
func flagValue(v starlark.Value) (starlark.Value, error) {
	items := []starlark.Value{v}
	list, isList := v.(*starlark.List)
	if isList {
		items = slices.Collect(list.Elements())
		v = starlark.NewList(items)
	}
	for _, item := range items {
		if !slices.Contains([]string{"string", "int", "float", "bool", "NoneType"}, item.Type()) {
			return nil, fmt.Errorf("got %s, want what a flag gives: a string, a number, a bool, or a list of those", item.Type())
		}
	}
	return v, nil
}
