package shell

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

func echo(p *process, args []string) error {
	end, escapes := "\n", false
	isOption := func(arg string) bool { return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "neE") == "" }
	for ; len(args) > 0 && isOption(args[0]); args = args[1:] {
		if strings.Contains(args[0], "n") {
			end = ""
		}
		escapes = escapes || strings.Contains(args[0], "e")
	}
	line := strings.Join(args, " ")
	if escapes {
		line, _, _ = expand.Format(&expand.Config{}, line, nil) // without arguments it cannot fail
	}
	return p.print(line + end)
}

func printf(p *process, args []string) error {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return errNoOperand
	}
	for rest := args[1:]; ; {
		formatted, used, err := expand.Format(&expand.Config{}, args[0], rest)
		if err != nil {
			return notImitated("the format " + args[0])
		}
		rest = rest[used:]
		if used == 0 || len(rest) == 0 {
			return p.print(formatted)
		}
		if err := p.print(formatted); err != nil {
			return err
		}
	}
}

func yes(p *process, args []string) error {
	line := cmp.Or(strings.Join(args, " "), "y") + "\n"
	for lines := strings.Repeat(line, 1+pipeCapacity/2/len(line)); ; {
		if err := p.print(lines); err != nil {
			return err
		}
	}
}

func seq(p *process, args []string) error {
	numbers := make([]int, len(args))
	for i, arg := range args {
		var err error
		numbers[i], err = strconv.Atoi(arg)
		if err != nil || len(args) > 3 {
			return notImitated("seq with other than up to three integers")
		}
	}
	if len(args) == 0 {
		return errNoOperand
	}
	first, step, last := 1, 1, numbers[len(args)-1]
	if len(args) > 1 {
		first = numbers[0]
	}
	if len(args) > 2 {
		step = numbers[1]
	}
	out := bufio.NewWriter(p.stream(1))
	for n := first; step >= 0 && n <= last || step < 0 && n >= last; n += step {
		if _, err := fmt.Fprintln(out, n); err != nil {
			return err
		}
	}
	return out.Flush()
}

func cat(p *process, args []string) error {
	_, names, err := parseFlags(args, "")
	if err != nil {
		return err
	}
	return p.readEach(names, func(_ string, r io.Reader) error {
		_, err := io.Copy(p.stream(1), r)
		return err
	})
}

func tee(p *process, args []string) error {
	flags, names, err := parseFlags(args, "a")
	if err != nil {
		return err
	}
	mode, outputs := forWriting, []io.Writer{p.stream(1)}
	if flags.has('a') {
		mode = forAppending
	}
	var opened []*descriptor
	status := p.each(names, func(name string) error {
		d, err := p.open(name, mode)
		if err == nil {
			opened, outputs = append(opened, d), append(outputs, stream{p, d})
		}
		return err
	})
	_, err = io.Copy(io.MultiWriter(outputs...), p.stream(0))
	for _, d := range opened {
		d.release()
	}
	return cmp.Or(err, status)
}

var errEnough = errors.New("enough lines have been read")

