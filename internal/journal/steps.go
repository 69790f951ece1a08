package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
)

// A StepCall is one call of the builtin step. Its journal's mutex guards it.
type StepCall struct {
	journal *Journal
	name    string
	outer   *StepCall

	isNoted    bool // the record has it as begun
	hadChanged bool // in an earlier attempt
	underWay   int  // changes
	hasChanged bool
	files      map[string]bool
	hasEnded   bool
	hasFailed  bool
	// staysUnknown is whether a deferred call may have undone it while its stream was still running.
	staysUnknown bool
}

// BeginStep returns the context for the function of a step, or a nil call if that is to be skipped.
func (j *Journal) BeginStep(ctx context.Context, name string) (context.Context, *StepCall, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.checkEntry(ctx, name); err != nil {
		return ctx, nil, err
	}
	at := j.positionIn(ctx)
	if at.call != nil {
		return ctx, nil, fault.New(fault.Invalid, "a deferred call cannot have a step, as each attempt must make it again").
			WithHint("call the function without step")
	}
	if earlier := j.steps[name]; earlier != nil && !earlier.isOpenAgain() {
		return ctx, nil, fault.New(fault.Invalid, "this run has had a step %q before", name).
			WithHint("give each its own name, as in a loop with its item; one that may have changed something is not retried")
	}
	s := &StepCall{journal: j, name: name, outer: at.step, files: map[string]bool{}}
	j.steps[name] = s

	noted := j.record.step(name)
	s.hadChanged = noted != nil && noted.Changed
	isDone := noted != nil && noted.State == Done
	j.comeToStep(name, isDone)
	switch {
	case j.IsRollingBack() && !slices.ContainsFunc(j.awaited(), isWithin(name)):
		return ctx, nil, nil
	case !j.IsRollingBack() && isDone:
		j.options.Logger.InfoContext(ctx, fmt.Sprintf("skipping the step %q, which counts as done", name))
		return ctx, nil, nil
	}
	at.step, at.isBare = s, true
	return j.moveTo(ctx, at), s, nil
}

// Expect implements [effect.Lock]. To a step that has not been noted as begun, it is a change that does nothing.
func (j *Journal) Expect(ctx context.Context) (end func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.positionIn(ctx).step
	if s == nil || s.isNoted || s.beginChange() != nil { // Guard meets any failure again, and returns it
		return func() {}
	}
	ctx, stop := context.WithCancel(ctx)
	var writing sync.WaitGroup
	writing.Go(func() { _ = j.Confirm(ctx) })
	return func() {
		stop()
		writing.Wait()
		j.mu.Lock()
		defer j.mu.Unlock()
		for step := s; step != nil; step = step.outer {
			step.endChange(false, nil)
		}
	}
}

// isOpenAgain reports whether the step, or one around it, has failed before it could change anything.
func (s *StepCall) isOpenAgain() bool {
	return s != nil && (s.hasFailed && !s.hasChanged && s.underWay == 0 || s.outer.isOpenAgain())
}

// beginChange notes the step, and those around it, as begun. A nil step is none.
func (s *StepCall) beginChange() error {
	if s == nil || s.journal.IsRollingBack() {
		return nil
	}
	for step := s; step != nil; step = step.outer {
		if step.isNoted {
			continue
		}
		if err := step.note(Step{State: Unknown, Reason: unfinished, Changed: true}); err != nil {
			return err
		}
		step.isNoted = true
	}
	for step := s; step != nil; step = step.outer {
		step.underWay++
	}
	return nil
}

// endChange is for a change that has ended with err. That of a stream may outlast the step's function, and the step is
// then settled only now.
func (s *StepCall) endChange(mayHaveHappened bool, err error) {
	if s.journal.IsRollingBack() {
		return
	}
	s.underWay--
	s.hasChanged = s.hasChanged || mayHaveHappened
	if s.hasEnded {
		s.hasFailed = s.hasFailed || err != nil
		_ = s.settle() // without room it stays unknown, and a call that is left over fails the run at its end
	}
}

// End notes that the step's function has returned, or has failed. It reports whether it may have changed something.
func (s *StepCall) End(hasFailed bool) (mayHaveChanged bool, _ error) {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.hasEnded, s.hasFailed = true, hasFailed
	if s.journal.IsRollingBack() {
		return false, nil
	}
	return s.hasChanged || s.underWay > 0, s.settle()
}

func (s *StepCall) settle() error {
	changed := s.hadChanged || s.hasChanged
	switch {
	case s.underWay > 0 || s.staysUnknown:
		return nil
	case !s.hasFailed:
		stranded := s.journal.dropCallsWithin(s.name, s.journal.awaited())
		return cmp.Or(s.note(Step{State: Done, Changed: changed, Files: slices.Sorted(maps.Keys(s.files))}), stranded)
	case s.hasChanged:
		return s.note(Step{State: Unknown, Reason: failed, Changed: true})
	case s.isNoted:
		return s.note(Step{State: Open, Changed: changed})
	}
	return nil
}

// note puts the step into the record.
func (s *StepCall) note(state Step) error {
	j, what := s.journal, fmt.Sprintf("the step %q", s.name)
	state.Name = s.name
	for outer := s.outer; outer != nil; outer = outer.outer {
		state.Within = append(state.Within, outer.name)
	}
	noted := j.record.step(s.name)
	if noted == nil {
		j.record.Steps = append(j.record.Steps, &state)
		return j.storeIfItFits(what, func() { j.record.Steps = j.record.Steps[:len(j.record.Steps)-1] })
	}
	before := *noted
	*noted = state
	if len(state.Files) > 0 {
		return j.storeIfItFits("the files of "+what, func() { *noted = before })
	}
	j.store()
	return nil
}

// noteFile keeps track of the local files that steps have written. One that the script has removed is not missed later.
func (j *Journal) noteFile(at position, action, path string) {
	path = filepath.Clean(path)
	if action == effect.WriteFile && at.call == nil {
		for step := at.step; step != nil; step = step.outer {
			step.files[path] = true
		}
	}
	if action != effect.RemoveFile {
		return
	}
	isRemoved := func(file string) bool {
		below, err := filepath.Rel(path, file)
		return err == nil && filepath.IsLocal(below)
	}
	for _, step := range j.steps {
		maps.DeleteFunc(step.files, func(file string, _ bool) bool { return isRemoved(file) })
	}
	for _, step := range j.record.Steps {
		if slices.ContainsFunc(step.Files, isRemoved) {
			step.Files = slices.DeleteFunc(step.Files, isRemoved)
			j.store()
		}
	}
}
