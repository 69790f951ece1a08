package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func bracket(p *process, args []string) error {
	if len(args) == 0 || args[len(args)-1] != "]" {
		p.complain("[", errors.New("missing ]"))
		return exitStatus(exitMisuse)
	}
	return test(p, args[:len(args)-1])
}

func test(p *process, args []string) error {
	holds, err := p.condition(args)
	if err != nil {
		p.complain("test", err)
		return exitStatus(exitMisuse)
	}
	return exitStatus(statusOf(holds))
}

// condition reads test's arguments by their number, as POSIX does.
func (p *process) condition(args []string) (bool, error) {
	if len(args) == 3 {
		if holds, known, err := compare(args[0], args[1], args[2]); known {
			return holds, err
		}
	}
	for _, junction := range []string{"-o", "-a"} {
		if i := slices.Index(args, junction); i > 0 && i < len(args)-1 && !slices.Contains(args, "(") {
			left, leftErr := p.condition(args[:i])
			right, rightErr := p.condition(args[i+1:])
			return left && right || junction == "-o" && (left || right), cmp.Or(leftErr, rightErr)
		}
	}
	switch {
	case len(args) < 2:
		return len(args) == 1 && args[0] != "", nil
	case args[0] == "!":
		holds, err := p.condition(args[1:])
		return !holds, err
	case len(args) == 2 && strings.HasPrefix(args[0], "-"):
		return p.property(args[0], args[1])
	case len(args) == 2:
		return false, fmt.Errorf("%s: unknown operand", args[1])
	}
	return false, notImitated("the condition " + strings.Join(args, " "))
}

func compare(left, operator, right string) (holds, known bool, err error) {
	switch operator {
	case "=", "==":
		return left == right, true, nil
	case "!=":
		return left != right, true, nil
	}
	orders, known := map[string][]int{
		"-eq": {0}, "-ne": {-1, 1}, "-lt": {-1}, "-le": {-1, 0}, "-gt": {1}, "-ge": {0, 1},
	}[operator]
	var numbers [2]int64
	for i, word := range []string{left, right} {
		if numbers[i], err = strconv.ParseInt(strings.TrimSpace(word), 10, 64); err != nil {
			return false, known, fmt.Errorf("%s: bad number", word)
		}
	}
	return slices.Contains(orders, cmp.Compare(numbers[0], numbers[1])), known, nil
}

func (p *process) property(operator, operand string) (bool, error) {
	file := p.machine.root.Get(p.absolute(operand))
	exists := file != nil && operand != ""
	mode, size, readOnly := cmp.Or(file, &File{}).stat()
	switch operator {
	case "-n", "-z":
		return (operand == "") == (operator == "-z"), nil
	case "-e", "-r":
		return exists, nil
	case "-f":
		return exists && mode.IsRegular(), nil
	case "-d":
		return exists && mode.IsDir(), nil
	case "-s":
		return exists && (size > 0 || mode.IsDir()), nil
	case "-w":
		return exists && !readOnly, nil
	case "-x":
		return exists && mode&0o111 != 0, nil
	case "-L", "-h", "-p", "-S", "-t": // there are no links, named pipes, sockets or terminals
		return false, nil
	}
	return false, notImitated("test " + operator)
}
