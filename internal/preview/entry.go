package preview

import (
	"context"
	"fmt"

	"github.com/kstar-run/kstar/internal/run"
)

// A State says how far an entry has been tried. docs/previews.md explains each.
type State string

// The states.
const (
	Checked    State = "checked"
	NotChecked State = "not checked"
	Unchanged  State = "unchanged"
	NotRun     State = "not run"
	Assumed    State = "assumed"
	HeldBack   State = "held back"
	Refused    State = "refused"
)

// A Trial is what has been learnt of an effect without doing it.
type Trial struct {
	State State `json:"state"`
	// Reason explains the State, if that needs it.
	Reason string `json:"reason,omitempty"`
	// Detail says in a few words what is done. If a write's Diff is too long for that, it is empty.
	Detail string `json:"detail,omitempty"`
	Diff   string `json:"diff,omitempty"`
}

// An Entry is one thing that the run would do. It shows no secret.
type Entry struct {
	Number    int      `json:"number"`
	File      string   `json:"file"`
	Line      int      `json:"line"`
	Action    string   `json:"action"`
	Context   string   `json:"context,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Target    string   `json:"target,omitempty"`
	Container string   `json:"container,omitempty"`
	Command   []string `json:"command,omitempty"`
	// Input and Output are local files.
	Input    string `json:"input,omitempty"`
	Output   string `json:"output,omitempty"`
	Changes  bool   `json:"changes"`
	Deferred bool   `json:"deferred"`
	Trial

	// IsLocalFile is whether a file of this machine is all that it changes.
	IsLocalFile bool `json:"-"`
}

// NotDone is the error of an effect that has been listed and has no result. The script gets an opaque value for that.
type NotDone struct{ Entry Entry }

func (n *NotDone) Error() string { return n.Entry.Action + " is not done in a preview" }

// StatusStopped is the exit status of a preview that cannot know how the script goes on.
const StatusStopped = 3

// A Stop is the error that ends such a preview. It has no kind, so that no script catches it.
type Stop struct {
	site run.CallSite
	need string
}

func (s *Stop) Error() string { return "the preview stops here, as this line " + s.need }

// ExitCode returns [StatusStopped].
func (*Stop) ExitCode() int { return StatusStopped }

// Stop ends the preview at the call behind ctx. The format completes "this line". Nothing is listed from then on, and
// any later call gets the first one's error.
func (p *Preview) Stop(ctx context.Context, format string, args ...any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.secrets = run.From(ctx).Secrets
	return p.stopAt(run.From(ctx).Site, fmt.Sprintf(format, args...))
}

func (p *Preview) stopAt(site run.CallSite, need string) error {
	if p.stop == nil {
		p.stop = &Stop{site: site, need: need}
		p.diverge()
	}
	return p.stop
}

// Err returns the [*Stop], or nil if there has been none.
func (p *Preview) Err() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop == nil {
		return nil
	}
	return p.stop
}

// IsOver reports whether the run has ended, so that there is no script left to stop.
func (p *Preview) IsOver() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isOver
}
