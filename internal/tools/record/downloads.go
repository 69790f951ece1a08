package record

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/sim/recording"
	"github.com/kstar-run/kstar/internal/sim/standin"
)

// joinResumed makes one command of a download that was cut and of c, if that has resumed it. So a secret is masked
// even if the cut has split it, and the replay needs no cut. The caller holds the lock.
func (r *Recorder) joinResumed(c *recordedCommand, call *command.Call) {
	t := standin.ParseTransfer(call.Request.Command)
	if t == nil || t.Verb != scripts.ResumeVerb {
		return
	}
	earlier := r.takeCutDownload(c, t.Offset())
	if earlier == nil {
		return
	}
	c.Duration.Duration += earlier.Duration.Duration
	var joined []byte
	switch head, rest := splitDownload(c.stdout.Bytes()); {
	case t.Offset() == 0:
		r.dropOutput(earlier)
		return
	case earlier.tooLarge || c.tooLarge:
		c.tooLarge = true
		r.dropOutput(c)
	case head == nil && c.End == recording.EndLost:
		joined = earlier.stdout.Bytes()
	case head == nil: // it has refused to go on, and the content so far may end in a part of a secret
		joined, _ = splitDownload(earlier.stdout.Bytes())
	default:
		_, start := splitDownload(earlier.stdout.Bytes())
		joined = slices.Concat(head, start, rest)
	}
	r.dropOutput(earlier)
	r.held += len(joined) - c.stdout.Len()
	c.stdout = *bytes.NewBuffer(joined)
}

// takeCutDownload removes and returns the latest download of the same file as c that was cut at offset, or nil.
// One that starts over may have been cut anywhere.
func (r *Recorder) takeCutDownload(c *recordedCommand, offset int64) *recordedCommand {
	for i, other := range slices.Backward(r.commands) {
		if other == c || other.End != recording.EndLost || other.Transfer != c.Transfer || other.Path != c.Path ||
			other.namespace != c.namespace || other.Pod != c.Pod || other.Container != c.Container {
			continue
		}
		if _, body := splitDownload(other.stdout.Bytes()); offset == 0 || other.tooLarge || int64(len(body)) == offset {
			r.commands = slices.Delete(r.commands, i, i+1)
			return other
		}
	}
	return nil
}

// splitDownload parts what a container has sent after its head. Both are nil if that is not whole.
func splitDownload(sent []byte) (head, body []byte) {
	stream := bufio.NewReader(bytes.NewReader(sent))
	if _, err := scripts.ReadHead(stream); err != nil {
		return nil, nil
	}
	body, _ = io.ReadAll(stream) // it is in memory
	return sent[:len(sent)-len(body)], body
}
