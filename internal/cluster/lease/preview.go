package lease

import (
	"context"
	"fmt"

	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/preview"
)

// inMemory is the lock of a preview, whose record only its journal has.
type inMemory struct{}

func (inMemory) Store([]byte)                        {}
func (inMemory) Confirm(context.Context) error       { return nil }
func (inMemory) Release(context.Context, bool) error { return nil }
func (inMemory) Abandon()                            {}

// try finds out whether the lock could be taken now. It does not wait to see whether a holder is alive.
func (s store) try(ctx context.Context, claim journal.Claim) (trial preview.Trial, _ error) {
	if err := s.checkRights(ctx); err != nil {
		return trial, err
	}
	current, err := s.get(ctx)
	if err != nil {
		return trial, err
	}
	trial.State = preview.Checked
	if current == nil {
		_, err = s.client.Do(ctx, s.creation("", nil).AsDryRun())
	} else if current.holder() != "" {
		_, err = current.found()
		trial.State = preview.HeldBack
		trial.Reason = fmt.Sprintf("%s holds it, or has died with it; kstar locks %s shows more",
			current.holderName(), s.at.Name)
		current = nil
	}
	if err != nil {
		return trial, err
	}
	_, err = s.decide(ctx, claim, current)
	return trial, err
}
