package effect

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// IsWithheld reports whether the run is a preview, which is going to list the effect and not do it. That holds for
// every change. What only reads is done until a change has been listed that could alter its answer.
func IsWithheld(ctx context.Context, e *Effect) bool {
	p := preview.Of(ctx)
	switch {
	case p == nil:
		return false
	case e.Reach == File && e.ReadOnly:
		return e.WithoutFile != nil && (p.HasChangedFile(e.Path) || p.MayHaveChangedAnyFile() && isMissing(e.Path))
	case !e.ReadOnly, e.LeavesTrace, attachedTo(ctx).lacksFile:
		return true
	}
	return p.HasChanged() || e.Name == LocalProgram && p.HasChangedFiles()
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// withhold takes the place of an effect's work. Its error is a [*preview.NotDone], unless a dry run has answered.
func (a attached) withhold(ctx context.Context, e *Effect) error {
	if e.WithoutFile != nil { // the command is listed, and this as its input or output
		a.lacksFile = true
		return e.WithoutFile(a.around(e).in(ctx))
	}
	var entry preview.Entry
	// The lock is only in memory, and refuses what it would in a real run.
	err := a.askLocks(ctx, e, func(ctx context.Context) (err error) {
		defer preview.Of(ctx).TakeTurn()()
		entry, err = a.try(ctx, e)
		return err
	})
	if err == nil && entry.State == preview.NotRun {
		return &preview.NotDone{Entry: entry}
	}
	return err
}

// around returns what is attached for the work of an effect.
func (a attached) around(e *Effect) attached {
	a.current = e
	switch {
	case e.Reach == File && e.ReadOnly:
		a.input = e
	case e.Reach == File:
		a.output = e
	}
	return a
}

// try lists an effect with what can be learnt of it.
func (a attached) try(ctx context.Context, e *Effect) (preview.Entry, error) {
	p, trial := preview.Of(ctx), preview.Trial{State: preview.NotRun}
	if err := p.Err(); err != nil {
		return preview.Entry{}, err
	}
	for _, part := range []*Effect{a.output, e} {
		if part == nil || part.Try == nil {
			continue
		}
		var err error
		trial, err = part.Try(run.With(ctx, func(r *run.Run) { r.Reader = "" })) // the script gets none of those reads
		if err != nil {
			return preview.Entry{}, ListRefusal(ctx, e, err)
		}
	}
	entry := a.entryFor(ctx, e, trial)
	if e.OnLock && trial.State == preview.Checked {
		return entry, nil
	}
	// The server has judged a write by what it has now. A local program, such as kubectl, is apt to change that.
	if trial.State != preview.NotRun && !e.ReadOnly && p.MayHaveChangedAnyFile() ||
		trial.State == preview.Unchanged && p.HasUnrun() {
		p.NoteRead(ctx)
	}
	if entry.Changes {
		noteLocalChange(p, e)
	}
	if a.output != nil {
		noteLocalChange(p, a.output)
	}
	entry.File, entry.Line = run.From(ctx).Site.File, run.From(ctx).Site.Line
	return entry, p.List(ctx, entry)
}

func noteLocalChange(p *preview.Preview, e *Effect) {
	switch e.Name {
	case WriteFile, RemoveFile:
		p.NoteFile(e.Path)
	case MakeFolder:
		p.NoteFolder(e.Path)
	case LocalProgram:
		p.NoteLocalProgram()
	}
}

// ListRefusal returns err, with which a real run would not get to do the effect. A preview lists that.
func ListRefusal(ctx context.Context, e *Effect, err error) error {
	p := preview.Of(ctx)
	switch {
	case p == nil:
	case fault.Is(err, fault.NotFound), // as with missing_ok, this may be just what the script has wanted to know
		fault.Is(err, fault.Conflict) && p.IsBlind():
		p.NoteRead(ctx)
	case fault.Is(err, fault.Forbidden, fault.Invalid, fault.Conflict, fault.Failed, fault.Limit):
		refusal := preview.Trial{State: preview.Refused, Reason: e.redactError(ctx, err).Error()}
		return cmp.Or(p.List(ctx, attachedTo(ctx).entryFor(ctx, e, refusal)), err)
	}
	return err
}

func (a attached) entryFor(ctx context.Context, e *Effect, trial preview.Trial) preview.Entry {
	d := e.Describe(ctx)
	redact := func(text string) string { return e.policy().redact(ctx, text) }
	trial.Reason, trial.Detail, trial.Diff = redact(trial.Reason), redact(trial.Detail), redact(trial.Diff)
	entry := preview.Entry{Action: d.Action, Command: d.Command, Trial: trial}
	switch e.Reach {
	case Cluster:
		entry.Context, entry.Namespace, entry.Container = run.From(ctx).Context, d.Target.Namespace, d.Target.Container
		entry.Target = strings.TrimPrefix(strings.Trim(strings.ToLower(d.Target.Kind)+"/"+d.Target.Name, "/"), "pod/")
		entry.Detail = cmp.Or(entry.Detail, d.Path, d.Port)
		if entry.Detail == "" && entry.Command == nil {
			entry.Detail = d.Run
		}
	case Outside:
		entry.Target = d.Server
	case File:
		entry.Target = d.Path
	}
	if a.input != nil {
		entry.Input = redact(a.input.Path)
	}
	if a.output != nil {
		entry.Output = redact(a.output.Path)
	}
	onlyOpens := e.OnLock || e.Name == Forward
	isIdle := trial.State == preview.Unchanged || trial.State == preview.Refused
	entry.Changes = !isIdle && (!e.ReadOnly && !onlyOpens || a.output != nil)
	entry.IsLocalFile = e.Reach == File || e.ReadOnly
	return entry
}
