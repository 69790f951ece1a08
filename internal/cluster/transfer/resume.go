package transfer

import (
	"context"
	"errors"
	"io/fs"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
)

// An interruption is the cause of a run's error if its connection was cut, or if it was to follow a cut and has not
// started. Whoever makes no further attempt for it returns an error without it, so that nobody else makes one.
type interruption struct{ cause error }

func (i interruption) Error() string { return i.cause.Error() }
func (i interruption) Unwrap() error { return i.cause }

func (t *transfer) interruption(cause error) error { return t.wasCut(interruption{cause}) }

// A retryLimit counts the cuts of one download, with those of the files that it takes from a folder by themselves.
type retryLimit struct {
	most *int // nil or negative if there is no limit
	cuts int
}

// retries decide when a download is tried again after a cut. A nil value never has it tried again.
type retries struct {
	limit    *retryLimit
	pace     *api.Retrier
	furthest int64 // the position that any attempt has reached
	answered bool  // the script has been heard
}

// allowCut counts a cut, and reports whether the download may go on after it.
func (r *retries) allowCut() bool {
	const mostUnanswered = 3
	r.limit.cuts++
	if most := r.limit.most; most != nil {
		return *most < 0 || r.limit.cuts <= *most
	}
	// Behind some proxies a container that has no shell looks like a cut, and that should not take minutes to report.
	return r.answered || r.limit.cuts <= mostUnanswered
}

// coverFolders reports whether a folder is sent again. That starts it over, so it is done only on request.
func (r *retries) coverFolders() bool { return r != nil && r.limit.most != nil }

func (r *retries) noteAnswer(ctx context.Context) {
	if r != nil {
		r.answered = true
		r.pace.Connected(ctx) // its result is not called, as it is no progress that a run has lasted
	}
}

// notePosition counts only new bytes as progress, so that what starts over is not tried for ever.
func (r *retries) notePosition(position int64) {
	if r != nil && position > r.furthest {
		r.furthest = position
		r.pace.Progressed()
	}
}

func (r *retries) forgetProgress() {
	if r != nil {
		r.furthest = 0
	}
}

// prepareResumption waits until another run should follow one that has failed, and sets it up to leave out offset
// bytes of a file that had mode. Otherwise it returns the download's error.
func (t *transfer) prepareResumption(ctx context.Context, failure error, offset int64, mode *fs.FileMode) error {
	cut, isCut := errors.AsType[interruption](failure)
	if !isCut || t.retries == nil {
		return failure
	}
	if t.result != nil {
		if !t.retries.allowCut() {
			return t.wasCut(cut.cause)
		}
		// By now the name of a workload, or of a pod, may lead to another pod.
		t.file.Target, t.file.Container = t.pod, t.result.Container
	}
	switch err := t.retries.pace.Pause(ctx, cut.cause); {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "during %s, which had been cut, and nothing was kept", t.what)
	case fault.Is(err, fault.Denied, fault.Forbidden):
		return err
	case err != nil:
		return t.wasCut(err)
	}
	t.Verb, t.Size, t.Mode = scripts.ResumeVerb, offset, mode
	return nil
}

// resume replaces a run that has failed by one that sends the rest of the file, or returns the download's error.
func (s *sending) resume(ctx context.Context, failure error) error {
	s.stop()
	t := s.transfer
	for {
		if err := t.prepareResumption(ctx, failure, s.position, new(s.head.Mode)); err != nil {
			return err
		}
		next, err := t.startSending(ctx)
		if err != nil {
			failure = err
			continue
		}
		mode := s.head.Mode
		*s = *next
		if s.head.Mode != mode { // if no byte had arrived, nothing else shows that
			return files.ErrChanged
		}
		return nil
	}
}
