package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// builtin returns the command of that name that runs in the shell's own process, or nil.
func builtin(name string) program {
	switch name {
	case ":":
		return succeed
	case ".":
		return source
	case "break":
		return leaveLoop(breakLoop)
	case "cd":
		return changeFolder
	case "command":
		return command
	case "continue":
		return leaveLoop(continueLoop)
	case "eval":
		return func(p *process, args []string) error { return p.included(strings.Join(args, " ")) }
	case "exec":
		return replaceShell
	case "exit":
		return leave(exitShell)
	case "export":
		return declare(func(v *expand.Variable) { v.Exported = true })
	case "local":
		return local
	case "read":
		return read
	case "readonly":
		return declare(func(v *expand.Variable) { v.ReadOnly = true })
	case "return":
		return leave(returnFromFunction)
	case "set":
		return set
	case "shift":
		return shift
	case "trap":
		return trap
	case "unset":
		return unset
	case "wait":
		return wait
	case "[", "echo", "false", "kill", "printf", "pwd", "test", "true":
		return basicPrograms()[name]
	}
	return nil
}

// runShell is the program sh.
func runShell(p *process, args []string) error {
	inline := false
	p.options = map[string]bool{}
	args, err := p.setOptions(args, func(letter rune) bool {
		inline = inline || letter == 'c'
		return letter == 'c' || letter == 'l'
	})
	if err != nil {
		return err
	}
	script, name := "", "sh"
	switch {
	case inline && len(args) == 0:
		return errors.New("-c requires an argument")
	case inline:
		script, args = args[0], args[1:]
		if len(args) > 0 {
			name, args = args[0], args[1:]
		}
	case len(args) == 0:
		script, err = p.readScript("/dev/stdin")
	default:
		name, args = args[0], args[1:]
		script, err = p.readScript(name)
	}
	if err != nil {
		return err
	}
	return p.interpret(script, name, args, p.options)
}

func (p *process) readScript(name string) (string, error) {
	var script strings.Builder
	err := p.readEach([]string{name}, func(_ string, r io.Reader) error {
		_, err := io.Copy(&script, io.LimitReader(r, maxScript+1))
		return err
	})
	return script.String(), err
}

func source(p *process, args []string) error {
	if len(args) != 1 {
		return notImitated(". with other than one file")
	}
	script, err := p.readScript(args[0])
	if err != nil {
		p.status = exitMisuse
		return jump{kind: exitShell}
	}
	err = p.included(script)
	if j, jumped := errors.AsType[jump](err); jumped && j.kind == returnFromFunction {
		return exitStatus(p.status)
	}
	return err
}

// included runs a script as the work of a builtin.
func (p *process) included(script string) error { return p.outcome(p.evaluate(script)) }

// outcome is what a builtin returns that has run other commands, which ended with err.
func (p *process) outcome(err error) error {
	if err == nil {
		return exitStatus(p.status)
	}
	if _, jumped := errors.AsType[jump](err); jumped {
		return err
	}
	p.settle(err)
	return jump{kind: exitShell}
}

func replaceShell(p *process, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return p.exec(args)
}

func command(p *process, args []string) error {
	flags, args, err := parseFlags(args, "v")
	switch {
	case err != nil || len(args) == 0:
		return err
	case !flags.has('v'):
		return p.outcome(p.runProgram(args))
	case p.functions[args[0]] != nil || builtin(args[0]) != nil:
		return p.print(args[0] + "\n")
	case which(p, args[:1]) != nil:
		return exitStatus(exitNotFound)
	}
	return nil
}

func numberIn(args []string, fallback int) (int, error) {
	if len(args) == 0 {
		return fallback, nil
	}
	n, err := strconv.Atoi(args[0])
	if err != nil || n < 0 {
		return 0, fmt.Errorf("illegal number: %s", args[0])
	}
	return n, nil
}

func leave(kind jumpKind) program {
	return func(p *process, args []string) error {
		if p.beforeTrap != nil && kind == exitShell {
			p.status = *p.beforeTrap
		}
		status, err := numberIn(args, p.status)
		if err != nil {
			return p.outcome(err)
		}
		p.status = status % 256
		return jump{kind: kind}
	}
}

