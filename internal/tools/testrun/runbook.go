package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) runBuiltin() runtime.Builtin {
	return runtime.Builtin{
		Name: "run", Returns: "run", Params: "runbook: string, **args", Fn: s.runRunbook,
		Doc: "Runs a script as `kstar run` would, deferred calls included, with `args` for its `main`. " +
			"`namespace` and `read_only` work as `-n` and `--read-only` do. It returns `.exit_code`; `.value`, " +
			"which `main` returned or `exit` was given; `.stdout`, with that value printed; `.stderr`, with the " +
			"log; and `.error`, which is `None` or has `.kind`, `.message` and `.hint`.\n\n" +
			"A runbook that fails does not fail the test, so check `.exit_code`. A mistake in it, such as a wrong name, does.",
	}
}

func (s *stage) runRunbook(call *runtime.Call) (starlark.Value, error) {
	var path string
	if err := call.Unpack("runbook", &path); err != nil {
		return nil, err
	}
	program, err := s.runtime(nil, false).Compile(runtime.File(s.path(path)))
	if err != nil {
		return nil, testMistake(err)
	}
	args, options, err := s.argumentsFor(program, call)
	if err != nil {
		return nil, err
	}

	s.options.Coverage.expect(program)

	var ownOut, ownErr output
	stdout, stderr := io.MultiWriter(&ownOut, s.output), io.MultiWriter(&ownErr, s.output)
	current := s.trial.newRun()
	in := &injector{stage: s, run: current, missed: map[string]bool{}}
	options.Logger = s.noticeLogger(current, stderr)
	client, err := s.connect(options, api.Layer(in.roundTrip))
	if err != nil {
		return nil, err
	}
	rt := s.runtime(client, options.ReadOnly)
	var result runtime.Result
	var failure *runtime.Error
	if err := runtime.Block(call, "", func(ctx context.Context) error {
		observed, stop := context.WithCancelCause(effect.WithObserver(current.follow(ctx, options.Logger), in.observe))
		defer stop(nil)
		in.terminate = func() { stop(sigterm{}) }
		firstCommand, stopWatching := len(s.cluster.Commands()), s.watchInvariants()
		var err error
		result, err = rt.Run(observed, program, runtime.RunOptions{
			Args: args, Stdout: stdout, Stderr: stderr, Logger: s.options.NewLogger(stderr), Confirm: s.confirm,
			Grace: run.CommandLineGrace,
		})
		stopWatching()
		failure, _ = errors.AsType[*runtime.Error](err)
		if failure != nil && s.trial.baselineOf(current) != nil {
			_, _ = io.WriteString(s.output, failure.Report())
		}
		current.succeeded = result.ExitCode == 0
		return s.concludeRun(ctx, current, failure, firstCommand)
	}); err != nil {
		return nil, err
	}

	printed, err := data.EncodeText(result.Value)
	if err != nil {
		return nil, fmt.Errorf("cannot print the runbook's result: %w", err)
	}
	_, _ = stdout.Write(printed) // to memory
	if failure != nil {
		_, _ = io.WriteString(stderr, failure.Report())
	}
	return runValue(result, ownOut.String(), ownErr.String(), failure), nil
}

func runValue(result runtime.Result, stdout, stderr string, failure *runtime.Error) starlark.Value {
	var reported starlark.Value = starlark.None
	if failure != nil {
		reported = failureValue(failure)
	}
	return &data.Record{TypeName: "run", Fields: []data.Field{
		{Name: "exit_code", Value: starlark.MakeInt(result.ExitCode)},
		{Name: "value", Type: "any", Value: result.Value},
		{Name: "stdout", Value: starlark.String(stdout), Quiet: true},
		{Name: "stderr", Value: starlark.String(stderr), Quiet: true},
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

// concludeRun returns the error with which the test ends, if the end of a runbook calls for one.
func (s *stage) concludeRun(ctx context.Context, current *runbookRun, failure *runtime.Error, firstCommand int) error {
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
		s.trial.hideRepeats(current, baseline, s.cluster.Commands(), firstCommand)
	}
	if mistake != nil {
		return testMistake(mistake)
	}
	if current.succeeded {
		return nil
	}
	err := s.checkAll(&s.afterFailure)
	if err != nil {
		s.trial.leftBroken(err)
	}
	if baseline != nil {
		s.trial.isOver.Store(true)
		return errTrialOver
	}
	return err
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
	s.locked(func() { options.Namespace = cmp.Or(options.Namespace, s.recordedNamespace) })
	options.ReadOnly = shared("read_only") == starlark.True
	contextName, _ := starlark.AsString(shared("context"))
	return args, options, s.cluster.StandFor(contextName)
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
