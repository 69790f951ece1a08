// Package standin answers kstar's shell scripts in Go, as the scripts themselves would.
//
// A simulated container recognises each script by its name and does not run its text.
// So a test may redefine cat or sleep, and still gets the results of its commands.
package standin

import (
	"bufio"
	"io/fs"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
)

// arguments are the words of a command line that have not been read yet.
type arguments []string

// next takes the first word, or returns "" if there is none.
func (a *arguments) next() string {
	if len(*a) == 0 {
		return ""
	}
	word := (*a)[0]
	*a = (*a)[1:]
	return word
}

func (a *arguments) nextInt() int {
	number, _ := strconv.Atoi(a.next()) // an empty word stands for 0
	return number
}

// argumentsOf returns the arguments in sh -c SCRIPT NAME ARGUMENT..., if NAME begins with name.
func argumentsOf(argv []string, name string) (_ arguments, ok bool) {
	args := arguments(argv)
	shell, option, _, actualName := args.next(), args.next(), args.next(), args.next()
	return args, shell == "sh" && option == "-c" && strings.HasPrefix(actualName, name)
}

// launchedArgumentsOf is argumentsOf for a script that launch.sh runs, whose first argument is that script.
func launchedArgumentsOf(argv []string, name string) (_ arguments, ok bool) {
	args, ok := argumentsOf(argv, name)
	args.next()
	return args, ok
}

// IsOwn reports whether argv is that of any of kstar's scripts.
func IsOwn(argv []string) bool {
	_, ok := argumentsOf(argv, "kstar-")
	return ok
}

// IsClose reports whether argv is from [scripts.CloseArgv].
func IsClose(argv []string) bool {
	_, ok := argumentsOf(argv, scripts.CloseName)
	return ok
}

// ParseTransfer returns the transfer in a [scripts.Transfer.Argv], or nil for any other argv.
func ParseTransfer(argv []string) *scripts.Transfer {
	args, ok := argumentsOf(argv, scripts.TransferName)
	if !ok {
		return nil
	}
	verb, path, _, size, mode := args.next(), args.next(), args.next(), args.nextInt(), args.next()
	t := &scripts.Transfer{Verb: verb, Path: unescape(path), Size: int64(size)}
	if permissions, err := strconv.ParseUint(mode, 8, 9); err == nil {
		t.Mode = new(fs.FileMode(permissions))
	}
	return t
}

// unescape undoes [scripts.Escape].
func unescape(escaped string) string {
	text, _ := strconv.Unquote(`"` + strings.NewReplacer(`\\`, `\\`, `\0`, `\`, `"`, `\"`).Replace(escaped) + `"`)
	return text
}

// readLines reads and unescapes so many lines.
func readLines(input *bufio.Reader, count int) (lines []string, err error) {
	for range count {
		line, err := input.ReadString('\n')
		if err != nil {
			return nil, err
		}
		lines = append(lines, unescape(strings.TrimSuffix(line, "\n")))
	}
	return lines, nil
}
