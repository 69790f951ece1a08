package shell

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

var errNoOperand = errors.New("missing operand")

// operands is parseFlags for a program that needs at least one.
func operands(args []string, letters string) (flags, []string, error) {
	parsed, rest, err := parseFlags(args, letters)
	if !slices.Contains(args, "--") && slices.ContainsFunc(rest, func(word string) bool {
		return len(word) > 1 && word[0] == '-'
	}) {
		return nil, nil, notImitated("an option after an operand")
	}
	if err == nil && len(rest) == 0 && !parsed.has('f') {
		err = errNoOperand
	}
	return parsed, rest, err
}

func list(p *process, args []string) error {
	flags, names, err := parseFlags(args, "1A")
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = []string{"."}
	}
	gap := ""
	return p.each(names, func(name string) error {
		file, err := p.machine.root.walk(p.absolute(name))
		if err != nil {
			return err
		}
		var listing strings.Builder
		if !file.isFolder() {
			listing.WriteString(name + "\n")
		} else if len(names) > 1 {
			listing.WriteString(gap + name + ":\n")
		}
		for _, entry := range file.names() {
			if flags.has('A') || !strings.HasPrefix(entry, ".") {
				listing.WriteString(entry + "\n")
			}
		}
		gap = "\n"
		return p.print(listing.String())
	})
}

func makeFolder(p *process, args []string) error {
	flags, names, err := operands(args, "p")
	if err != nil {
		return err
	}
	return p.each(names, func(name string) error {
		if name == "" {
			return errNoSuchFile
		}
		if flags.has('p') {
			return p.machine.root.makeFolders(p.absolute(name))
		}
		_, err := p.machine.root.link(p.absolute(name), NewFolder(), false)
		return err
	})
}

func remove(p *process, args []string) error {
	flags, names, err := operands(args, "frR")
	if err != nil {
		return err
	}
	return p.each(names, func(name string) error {
		file, err := p.machine.root.walk(p.absolute(name))
		switch {
		case err != nil && flags.has('f'):
			return nil
		case err != nil:
			return err
		case file.isFolder() && !flags.has('r') && !flags.has('R'):
			return errIsFolder
		}
		_, err = p.machine.root.link(p.absolute(name), nil, true)
		return err
	})
}

func touch(p *process, args []string) error {
	_, names, err := operands(args, "")
	if err != nil {
		return err
	}
	return p.each(names, func(name string) error {
		opened, err := p.open(name, forAppending)
		if err == nil {
			opened.release()
		} else if errors.Is(err, errIsFolder) {
			return nil
		}
		return err
	})
}

func chmod(p *process, args []string) error {
	if len(args) < 2 {
		return errNoOperand
	}
	keep, add := fs.ModeType, uint64(0o111)
	if strings.TrimLeft(args[0], "au") == "+x" {
		keep |= fs.ModePerm
	} else if octal, err := strconv.ParseUint(args[0], 8, 9); err == nil {
		add = octal
	} else {
		return notImitated("the mode " + args[0])
	}
	return p.each(args[1:], func(name string) error {
		file, err := p.machine.root.walk(p.absolute(name))
		if err != nil {
			return err
		}
		return file.edit(func() error {
			file.mode = file.mode&keep | fs.FileMode(add&0o7777)
			return nil
		})
	})
}

// transfer calls do for each source of cp or mv, with the path that it is to have.
func (p *process) transfer(args []string, do func(source *File, from, to string) error) error {
	_, names, err := operands(args, "f")
	if err != nil {
		return err
	}
	if len(names) < 2 {
		return errNoOperand
	}
	target := p.absolute(names[len(names)-1])
	intoFolder := p.machine.HasFolder(target)
	if !intoFolder && (len(names) > 2 || strings.HasSuffix(names[1], "/") && !p.machine.HasFolder(p.absolute(names[0]))) {
		return errNotFolder
	}
	return p.each(names[:len(names)-1], func(name string) error {
		from, to := p.absolute(name), target
		if intoFolder {
			to = path.Join(target, path.Base(from))
		}
		source, err := p.machine.root.walk(from)
		if err != nil {
			return err
		}
		if strings.HasPrefix(to+"/", strings.TrimSuffix(from, "/")+"/") {
			return errors.New("the source and its destination overlap")
		}
		return do(source, from, to)
	})
}

func copyFile(p *process, args []string) error {
	return p.transfer(args, func(source *File, from, to string) error {
		in, err := p.open(from, forReading)
		if err != nil {
			return err
		}
		defer in.release()
		if mode, _, _ := source.stat(); mode.IsRegular() {
			_, _ = p.machine.root.link(to, &File{mode: mode, program: source.program}, false) // open tells what is wrong
		}
		out, err := p.open(to, forWriting)
		if err != nil {
			return err
		}
		defer out.release()
		_, err = io.Copy(stream{p, out}, stream{p, in})
		return err
	})
}

func move(p *process, args []string) error {
	return p.transfer(args, func(source *File, from, to string) error {
		if _, _, readOnly := source.stat(); readOnly {
			return errReadOnly
		}
		_, err := p.machine.root.link(to, source, !p.machine.HasFolder(to))
		if err == nil {
			_, err = p.machine.root.link(from, nil, true)
		}
		return err
	})
}
