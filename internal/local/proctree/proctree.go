// Package proctree ends a local program together with all that it has started.
//
// A process group of its own would make that one call. But only the terminal's foreground group may read from it,
// so the program could no longer ask for a password.
package proctree

import (
	"io/fs"
	"time"
)

// A Tree is a program and its descendants.
type Tree struct {
	// PID is the program's, which may have exited.
	PID int
	// Outputs are the pipes to which it writes. On Linux they identify a process whose parent has exited.
	Outputs []fs.FileInfo
	// Hurry, which may be nil, is closed to cut the grace short.
	Hurry <-chan struct{}
}

// End sends the processes SIGTERM, and kills those that are left after grace. It returns when they have ended,
// or else with an error that says why some may still run. found is whether there were any.
func (t Tree) End(grace time.Duration) (found bool, _ error) { return t.end(grace) }
