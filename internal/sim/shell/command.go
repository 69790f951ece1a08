package shell

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// runSimple runs assignments, a function, a builtin or a program.
func (p *process) runSimple(call *syntax.CallExpr, redirections []*syntax.Redirect) error {
	p.substituted = 0
	argv, err := p.arguments(call.Args)
	if err != nil {
		return err
	}
	if slices.Equal(argv, []string{"exec"}) {
		p.status = 0
		return p.redirect(redirections)
	}
	return p.redirected(redirections, func() error {
		restore, err := p.assignAll(call.Assigns, len(argv) > 0)
		if err != nil || len(argv) == 0 {
			p.status = p.substituted
			return err
		}
		defer restore()
		if p.options["xtrace"] {
			_, _ = fmt.Fprintln(p.stream(2), "+", strings.Join(argv, " ")) // as any shell, it goes on
		}
		if body := p.functions[argv[0]]; body != nil {
			return p.runFunction(body, argv[1:])
		}
		if syntax.Command(call) == p.lastCommand && builtin(argv[0]) == nil {
			return p.exec(argv)
		}
		return p.runProgram(argv)
	})
}

func (p *process) runProgram(argv []string) error {
	if run := builtin(argv[0]); run != nil {
		return p.call(run, argv)
	}
	child, err := p.fork(nil)
	if err != nil {
		return err
	}
	child.start(func() error { return child.exec(argv) })
	return p.await(child)
}

func (p *process) runFunction(body *syntax.Stmt, args []string) error {
	params, shaded, loops := p.params, p.shaded, p.loops
	p.params, p.shaded, p.loops = args, map[string]expand.Variable{}, 0
	err := p.nested(func() error { return p.run(body) })
	if j, jumped := errors.AsType[jump](err); err != nil && (!jumped || j.kind != returnFromFunction) {
		return err
	}
	maps.Copy(p.variables, p.shaded)
	p.params, p.shaded, p.loops = params, shaded, loops
	return nil
}

// redirected runs a command with redirections, which end with it.
func (p *process) redirected(redirections []*syntax.Redirect, run func() error) error {
	if len(redirections) == 0 {
		return run()
	}
	saved := maps.Clone(p.fds)
	for _, d := range saved {
		d.share()
	}
	defer func() {
		for _, d := range p.fds {
			d.release()
		}
		p.fds = saved
	}()
	err := p.redirect(redirections)
	if _, fatal := errors.AsType[expand.UnsetParameterError](err); fatal {
		return err
	} else if err != nil {
		p.complain(p.name, err)
		p.status = 1
		return p.checked(nil)
	}
	return run()
}

func (p *process) redirect(redirections []*syntax.Redirect) error {
	for _, r := range redirections {
		fd := 1
		if r.N != nil {
			fd, _ = strconv.Atoi(r.N.Value) // the parser allows digits alone
		} else if strings.HasPrefix(r.Op.String(), "<") {
			fd = 0
		}
		opened, err := p.openRedirection(r)
		if err != nil {
			return err
		}
		if old := p.fds[fd]; old != nil {
			old.release()
		}
		p.fds[fd] = opened
		if opened == nil {
			delete(p.fds, fd)
		}
	}
	return nil
}

// openRedirection returns nil for one that closes a descriptor.
func (p *process) openRedirection(r *syntax.Redirect) (*descriptor, error) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		text, err := p.hereDocument(r)
		return NewFile(text).reader(), err
	}
	word, err := p.literal(r.Word)
	if err != nil {
		return nil, err
	}
	mode := forWriting
	switch r.Op {
	case syntax.DplIn, syntax.DplOut:
		if fd, err := strconv.Atoi(word); err == nil && p.fds[fd] != nil {
			return p.fds[fd].share(), nil
		} else if word != "-" {
			return nil, fmt.Errorf("%s: %w", word, errBadDescriptor)
		}
		return nil, nil
	case syntax.RdrIn:
		mode = forReading
	case syntax.AppOut:
		mode = forAppending
	case syntax.RdrOut, syntax.RdrClob:
	default:
		return nil, notImitated("the redirection " + r.Op.String())
	}
	opened, err := p.open(word, mode)
	if err != nil {
		return nil, fmt.Errorf("can't open %s: %w", word, err)
	}
	return opened, nil
}
