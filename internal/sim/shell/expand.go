package shell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxValue bounds a variable, and the output of a $(...).
const maxValue = 16 << 20

var errTooLong = notImitated("a value of more than 16 MiB")

// expansion sets every hook whose default would reach the host.
func (p *process) expansion() *expand.Config {
	config := &expand.Config{Env: environment{p}, CmdSubst: p.substitute, NoUnset: p.options["nounset"]}
	if !p.options["noglob"] {
		config.ReadDir2 = p.readFolder
	}
	return config
}

var openingBrace = regexp.MustCompile(`\\.|\{`)

// fields expands words, less the braces that only bash expands.
func (p *process) fields(words []*syntax.Word) (all []string, err error) {
	for _, word := range words {
		if err := p.checkExpansions(word); err != nil {
			return nil, err
		}
		var fields []string
		if p.splitsAtPunctuation() && isOneExpansion(word) {
			var value string
			value, err = p.literal(word)
			fields = split(value, p.variables["IFS"].Str, -1)
		} else {
			fields, err = expand.Fields(p.expansion(), mapLiterals(word, func(text string) []syntax.WordPart {
				return []syntax.WordPart{&syntax.Lit{Value: openingBrace.ReplaceAllStringFunc(text, func(match string) string {
					return `\` + strings.TrimPrefix(match, `\`)
				})}}
			}))
		}
		if err != nil {
			return nil, err
		}
		all = append(all, fields...)
	}
	return all, nil
}

// literal expands a word that is not split. The library would leave its backslashes in.
func (p *process) literal(word *syntax.Word) (string, error) {
	if word == nil {
		return "", nil
	}
	if err := p.checkOperandsIn(word); err != nil {
		return "", err
	}
	return expand.Literal(p.expansion(), mapLiterals(word, func(text string) (parts []syntax.WordPart) {
		for {
			before, after, _ := strings.Cut(text, `\`)
			parts = append(parts, &syntax.Lit{Value: before})
			if after == "" {
				return parts
			}
			parts, text = append(parts, &syntax.SglQuoted{Value: after[:1]}), after[1:]
		}
	}))
}

// mapLiterals returns a copy of a word, with each unquoted text replaced.
func mapLiterals(word *syntax.Word, replace func(string) []syntax.WordPart) *syntax.Word {
	mapped := &syntax.Word{}
	for _, part := range word.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			mapped.Parts = append(mapped.Parts, replace(literal.Value)...)
		} else {
			mapped.Parts = append(mapped.Parts, part)
		}
	}
	return mapped
}

// arguments expands a command's words. Those of a declaration are not split.
func (p *process) arguments(words []*syntax.Word) ([]string, error) {
	if len(words) == 0 || !slices.Contains([]string{"export", "local", "readonly"}, words[0].Lit()) {
		return p.fields(words)
	}
	var argv []string
	for _, word := range words {
		var err error
		expanded := []string{""}
		if first, ok := word.Parts[0].(*syntax.Lit); ok && strings.Contains(first.Value, "=") {
			expanded[0], err = p.literal(word)
		} else {
			expanded, err = p.fields([]*syntax.Word{word})
		}
		if err != nil {
			return nil, err
		}
		argv = append(argv, expanded...)
	}
	return argv, nil
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

func (p *process) hereDocument(r *syntax.Redirect) (text string, err error) {
	if r.Hdoc == nil {
		return "", nil
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) { // it is quoted
		text = r.Hdoc.Lit()
	} else {
		text, err = expand.Document(p.expansion(), r.Hdoc)
	}
	if r.Op == syntax.DashHdoc {
		text = leadingTabs.ReplaceAllString(text, "")
	}
	return text, err
}

func (p *process) substitute(w io.Writer, substitution *syntax.CmdSubst) error {
	readEnd, writeEnd := newPipe()
	defer readEnd.release()
	child, err := p.fork(map[int]*descriptor{1: writeEnd})
	if err != nil {
		return err
	}
	child.start(func() error { return child.runAll(substitution.Stmts) })
	if _, err := io.CopyN(w, stream{p, readEnd}, maxValue+1); err == nil {
		return errTooLong
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	status := p.status
	err = p.await(child)
	p.substituted, p.status = p.status, status
	return err
}

func (p *process) readFolder(name string) ([]fs.DirEntry, error) {
	// The library joins paths with the host's separator.
	folder, err := p.machine.root.walk(p.absolute(strings.ReplaceAll(name, `\`, "/")))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	if !folder.isFolder() {
		return nil, errNotFolder
	}
	var entries []fs.DirEntry
	for _, name := range folder.names() {
		if file := folder.Get(name); file != nil {
			entries = append(entries, entry{name, file})
		}
	}
	return entries, nil
}

type entry struct {
	name string
	file *File
}

func (e entry) Name() string               { return e.name }
func (e entry) IsDir() bool                { return e.file.isFolder() }
func (e entry) Info() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

func (e entry) Type() fs.FileMode {
	mode, _, _ := e.file.stat()
	return mode.Type()
}

// An environment is a process's variables, as expansions see them.
type environment struct{ *process }

func text(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (e environment) Get(name string) expand.Variable {
	if user, ok := strings.CutPrefix(name, "HOME "); ok { // or the library would look in the host's /etc/passwd
		return text(strings.Replace("~"+user, "~root", "/root", 1))
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(e.params) {
		return text(e.params[n-1])
	}
	switch name {
	case "@", "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, e.params...)}
	case "#":
		return text(strconv.Itoa(len(e.params)))
	case "?":
		return text(strconv.Itoa(e.status))
	case "$":
		return text(strconv.Itoa(e.self))
	case "0":
		return text(e.name)
	case "!":
		if e.latest > 0 {
			return text(strconv.Itoa(e.latest))
		}
	}
	return e.variables[name]
}

func (e environment) Each(yield func(string, expand.Variable) bool) { maps.All(e.variables)(yield) }

func (e environment) Set(name string, value expand.Variable) error {
	return e.assign(name, value.String())
}

func (p *process) assign(name, value string) error {
	variable := p.variables[name]
	switch {
	case !syntax.ValidName(name):
		return fmt.Errorf("%s: bad variable name", name)
	case variable.ReadOnly:
		return fmt.Errorf("%s: is read only", name)
	case len(value) > maxValue:
		return errTooLong
	}
	assigned := text(value)
	assigned.Exported = variable.Exported || p.options["allexport"]
	p.variables[name] = assigned
	return nil
}

// assignAll makes assignments. Those for one command are exported, until restore is called.
func (p *process) assignAll(assignments []*syntax.Assign, forCommand bool) (restore func(), err error) {
	saved := map[string]expand.Variable{}
	for _, assignment := range assignments {
		value, err := p.literal(assignment.Value)
		if err != nil {
			return nil, err
		}
		name := assignment.Name.Value
		if _, again := saved[name]; !again {
			saved[name] = p.variables[name]
		}
		if err := p.assign(name, value); err != nil {
			return nil, err
		}
		if forCommand {
			p.mark(name, func(v *expand.Variable) { v.Exported = true })
		}
	}
	return func() { maps.Copy(p.variables, saved) }, nil
}

// export sets a variable of the environment, whose name need not be the shell's kind.
func (p *process) export(name, value string) {
	p.variables[name] = expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: value}
}

func (p *process) mark(name string, change func(*expand.Variable)) {
	variable := p.variables[name]
	change(&variable)
	p.variables[name] = variable
}
