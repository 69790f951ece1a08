package logs

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// Whole copies all of the log of a container that runs once. Unlike a cursor it reads from
// the start each time, and so can prove that nothing is missing: it takes a log for whole only when it
// still has its first line, and a second reading brings nothing new.
type Whole struct {
	source
	out io.Writer

	firstStamp time.Time
	copied     int // lines
}

// NewWhole returns a Whole that copies to out.
func NewWhole(c *api.Client, of lookup.ContainerInstance, out io.Writer) *Whole {
	return &Whole{source: source{client: c, namespace: of.Namespace, pod: of.Pod, container: of.Name}, out: out}
}

// CheckAccess returns an error if the user may not read the log. The container need not exist yet.
func (l *Whole) CheckAccess(ctx context.Context) error {
	// Another pod may have the name of one that is yet to be made, so nothing of the answer is kept.
	ignore := func(stampedLine) error { return nil }
	if _, err := l.scan(ctx, url.Values{"tailLines": {"0"}}, false, ignore); fault.Is(err, fault.Forbidden) {
		return err
	}
	return nil
}

// CopyPresent copies the whole lines that are there now. It returns only errors of the output.
func (l *Whole) CopyPresent(ctx context.Context) error {
	if _, err := l.read(ctx, false); isOfOutput(err) {
		return err
	}
	return nil
}

func isOfOutput(err error) bool {
	return !errors.Is(err, errInconsistent) && fault.Is(err, fault.Limit, fault.Lost)
}

// Follow copies lines as they are written, until ctx ends.
// It returns only errors of the output: Finish makes up for anything else.
func (l *Whole) Follow(ctx context.Context) error {
	retry := l.client.NewRetrier("the log of " + l.container)
	for {
		if _, err := l.read(ctx, true); isOfOutput(err) {
			return err
		}
		if retry.Pause(ctx, nil) != nil {
			return nil //nolint:nilerr // the container has ended
		}
	}
}

// Finish copies the rest of the log of a container that has ended.
func (l *Whole) Finish(ctx context.Context) error {
	const maxInconsistent = 3 // a reading that is cut short can look rotated, or like the kubelet's words
	retry := l.client.NewRetrier("the log of " + l.container)
	var previous *string
	for inconsistent := 0; ; {
		copied := l.copied
		tail, err := l.read(ctx, false)
		switch {
		case err == nil && previous != nil && *previous == tail && copied == l.copied:
			_, err := l.out.Write([]byte(tail))
			return err
		case err == nil:
			previous = &tail
			continue
		case errors.Is(err, errInconsistent):
			inconsistent++
			if inconsistent == maxInconsistent {
				return err
			}
			err = nil
		}
		if err := retry.Pause(ctx, err); err != nil {
			return err
		}
	}
}

// read makes one request and copies the new lines. It returns a last line that has no line end, without copying it.
func (l *Whole) read(ctx context.Context, follow bool) (tail string, err error) {
	bulkHint := "for bulk output, use " + caller.DebugSession(ctx)
	// Even a stream that was open all along can miss lines when the file changes under it.
	rotated := fault.New(fault.Limit, "%w shows that the log was rotated", errInconsistent).WithHint("%s", bulkHint)
	number := 0
	begins := func(line stampedLine) bool {
		if l.copied == 0 {
			l.firstStamp = line.stamp
		}
		return number > 0 || line.stamp.Equal(l.firstStamp)
	}
	last, err := l.scan(ctx, url.Values{}, follow, func(line stampedLine) error {
		if line.stamp.IsZero() {
			return notALog(line)
		}
		if !begins(line) {
			return rotated
		}
		number++
		if number <= l.copied {
			return nil
		}
		l.copied++
		_, err := io.WriteString(l.out, line.text)
		return err
	})
	if err == nil && last.stamp.IsZero() && last.text != "" {
		return "", notALog(last)
	}
	if err == nil && number < l.copied && (number > 0 || last.stamp.IsZero()) {
		return "", fault.New(fault.Limit, "%w is shorter than an earlier one, as when the log has been rotated",
			errInconsistent).WithHint("%s", bulkHint)
	}
	if err == nil && !begins(last) {
		return "", rotated
	}
	return last.text, err
}
