package shell

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScript = 1 << 20
	// maxDepth bounds the nesting of functions, evals and shells.
	maxDepth = 200
)

// shellState is what a subshell inherits, and a new program does not.
type shellState struct {
	name       string // $0
	self       int    // $$
	params     []string
	functions  map[string]*syntax.Stmt
	options    map[string]bool
	depth      int
	tested     int // how many conditions the command is part of, in which set -e is off
	loops      int
	beforeTrap *int // the status, while a trap runs
	// substituted is the code of the present command's last $(...).
	substituted int
	// lastCommand is all that a job or a side of a pipe runs. A program then takes its place, as $! and ps show.
	lastCommand syntax.Command

	jobs   []*process
	latest int                        // $!
	shaded map[string]expand.Variable // by the running function's locals; nil outside any
}

func (s shellState) clone() shellState {
	s.beforeTrap = nil
	s.functions, s.options, s.shaded, s.jobs = maps.Clone(s.functions), maps.Clone(s.options), maps.Clone(s.shaded), nil
	return s
}

// A jump leaves commands early. The status has been set by then.
type jump struct {
	kind   jumpKind
	levels int // of loops
}

type jumpKind int

const (
	exitShell jumpKind = iota
	returnFromFunction
	breakLoop
	continueLoop
)

func (jump) Error() string { return "a jump left the shell" }

// interpret makes the process a new shell that runs a script. It ends with it.
func (p *process) interpret(script, name string, args []string, options map[string]bool) error {
	p.shellState = shellState{
		name: name, self: p.pid, params: args, depth: p.depth,
		functions: map[string]*syntax.Stmt{}, options: options,
	}
	p.settle(errors.Join(p.assign("PWD", p.dir), p.assign("IFS", " \t\n")))
	p.settle(p.evaluate(script))
	return jump{kind: exitShell}
}

// Check returns the error with which the shell would refuse a script, if any.
func Check(script string) error {
	_, err := parse(script)
	return err
}