// eachLine calls use with every line and its end, until it fails or returns errEnough.
func eachLine(r io.Reader, use func(line string) error) error {
	limited := &io.LimitedReader{R: r}
	for lines := bufio.NewReaderSize(limited, pipeCapacity); ; {
		limited.N = maxValue
		line, readErr := lines.ReadString('\n')
		if limited.N == 0 {
			return errTooLong
		}
		var err error
		if line != "" {
			err = use(line)
		}
		err = cmp.Or(err, readErr)
		if errors.Is(err, errEnough) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// allLines returns the lines of the files, for a program that needs them at once.
func (p *process) allLines(names []string) (lines []string, err error) {
	size := 0
	err = p.readEach(names, func(_ string, r io.Reader) error {
		return eachLine(r, func(line string) error {
			lines, size = append(lines, line), size+len(line)
			if size > maxValue {
				return errTooLong
			}
			return nil
		})
	})
	return lines, err
}

var bareCount = regexp.MustCompile(`^-\d+$`)

// countFlags parses the arguments of head or tail.
func countFlags(args []string, letters string) (parsed flags, n int, names []string, err error) {
	if len(args) > 0 && bareCount.MatchString(args[0]) {
		args = append([]string{"-n", args[0][1:]}, args[1:]...)
	}
	if parsed, names, err = parseFlags(args, letters); err != nil {
		return nil, 0, nil, err
	}
	amount := cmp.Or(parsed['c'], parsed['n'], "10")
	n, err = strconv.Atoi(amount)
	if err != nil || n < 0 || len(names) > 1 {
		return nil, 0, nil, notImitated("the arguments " + strings.Join(args, " "))
	}
	return parsed, n, names, nil
}

func head(p *process, args []string) error {
	flags, n, names, err := countFlags(args, "c:n:")
	if err != nil || n == 0 {
		return err
	}
	return p.readEach(names, func(_ string, r io.Reader) error {
		if flags.has('c') {
			_, err := io.Copy(p.stream(1), io.LimitReader(r, int64(n)))
			return err
		}
		return eachLine(r, func(line string) error {
			err := p.print(line)
			if n--; err == nil && n == 0 {
				return errEnough
			}
			return err
		})
	})
}

func tail(p *process, args []string) error {
	if slices.Equal(args, []string{"-f", "/dev/null"}) { // the usual way to keep a container up
		return p.sleep(forever)
	}
	flags, n, names, err := countFlags(args, "n:")
	if err != nil {
		return err
	}
	lines, err := p.allLines(names)
	from := len(lines) - n
	if strings.HasPrefix(flags['n'], "+") {
		from = n - 1
	}
	return cmp.Or(err, p.print(strings.Join(lines[min(max(from, 0), len(lines)):], "")))
}

func sortLines(p *process, args []string) error {
	flags, names, err := parseFlags(args, "nru")
	if err != nil {
		return err
	}
	lines, err := p.allLines(names)
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(line, "\n")
	}
	order := strings.Compare
	if slices.Sort(lines); flags.has('n') {
		order = func(a, b string) int { return cmp.Compare(leadingNumber(a), leadingNumber(b)) }
		slices.SortStableFunc(lines, order)
	}
	if flags.has('u') {
		lines = slices.CompactFunc(lines, func(a, b string) bool { return order(a, b) == 0 })
	}
	if flags.has('r') {
		slices.Reverse(lines)
	}
	return cmp.Or(err, p.print(strings.Join(append(lines, ""), "\n")))
}

var decimal = regexp.MustCompile(`^-?\d*\.?\d*`)

func leadingNumber(line string) float64 {
	number, _ := strconv.ParseFloat(decimal.FindString(strings.TrimSpace(line)), 64) // or it counts as 0
	return number
}

func cut(p *process, args []string) error {
	flags, names, err := parseFlags(args, "d:f:")
	if err != nil {
		return err
	}
	field, err := strconv.Atoi(flags['f'])
	if err != nil || field < 1 {
		return notImitated("cut of other than one field")
	}
	return p.readEach(names, func(_ string, r io.Reader) error {
		return eachLine(r, func(line string) error {
			switch fields := strings.Split(strings.TrimSuffix(line, "\n"), cmp.Or(flags['d'], "\t")); {
			case len(fields) == 1:
				return p.print(fields[0] + "\n")
			case field > len(fields):
				return p.print("\n")
			default:
				return p.print(fields[field-1] + "\n")
			}
		})
	})
}

// count is wc.
func count(p *process, args []string) error {
	flags, names, err := parseFlags(args, "clw")
	if err != nil || len(flags) != 1 || len(names) > 1 {
		return notImitated("wc of more than one file, or with other than one of -c, -l and -w")
	}
	return p.readEach(names, func(_ string, r io.Reader) (err error) {
		var total int64
		if flags.has('c') {
			total, err = io.Copy(io.Discard, r)
		} else {
			err = eachLine(r, func(line string) error {
				if flags.has('w') {
					total += int64(len(strings.Fields(line)))
				} else if strings.HasSuffix(line, "\n") {
					total++
				}
				return nil
			})
		}
		return cmp.Or(err, p.print(strings.Join(append([]string{strconv.FormatInt(total, 10)}, names...), " ")+"\n"))
	})
}

// basicOperator matches what means the opposite in a basic regular expression and an extended one.
var basicOperator = regexp.MustCompile(`\[\^?\]?[^]]*\]|\\.|[(){}|+?]`)

// foreignEscape matches what grep and Go both take, and read differently.
var foreignEscape = regexp.MustCompile(`(^|[^\\])(\\\\)*\\[<>dDtnAz]`)

func grepPattern(flags flags, expression string) (*regexp.Regexp, error) {
	translated := expression
	switch {
	case flags.has('F'):
		translated = regexp.QuoteMeta(expression)
	case !flags.has('E'):
		translated = basicOperator.ReplaceAllStringFunc(expression, func(token string) string {
			if len(token) == 1 {
				return `\` + token
			}
			if token[0] == '\\' && strings.ContainsAny(token[1:], "(){}|+?") {
				return token[1:]
			}
			return token
		})
	}
	if flags.has('w') {
		translated = `(?:^|\W)(?:` + translated + `)(?:\W|$)`
	}
	if flags.has('x') {
		translated = "^(?:" + translated + ")$"
	}
	if flags.has('i') {
		translated = "(?i)" + translated
	}
	compiled, err := regexp.Compile(translated)
	if err != nil || strings.Contains(expression, "\n") || foreignEscape.MatchString(translated) {
		return nil, notImitated("the pattern " + expression)
	}
	return compiled, nil
}

func grep(p *process, args []string) error {
	flags, names, err := operands(args, "EFciqvwx")
	if err != nil {
		return err
	}
	if len(names) > 2 {
		return notImitated("grep in more than one file")
	}
	pattern, err := grepPattern(flags, names[0])
	if err != nil {
		return err
	}
	matches := 0
	if p.readEach(names[1:], func(_ string, r io.Reader) error {
		return eachLine(r, func(line string) error {
			line = strings.TrimSuffix(line, "\n")
			if pattern.MatchString(line) == flags.has('v') {
				return nil
			}
			switch matches++; {
			case flags.has('q'):
				return errEnough
			case flags.has('c'):
				return nil
			}
			return p.print(line + "\n")
		})
	}) != nil {
		return exitStatus(exitMisuse)
	}
	if flags.has('c') && !flags.has('q') {
		err = p.print(strconv.Itoa(matches) + "\n")
	}
	return cmp.Or(err, error(exitStatus(statusOf(matches > 0))))
}
