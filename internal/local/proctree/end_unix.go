//go:build unix

package proctree

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

// A process is one that has not exited.
type process struct {
	pid, parent int
	started     string // tells it from a later one with its number
}

func (t Tree) end(grace time.Duration) (found bool, _ error) {
	const period, afterKill = 20 * time.Millisecond, time.Second
	all, err := listProcesses()
	if err != nil {
		_ = syscall.Kill(t.PID, syscall.SIGTERM) // it may have exited
		return true, err
	}
	members := t.among(all, func(p process) bool { return p.pid == t.PID })
	if len(members) == 0 {
		return false, nil
	}
	// All are stopped first, so that none can take the end of another for the end of its input.
	signal(members, syscall.SIGSTOP, syscall.SIGTERM, syscall.SIGCONT)
	for began := time.Now(); ; time.Sleep(period) {
		select {
		case <-t.Hurry:
			grace = min(grace, time.Since(began))
		default:
		}
		all, err = listProcesses()
		if err != nil {
			signal(members, syscall.SIGKILL)
			return true, err
		}
		members = t.among(all, func(p process) bool {
			return slices.ContainsFunc(members, func(m process) bool { return m.pid == p.pid && m.started == p.started })
		})
		switch waited := time.Since(began); {
		case len(members) == 0:
			return true, nil
		case waited > grace+afterKill:
			return true, fmt.Errorf("its process %d could not be killed", members[0].pid)
		case waited > grace:
			signal(members, syscall.SIGSTOP, syscall.SIGKILL)
		}
	}
}

// among returns the processes that are known or write to the tree's outputs, and their descendants.
func (t Tree) among(all []process, isKnown func(process) bool) (members []process) {
	children := map[int][]process{}
	for _, p := range all {
		if isKnown(p) || writesTo(p.pid, t.Outputs) {
			members = append(members, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].pid]...)
	}
	return members
}

func signal(processes []process, signals ...syscall.Signal) {
	for _, sig := range signals {
		for _, p := range processes {
			_ = syscall.Kill(p.pid, sig) // the next list shows whether it has worked
		}
	}
}
