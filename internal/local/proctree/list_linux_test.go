package proctree

import (
	"os"
	"slices"
	"testing"
)

// Only Linux has both ways, and the tests do not run on the systems that need ps.
func TestBothListsHaveThisProcess(t *testing.T) {
	for name, list := range map[string]func() ([]process, error){"/proc": listFromProc, "ps": listFromPS} {
		all, err := list()
		isThis := func(p process) bool { return p.pid == os.Getpid() && p.parent == os.Getppid() && p.started != "" }
		if err != nil || !slices.ContainsFunc(all, isThis) {
			t.Errorf("%s: got %v and %v", name, all, err)
		}
	}
}
