package shell

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// basicPrograms returns what an image with a shell has in /bin.
func basicPrograms() map[string]program {
	return map[string]program{
		"[": bracket, "cat": cat, "chmod": chmod, "cp": copyFile, "cut": cut, "date": date, "echo": echo, "env": env,
		"false": fail, "grep": grep, "head": head, "hostname": hostname, "id": id, "kill": kill,
		"ls": list, "mkdir": makeFolder,
		"mv": move, "printf": printf, "ps": ps, "pwd": pwd, "rm": remove, "seq": seq, "sh": runShell, "sleep": sleep,
		"sort": sortLines, "tail": tail, "tee": tee, "test": test, "touch": touch, "true": succeed, "uname": uname,
		"wc": count, "which": which, "yes": yes,
	}
}

// flags are a program's options by letter, with their values.
type flags map[byte]string

func (f flags) has(letter byte) bool {
	_, given := f[letter]
	return given
}

// parseFlags is getopt. It returns the operands, or for any other option an error that says so.
func parseFlags(args []string, letters string) (flags, []string, error) {
	parsed := flags{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		for i := 1; i < len(word); i++ {
			letter := word[i]
			switch takesValue := strings.Contains(letters, word[i:i+1]+":"); {
			case letter == ':' || strings.IndexByte(letters, letter) < 0 || takesValue && parsed.has(letter):
				return nil, nil, notImitated("the option " + word)
			case !takesValue:
				parsed[letter] = ""
			case i+1 < len(word):
				parsed[letter], i = word[i+1:], len(word)
			case len(args) == 0:
				return nil, nil, fmt.Errorf("option requires an argument -- '%c'", letter)
			default:
				parsed[letter], args = args[0], args[1:]
			}
		}
	}
	return parsed, args, nil
}

// each calls do for every operand. It reports a failure, goes on, and in the end returns code 1.
func (p *process) each(operands []string, do func(string) error) error {
	var status error
	for _, operand := range operands {
		if err := do(operand); errors.As(err, new(notImitated)) {
			return err
		} else if err != nil {
			p.complain(p.name, fmt.Errorf("%s: %w", operand, err))
			status = exitStatus(1)
		}
	}
	return status
}

// readEach is each for the files that operands name, where none, or -, is standard input.
func (p *process) readEach(operands []string, use func(name string, r io.Reader) error) error {
	if len(operands) == 0 {
		operands = []string{"-"}
	}
	return p.each(operands, func(name string) error {
		if name == "-" {
			return use(name, p.stream(0))
		}
		opened, err := p.open(name, forReading)
		if err != nil {
			return err
		}
		defer opened.release()
		return use(name, stream{p, opened})
	})
}

func succeed(*process, []string) error { return nil }
func fail(*process, []string) error    { return exitStatus(1) }

// answer prints the line for a program's one argument, or for none that of "".
func (p *process) answer(args []string, lines map[string]string) error {
	line, known := lines[strings.Join(args, " ")]
	if !known {
		return notImitated("the arguments " + strings.Join(args, " "))
	}
	return p.print(line + "\n")
}

func hostname(p *process, args []string) error {
	return p.answer(args, map[string]string{"": p.machine.options.Hostname})
}

func uname(p *process, args []string) error {
	return p.answer(args, map[string]string{"": "Linux", "-s": "Linux", "-n": p.machine.options.Hostname})
}

func pwd(p *process, args []string) error {
	return p.answer(args, map[string]string{"": p.dir, "-L": p.dir, "-P": p.dir})
}

func id(p *process, args []string) error {
	uid := strconv.FormatInt(p.machine.options.UID, 10)
	return p.answer(args, map[string]string{"": "uid=" + p.machine.user() + " gid=0(root)", "-u": uid})
}

func (m *Machine) user() string {
	if m.options.UID == 0 {
		return "0(root)"
	}
	return strconv.FormatInt(m.options.UID, 10)
}

func date(p *process, args []string) error {
	_, args, err := parseFlags(args, "u")
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	if len(args) != 1 || !strings.HasPrefix(args[0], "+") {
		return p.answer(args, map[string]string{"": now.Format(time.UnixDate)})
	}
	pairs := []string{"%%", "\x00", "%s", strconv.FormatInt(now.Unix(), 10)}
	for code, layout := range map[string]string{
		"%Y": "2006", "%m": "01", "%d": "02", "%H": "15", "%M": "04", "%S": "05", "%F": time.DateOnly, "%T": time.TimeOnly,
	} {
		pairs = append(pairs, code, now.Format(layout))
	}
	formatted := strings.NewReplacer(pairs...).Replace(args[0][1:])
	if strings.Contains(formatted, "%") {
		return notImitated("the format " + args[0])
	}
	return p.print(strings.ReplaceAll(formatted, "\x00", "%") + "\n")
}

func sleep(p *process, args []string) error {
	if len(args) != 1 {
		return notImitated("sleep with other than one argument")
	}
	number := strings.TrimRight(args[0], "smhd")
	unit := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[args[0][len(number):]]
	amount, err := strconv.ParseFloat(number, 64)
	if err != nil || unit == 0 || amount < 0 || math.IsNaN(amount) {
		return fmt.Errorf("invalid number '%s'", args[0])
	}
	return p.sleep(time.Duration(min(amount*unit, forever.Seconds()) * float64(time.Second)))
}

const forever = 100 * 365 * 24 * time.Hour

func env(p *process, args []string) error {
	_, args, err := parseFlags(args, "")
	if err != nil {
		return err
	}
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		p.export(name, value)
	}
	if len(args) > 0 {
		return p.nested(func() error { return p.exec(args) })
	}
	return p.each(slices.Sorted(maps.Keys(p.variables)), func(name string) error {
		return p.print(name + "=" + p.variables[name].Str + "\n")
	})
}

func which(p *process, args []string) error {
	var status error
	for _, name := range args {
		at, notInPath := p.locate(name)
		if _, err := p.find(name); err != nil {
			p.noteAbsent(name)
			status = exitStatus(1)
			continue
		}
		if notInPath != nil { // it is a defined one
			at = path.Join("/usr/local/bin", name)
		}
		if err := p.print(at + "\n"); err != nil {
			return err
		}
	}
	return status
}

// ps shows a debug container its target's first process, in place of its own.
func ps(p *process, args []string) error {
	if len(args) > 1 || len(args) == 1 && !slices.Contains([]string{"aux", "-e", "-ef", "-A"}, args[0]) {
		return notImitated("the arguments " + strings.Join(args, " "))
	}
	lines := p.machine.processLines()
	if target := p.machine.options.Target; target != nil {
		lines[mainPID] = target.processLines()[mainPID]
	}
	table := []string{"PID   USER     COMMAND\n"}
	for _, pid := range slices.Sorted(maps.Keys(lines)) {
		table = append(table, lines[pid])
	}
	return p.print(strings.Join(table, ""))
}

func (m *Machine) processLines() map[int]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	user := strings.TrimSuffix(strings.TrimPrefix(m.user(), "0("), ")")
	lines := map[int]string{}
	for pid, p := range m.processes {
		lines[pid] = fmt.Sprintf("%5d %-8s %s\n", pid, user, strings.Join(strings.Fields(strings.Join(p.argv, " ")), " "))
	}
	return lines
}
