package runtime

// An Effect says how far a [Builtin] reaches beyond the script.
//
// One that reaches anything is refused an argument in which a secret has been formatted, as the text <secret> would be
// taken for it. One that declares that it changes nothing is denied any change that it tries through package core.
type Effect int

const (
	// Computes means that it reaches nothing.
	Computes Effect = iota + 1
	// Reads means that it looks at a cluster or at this machine, and changes neither.
	Reads
	// Changes means that it may change a cluster or this machine. If a guard rail refuses one of its requests, even a
	// read, the audit log has that.
	Changes
	// Publishes is Changes for what people may read, such as a file or a message. As that may be meant to show
	// <secret>, it gets a warning and is not refused.
	Publishes
)