func parse(script string) (*syntax.File, error) {
	if len(script) > maxScript {
		return nil, notImitated("a script of more than 1 MiB")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if feature, ok := errors.AsType[syntax.LangError](err); ok {
		return nil, notImitated(feature.Feature + ", which POSIX sh lacks")
	} else if err != nil {
		return nil, fmt.Errorf("syntax error: %w", err)
	}
	return file, nil
}

func (p *process) evaluate(script string) error {
	file, err := parse(script)
	if err != nil {
		return err
	}
	return p.nested(func() error { return p.runAll(file.Stmts) })
}

func (p *process) nested(run func() error) error {
	if p.depth == maxDepth {
		return notImitated(fmt.Sprintf("calls that nest more than %d deep", maxDepth))
	}
	p.depth++
	defer func() { p.depth-- }()
	return run()
}

func (p *process) runAll(statements []*syntax.Stmt) error {
	if len(statements) == 0 {
		p.status = 0
	}
	for _, statement := range statements {
		if err := p.run(statement); err != nil {
			return err
		}
	}
	return nil
}

// run runs a statement and sets the status. It returns a jump, a signal or a fatal error.
func (p *process) run(s *syntax.Stmt) (err error) {
	if err := p.spend(statementCost); err != nil {
		return err
	}
	switch {
	case s.Background:
		err = p.runInBackground(s)
	case s.Negated:
		err = p.testing(func() error { return p.runCommand(s) })
		if err == nil {
			p.status = statusOf(p.status != 0)
		}
	default:
		err = p.runCommand(s)
	}
	if err != nil {
		return err
	}
	return p.runPendingTraps()
}

func statusOf(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

func (p *process) testing(run func() error) error {
	p.tested++
	defer func() { p.tested-- }()
	return run()
}

// checked applies set -e to a command that has just ended with err.
func (p *process) checked(err error) error {
	if err == nil && p.status != 0 && p.options["errexit"] && p.tested == 0 {
		return jump{kind: exitShell}
	}
	return err
}

func (p *process) runInBackground(s *syntax.Stmt) error {
	job, err := p.fork(map[int]*descriptor{0: nullDevice()})
	if err != nil {
		return err
	}
	foreground := *s
	foreground.Background, foreground.Redirs, job.lastCommand = false, nil, s.Cmd
	job.start(func() error {
		if err := job.redirect(s.Redirs); err != nil { // for good, so that it lets go of the old outputs
			return err
		}
		return job.run(&foreground)
	})
	p.jobs, p.latest, p.status = append(p.jobs, job), job.pid, 0
	return nil
}

func (p *process) runCommand(s *syntax.Stmt) error {
	if call, simple := s.Cmd.(*syntax.CallExpr); simple {
		return p.checked(p.runSimple(call, s.Redirs))
	}
	return p.redirected(s.Redirs, func() error {
		switch command := s.Cmd.(type) {
		case nil:
			p.status = 0
			return nil
		case *syntax.Block:
			return p.runAll(command.Stmts)
		case *syntax.Subshell:
			child, err := p.fork(nil)
			if err != nil {
				return err
			}
			child.start(func() error { return child.runAll(command.Stmts) })
			return p.checked(p.await(child))
		case *syntax.BinaryCmd:
			return p.runBinary(command)
		case *syntax.IfClause:
			return p.runIf(command)
		case *syntax.WhileClause:
			return p.runWhile(command)
		case *syntax.ForClause:
			return p.runFor(command)
		case *syntax.CaseClause:
			return p.runCase(command)
		case *syntax.FuncDecl:
			if command.Name == nil {
				return errors.New("syntax error: a function needs a name")
			}
			p.functions[command.Name.Value], p.status = command.Body, 0
			return nil
		}
		return notImitated("this kind of command")
	})
}

func (p *process) runBinary(command *syntax.BinaryCmd) error {
	if command.Op == syntax.Pipe {
		return p.checked(p.runPipe(command.X, command.Y))
	}
	if err := p.testing(func() error { return p.run(command.X) }); err != nil ||
		(p.status == 0) != (command.Op == syntax.AndStmt) {
		return err
	}
	return p.run(command.Y)
}

func (p *process) runPipe(from, to *syntax.Stmt) error {
	readEnd, writeEnd := newPipe()
	writer, err := p.fork(map[int]*descriptor{1: writeEnd})
	if err != nil {
		return err
	}
	writer.lastCommand = from.Cmd
	writer.start(func() error { return writer.run(from) })
	reader, err := p.fork(map[int]*descriptor{0: readEnd})
	if err != nil {
		return err
	}
	reader.lastCommand = to.Cmd
	reader.start(func() error { return reader.run(to) })
	if err := errors.Join(p.await(writer), p.await(reader)); err != nil {
		return err
	}
	if p.status == 0 && p.options["pipefail"] {
		p.status = writer.status
	}
	return nil
}

func (p *process) runIf(clause *syntax.IfClause) error {
	for ; clause != nil; clause = clause.Else {
		if len(clause.Cond) == 0 { // else
			return p.runAll(clause.Then)
		}
		if err := p.testing(func() error { return p.runAll(clause.Cond) }); err != nil {
			return err
		}
		if p.status == 0 {
			return p.runAll(clause.Then)
		}
	}
	p.status = 0
	return nil
}

// loop runs body for as long as next says.
func (p *process) loop(body []*syntax.Stmt, next func() (bool, error)) error {
	p.loops++
	defer func() { p.loops-- }()
	for status := 0; ; status = p.status {
		more, err := next()
		if err == nil && !more {
			p.status = status
			return nil
		}
		if err == nil {
			err = p.runAll(body)
		}
		switch j, jumped := errors.AsType[jump](err); {
		case jumped && j.levels > 1:
			return jump{j.kind, j.levels - 1}
		case jumped && j.kind == breakLoop:
			return nil
		case err != nil && j.kind != continueLoop:
			return err
		}
	}
}

func (p *process) runWhile(clause *syntax.WhileClause) error {
	return p.loop(clause.Do, func() (bool, error) {
		err := p.testing(func() error { return p.runAll(clause.Cond) })
		return (p.status == 0) != clause.Until, err
	})
}

func (p *process) runFor(clause *syntax.ForClause) (err error) {
	each, _ := clause.Loop.(*syntax.WordIter) // POSIX has no other
	items := p.params
	if each.InPos.IsValid() {
		if items, err = p.fields(each.Items); err != nil {
			return err
		}
	}
	return p.loop(clause.Do, func() (bool, error) {
		if len(items) == 0 {
			return false, nil
		}
		item := items[0]
		items = items[1:]
		return true, p.assign(each.Name.Value, item)
	})
}

func (p *process) runCase(clause *syntax.CaseClause) error {
	subject, err := p.literal(clause.Word)
	if err != nil {
		return err
	}
	for _, item := range clause.Items {
		for _, word := range item.Patterns {
			glob, err := expand.Pattern(p.expansion(), word)
			if err != nil {
				return err
			}
			expression, err := pattern.Regexp(glob, pattern.EntireString)
			if matched, _ := regexp.MatchString(expression, subject); err == nil && matched || err != nil && glob == subject {
				return p.runAll(item.Stmts)
			}
		}
	}
	p.status = 0
	return nil
}
