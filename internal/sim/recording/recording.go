// Package recording is the format in which a real run is kept for the simulator: documents of a fixture, beside the
// objects that the run has read. Every later release must read what this one writes.
package recording

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// APIVersion is that of all the documents by which a fixture tells the simulator something.
// It must stay readable for good.
const APIVersion = "sim.kstar.run/v1"

// Version is that of the format.
const Version = 1

// A Header is the spec of the document of kind Recording, which makes a fixture one.
type Header struct {
	Version int `json:"version"`
	// Time is when the run began. The objects are as old on loading as they were then.
	Time time.Time `json:"time"`
	// Namespace is that of the calls which named none.
	Namespace string `json:"namespace,omitempty"`
	// Kubernetes is the server's minor version, if the run has asked for it.
	Kubernetes uint `json:"kubernetes,omitempty"`
	// Salt goes into every digest, so that one cannot be looked up.
	Salt string `json:"salt,omitempty"`
	// Kinds are those that the run has asked for, of which there may have been no object.
	Kinds []Kind `json:"kinds,omitempty"`
	// Forbidden are the requests that the server has refused.
	Forbidden []Request `json:"forbidden,omitempty"`
	// Terminating has, for each object that is being deleted, how long after Time the run has last seen it.
	Terminating map[types.UID]metav1.Duration `json:"terminating,omitempty"`
	// NotReplayed names what the run has used, and the simulator only imitates.
	NotReplayed []string `json:"notReplayed,omitempty"`
}

// A Kind is one that the server has.
type Kind struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Plural     string   `json:"plural"`
	Namespaced bool     `json:"namespaced"`
	ShortNames []string `json:"shortNames,omitempty"`
}

// A Request is as RBAC sees one.
type Request struct {
	Verb     string `json:"verb"`
	Resource string `json:"resource"`
	Name     string `json:"name,omitempty"`
}

// A Command is the spec of a document of that kind: one run of a command, or one transfer.
type Command struct {
	Pod string `json:"pod"`
	// Container is empty for a debug container, whose name differs in each run.
	Container string   `json:"container,omitempty"`
	Argv      []string `json:"argv,omitempty"`
	// Debug is whether it was a debug container's own command.
	Debug bool `json:"debug,omitempty"`
	// Transfer is read, download or upload, and takes the place of Argv.
	Transfer string `json:"transfer,omitempty"`
	Path     string `json:"path,omitempty"`
	Workdir  string `json:"workdir,omitempty"`
	// Env and Stdin are a [Digest], or [Any]. Empty means that it had none.
	Env   string `json:"env,omitempty"`
	Stdin string `json:"stdin,omitempty"`
	// Converses is whether it answered, or ended, before its input had.
	Converses bool `json:"converses,omitempty"`

	Stdout   Text            `json:"stdout,omitempty"`
	Stderr   Text            `json:"stderr,omitempty"`
	Duration metav1.Duration `json:"duration,omitzero"`
	// Silence is the part of Duration before its first output.
	Silence  metav1.Duration `json:"silence,omitzero"`
	ExitCode int             `json:"exitCode,omitempty"`
	// End, unless it is empty, takes the place of the exit code.
	End string `json:"end,omitempty"`
}

// The ends of a command that gave no exit code.
const (
	EndLost     = "lost"      // its connection was cut
	EndNever    = "never"     // the run gave up on it
	EndTooLarge = "too-large" // its output did not fit the recording
	// EndNoProgram is that of a program which the runtime could not execute. The exit code is 126 if it was there.
	EndNoProgram = "no-program"
)

// A Log is the spec of a document of that kind: what a container has written.
type Log struct {
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	// Previous is whether it is that of the container's run before the latest.
	Previous bool `json:"previous,omitempty"`
	// Timestamps is whether each line begins with its time, as with kubectl logs --timestamps.
	Timestamps bool `json:"timestamps,omitempty"`
	Text       Text `json:"text"`
}

// A Text is any bytes. It is written as a string if a person could read that, and otherwise as {base64: ...}.
type Text string

type encodedText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	isOdd := func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune("\n\t\r\x1b", r) }
	if !utf8.ValidString(string(t)) || strings.ContainsFunc(string(t), isOdd) {
		return json.Marshal(encodedText{[]byte(t)})
	}
	return json.Marshal(string(t))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if !strings.HasPrefix(string(data), "{") {
		return json.Unmarshal(data, (*string)(t))
	}
	var encoded encodedText
	err := json.Unmarshal(data, &encoded)
	*t = Text(encoded.Base64)
	return err
}

// Any stands for a digest that every input has.
const Any = "any"

// MaxDigested is how much of an input goes into its digest.
const MaxDigested = 1 << 20

// Digest returns what stands for an input, whose secrets must have been masked.
func Digest(salt, input string) string {
	if input == "" {
		return ""
	}
	hash := hmac.New(sha256.New, []byte(salt))
	hash.Write([]byte(input))
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// EnvText returns variables as the one text of which their digest is taken.
func EnvText(env map[string]string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		text += name + "=" + env[name] + "\x00"
	}
	return text
}