func leaveLoop(kind jumpKind) program {
	return func(p *process, args []string) error {
		levels, err := numberIn(args, 1)
		if err != nil || p.loops == 0 {
			return err
		}
		p.status = 0
		return jump{kind, min(levels, p.loops)}
	}
}

func shift(p *process, args []string) error {
	n, err := numberIn(args, 1)
	if err != nil {
		return err
	}
	if n > len(p.params) {
		return exitStatus(1)
	}
	p.params = p.params[n:]
	return nil
}

func changeFolder(p *process, args []string) error {
	name := cmp.Or(append(args, p.variables["HOME"].Str)[0], ".")
	if name == "-" {
		return notImitated("cd -")
	}
	if !p.machine.HasFolder(p.absolute(name)) {
		p.complain("cd", fmt.Errorf("can't cd to %s: %w", name, errNoSuchFile))
		return exitStatus(exitMisuse)
	}
	p.dir = p.absolute(name)
	return p.assign("PWD", p.dir)
}

func declare(change func(*expand.Variable)) program {
	return func(p *process, args []string) error {
		if len(args) == 0 || strings.HasPrefix(args[0], "-") {
			return notImitated("the listing of variables")
		}
		for _, arg := range args {
			name, value, assigns := strings.Cut(arg, "=")
			if assigns || !syntax.ValidName(name) {
				if err := p.assign(name, value); err != nil {
					return p.outcome(err)
				}
			}
			p.mark(name, change)
		}
		return nil
	}
}

func local(p *process, args []string) error {
	if p.shaded == nil {
		return p.outcome(errors.New("local: not in a function"))
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if _, again := p.shaded[name]; !again {
			p.shaded[name] = p.variables[name]
		}
	}
	return declare(func(*expand.Variable) {})(p, args)
}

func unset(p *process, args []string) error {
	flags, names, err := parseFlags(args, "fv")
	for _, name := range names {
		switch {
		case flags.has('f'):
			delete(p.functions, name)
		case p.variables[name].ReadOnly:
			return p.outcome(p.assign(name, ""))
		default:
			delete(p.variables, name)
		}
	}
	return err
}

func set(p *process, args []string) error {
	if len(args) == 0 {
		return notImitated("the listing of variables")
	}
	rest, err := p.setOptions(args, func(rune) bool { return false })
	if err == nil && (len(rest) > 0 || slices.Contains(args, "--")) {
		p.params = rest
	}
	return err
}

// setOptions applies the options that args begin with, and returns the rest.
// The caller's own letters are those for which takes returns true.
func (p *process) setOptions(args []string, takes func(letter rune) bool) ([]string, error) {
	letters := map[rune]string{'a': "allexport", 'e': "errexit", 'f': "noglob", 'u': "nounset", 'x': "xtrace"}
	for len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "+-") {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		for _, letter := range word[1:] {
			option := letters[letter]
			if letter == 'o' && len(args) > 0 {
				option, args = args[0], args[1:]
			}
			if slices.Contains([]string{"allexport", "errexit", "noglob", "nounset", "pipefail", "xtrace"}, option) {
				p.options[option] = word[0] == '-'
			} else if !takes(letter) {
				return nil, notImitated(strings.TrimSpace("the shell's option -" + string(letter) + " " + option))
			}
		}
	}
	return args, nil
}

func read(p *process, args []string) error {
	flags, names, err := parseFlags(args, "r")
	if err != nil {
		return err
	}
	var line []byte
	var next [1]byte // the rest is another command's
	for escaped := false; len(line) <= maxValue; escaped = !flags.has('r') && !escaped && next[0] == '\\' {
		_, err = p.stream(0).Read(next[:])
		if err != nil || next[0] == '\n' && !escaped {
			break
		}
		line = append(line, next[0])
		if next[0] == '\n' {
			line = line[:len(line)-2]
		}
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	values := expand.ReadFields(p.expansion(), string(line), len(names), flags.has('r'))
	if p.splitsAtPunctuation() && (flags.has('r') || !slices.Contains(line, '\\')) {
		values = split(string(line), p.variables["IFS"].Str, len(names))
	}
	for i, name := range names {
		if err := p.assign(name, append(values, make([]string, len(names))...)[i]); err != nil {
			return err
		}
	}
	return exitStatus(statusOf(err == nil))
}
