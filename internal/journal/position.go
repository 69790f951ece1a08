package journal

import "context"

// A position says within what a thread of the script is. It travels in the context, and so reaches the gate.
type position struct {
	step *StepCall // the innermost, or nil
	call *Call     // the deferred call that is under way, or nil
	// isBare is whether no scope stands between the step and here.
	isBare     bool
	inParallel bool
	item       string // stands for the items of the scopes and of parallel around it, and is empty outside those
}

// A positionKey has its journal, as a builtin may start a run of its own.
type positionKey struct{ journal *Journal }

func (j *Journal) positionIn(ctx context.Context) position {
	at, _ := ctx.Value(positionKey{j}).(position)
	return at
}

func (j *Journal) moveTo(ctx context.Context, at position) context.Context {
	return context.WithValue(ctx, positionKey{j}, at)
}

// InScope returns the context for the function of a scope. item returns a text that stands for its item.
func (j *Journal) InScope(ctx context.Context, item func() string) context.Context {
	at := j.positionInItem(ctx, item)
	at.isBare = false
	return j.moveTo(ctx, at)
}

// InParallel returns the context for an item of parallel. item returns a text that stands for it.
func (j *Journal) InParallel(ctx context.Context, item func() string) context.Context {
	at := j.positionInItem(ctx, item)
	at.inParallel = true
	return j.moveTo(ctx, at)
}

func (j *Journal) positionInItem(ctx context.Context, item func() string) position {
	at := j.positionIn(ctx)
	if j.IsLocked() {
		at.item += item()
	}
	return at
}
