package journal

import "context"

// A position says within what a thread of the script is. It travels in the context, and so reaches the gate.
type position struct {
	step *StepCall // the innermost, or nil
	call *Call     // the deferred call that is under way, or nil
	// isBare is whether no scope stands between the step and here.
	isBare              bool
	inScope, inParallel bool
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

// InScope returns the context for the function of a scope.
func (j *Journal) InScope(ctx context.Context) context.Context {
	at := j.positionIn(ctx)
	at.inScope, at.isBare = true, false
	return j.moveTo(ctx, at)
}

// InParallel returns the context for the items of parallel.
func (j *Journal) InParallel(ctx context.Context) context.Context {
	at := j.positionIn(ctx)
	at.inParallel = true
	return j.moveTo(ctx, at)
}
