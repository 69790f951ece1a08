package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
)

// formatVersion is that of the format in docs/locks.md. A release refuses a later version, and drops the fields that it
// does not know. So a field that must not be lost needs a new version.
const formatVersion = 1

// maxSize is how many bytes of JSON a record may grow to. That is half of what all the annotations of an object hold,
// which leaves room for the states that its entries may yet take.
const maxSize = 128 << 10

// A Record is what a run has done so far. It has no command's output, and of arguments only digests.
type Record struct {
	Version int `json:"version"`
	// Holder, Since and Invocation are those of the latest attempt. Since is by its own clock, and only for people.
	Holder     string    `json:"holder"`
	Since      time.Time `json:"since"`
	Invocation string    `json:"invocation"`
	Script     string    `json:"script"`
	Salt       string    `json:"salt"`
	// Arguments are digests, by the names of main's parameters.
	Arguments map[string]string          `json:"arguments,omitempty"`
	Steps     []*Step                    `json:"steps,omitempty"`
	Values    map[string]json.RawMessage `json:"values,omitempty"`
	Deferred  []*Deferred                `json:"deferred,omitempty"`
	// Ended is empty until main has ended. Then it is [Succeeded], or the cause that on_failure gets.
	Ended string `json:"ended,omitempty"`
	// SilentSince is when an earlier attempt was last heard of, by the API server's clock. It is set while the later
	// ones have changed nothing, so that taking the lock does not make old steps look fresh.
	SilentSince time.Time `json:"silentSince,omitzero"`
}

// Succeeded is the [Record.Ended] of a main that has.
const Succeeded = "success"

// A Step is one that has finished, or has begun a change.
type Step struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Reason says why its State is [Unknown].
	Reason Reason `json:"reason,omitempty"`
	// Changed is whether any attempt at it may have changed something.
	Changed bool `json:"changed,omitempty"`
	// Within names the steps around it.
	Within []string `json:"within,omitempty"`
	// Files are the local ones that it has written, by the paths that the script gave.
	Files []string `json:"files,omitempty"`
}

// A State says what a resumed run does with a step.
type State string

// The states.
const (
	Done    State = "done"    // it is skipped
	Open    State = "open"    // it runs
	Unknown State = "unknown" // a person must say which
)

// A Reason is why a step is unknown.
type Reason string

const (
	unfinished  Reason = "unfinished"
	failed      Reason = "failed"
	undone      Reason = "undone"
	fileMissing Reason = "file-missing"
	tooOld      Reason = "too-old"
)

// A Deferred is a call of defer or on_failure. A function cannot be stored, so this only lets a later attempt know the
// call when the script defers it again.
type Deferred struct {
	// These identify it. Values is a digest of all that it would work with, as that was when it was deferred.
	Function  string   `json:"function"`
	OnFailure bool     `json:"onFailure,omitempty"`
	Values    string   `json:"values"`
	Steps     []string `json:"steps,omitempty"` // those around it
	// Item tells it from calls that are alike. It is a digest of the items of any scopes and parallel around it.
	Item string `json:"item,omitempty"`
	// Latest is the digest of its values as they were last, if that is another. Recurs is whether they have been the same
	// before.
	Latest string `json:"latest,omitempty"`
	Recurs bool   `json:"recurs,omitempty"`
	// Site is the file's name and the line, and Source a digest of the script.
	Site   string `json:"site"`
	Source string `json:"source"`
	// Finished is whether it has succeeded, or is one of on_failure that is not needed.
	Finished bool `json:"finished,omitempty"`
}

func (d *Deferred) isOfSameFunction(other *Deferred) bool {
	return d.Function == other.Function && d.OnFailure == other.OnFailure
}

// isAlike reports whether the calls would have done the same when they were deferred.
func (d *Deferred) isAlike(other *Deferred) bool {
	return d.isOfSameFunction(other) && d.Values == other.Values && slices.Equal(d.Steps, other.Steps)
}

// ErrDamaged marks the error for a record that no release can read.
var ErrDamaged = errors.New("the record is damaged")

// Decode reads the record of the lock with that name.
func Decode(lock string, encoded []byte) (*Record, error) {
	r := &Record{}
	err := json.Unmarshal(encoded, r) // which reads the version even if another field has a wrong type
	if r.Version > formatVersion {
		return nil, fault.New(fault.Invalid,
			"the record in the lock %q has the format %d, and this kstar reads up to %d", lock, r.Version, formatVersion).
			WithHint("use the later kstar that has written it")
	}
	isBad := func(s *Step) bool { return s == nil || !slices.Contains([]State{Done, Open, Unknown}, s.State) }
	if err != nil || r.Version < 1 || slices.ContainsFunc(r.Steps, isBad) || slices.Contains(r.Deferred, nil) {
		return nil, fault.Reword(ErrDamaged, fault.Invalid, "the record in the lock %q is damaged", lock).
			WithHint("look at its Lease with kubectl, and then drop it with: kstar locks --forget %s", lock)
	}
	return r, nil
}

func (r *Record) encode() []byte {
	encoded, _ := json.Marshal(r) // its values have been encoded or decoded before
	return encoded
}

// digest is short, so that it tells little about a text that can be guessed. It has only to reveal a slip.
func (r *Record) digest(text string) string {
	sum := sha256.Sum256([]byte(r.Salt + text))
	return hex.EncodeToString(sum[:4])
}

// step returns the one of that name, or nil.
func (r *Record) step(name string) *Step {
	if i := slices.IndexFunc(r.Steps, func(s *Step) bool { return s.Name == name }); i >= 0 {
		return r.Steps[i]
	}
	return nil
}

// Due returns the deferred calls that are yet to run.
func (r *Record) Due() []*Deferred { return unfinishedOf(r.Deferred) }

func unfinishedOf(calls []*Deferred) []*Deferred {
	return slices.DeleteFunc(slices.Clone(calls), func(d *Deferred) bool { return d.Finished })
}

func (r *Record) isSameAttempt(other *Record) bool {
	return r.Salt == other.Salt && r.Invocation == other.Invocation && r.Holder == other.Holder &&
		r.Since.Equal(other.Since)
}

// IsEmpty reports whether it has nothing that a later run needs to know.
func (r *Record) IsEmpty() bool { return len(r.Steps) == 0 && len(r.Values) == 0 && len(r.Due()) == 0 }
