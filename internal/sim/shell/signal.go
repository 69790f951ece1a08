package shell

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A signal has its number in Linux. As an error it is the cause of a process's end.
type signal int

const (
	onExit  signal = 0 // to trap, the end of the shell; to kill, a test for the process
	sigKILL signal = 9
	sigPIPE signal = 13
	sigTERM signal = 15
)

var signalNames = [...]string{
	"EXIT", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
	"PIPE", "ALRM", "TERM",
}

func (s signal) Error() string { return "killed by SIG" + signalNames[s] }
func (s signal) status() int   { return 128 + int(s) }

func parseSignal(word string) (signal, error) {
	number, err := strconv.Atoi(word)
	if err != nil {
		number = slices.Index(signalNames[:], strings.TrimPrefix(strings.ToUpper(word), "SIG"))
	}
	if number < 0 || number >= len(signalNames) {
		return 0, notImitated("the signal " + word)
	}
	return signal(number), nil
}

// send signals the processes that match, and reports whether there were any.
func (m *Machine) send(sig signal, matches func(*process) bool) (found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.processes {
		if !matches(p) {
			continue
		}
		found = true
		switch action, trapped := p.traps[sig]; {
		case sig == onExit:
		case trapped && sig != sigKILL && action != "":
			select {
			case p.pending <- sig:
			default: // signals do not queue without end
			}
		case trapped && sig != sigKILL, p.pid == mainPID:
		default:
			p.kill(sig)
		}
	}
	return found
}

// awaitSignal waits for a trapped signal, or else until done is closed.
func (p *process) awaitSignal(done <-chan struct{}) (signal, error) {
	select {
	case sig := <-p.pending:
		return sig, nil
	case <-done:
		return onExit, nil
	case <-p.ctx.Done():
		return onExit, context.Cause(p.ctx)
	}
}

// runPendingTraps is called between commands.
func (p *process) runPendingTraps() error {
	for len(p.pending) > 0 {
		if err := p.runTrap(p.traps[<-p.pending]); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) runTrap(action string) error {
	status := p.status
	p.beforeTrap = &status
	err := p.evaluate(action)
	if p.beforeTrap = nil; err == nil {
		p.status = status
	}
	return err
}

func trap(p *process, args []string) error {
	if len(args) < 2 {
		return notImitated("trap without an action and a signal")
	}
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	for _, word := range args[1:] {
		sig, err := parseSignal(word)
		if err != nil {
			return err
		}
		p.traps[sig] = args[0]
		if args[0] == "-" {
			delete(p.traps, sig)
		}
	}
	return nil
}

func kill(p *process, args []string) (err error) {
	sig := sigTERM
	if len(args) > 2 && args[0] == "-s" {
		args = append([]string{"-" + args[1]}, args[2:]...)
	}
	if len(args) > 1 && strings.HasPrefix(args[0], "-") {
		if sig, err = parseSignal(args[0][1:]); err != nil {
			return err
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return notImitated("kill without a process")
	}
	for _, word := range args {
		pid, err := strconv.Atoi(word)
		if err != nil || pid < 0 {
			return notImitated("kill " + word)
		}
		machine := p.machine
		if pid == mainPID && machine.options.Target != nil {
			machine = machine.options.Target
		}
		if !machine.send(sig, func(other *process) bool { return other.pid == pid || pid == 0 && other.group == p.group }) {
			return fmt.Errorf("can't kill pid %d: No such process", pid)
		}
	}
	return nil
}

func wait(p *process, args []string) error {
	var status exitStatus
	for _, job := range p.jobs {
		named := slices.Contains(args, strconv.Itoa(job.pid))
		if !named && len(args) > 0 {
			continue
		}
		if sig, err := p.awaitSignal(job.done); err != nil {
			return err
		} else if sig != onExit {
			if err := p.runTrap(p.traps[sig]); err != nil {
				return err
			}
			return exitStatus(sig.status())
		}
		if named && args[len(args)-1] == strconv.Itoa(job.pid) {
			status = exitStatus(job.status)
		}
	}
	if len(args) == 0 {
		p.jobs = nil
	} else if !slices.ContainsFunc(p.jobs, func(job *process) bool { return strconv.Itoa(job.pid) == args[len(args)-1] }) {
		return exitStatus(exitNotFound)
	}
	return status
}
