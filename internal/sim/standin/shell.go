package standin

import (
	"bufio"
	"fmt"
	"io"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
)

// IsShell reports whether argv is a [scripts.Shell.Argv].
func IsShell(argv []string) bool {
	_, ok := argumentsOf(argv, scripts.ShellName)
	return ok
}

// ServeShell does as shell.sh does, with answer in the place of run.sh, until the input ends or answer returns false.
func ServeShell(argv []string, stdin io.Reader, stdout, stderr io.Writer, answer func(*Run, io.Reader) bool) {
	args, _ := launchedArgumentsOf(argv, scripts.ShellName)
	input := bufio.NewReader(stdin)
	for run := (&Run{token: args.next()}); ; {
		run.mark(stdout, scripts.IdleMark)
		run.mark(stderr, scripts.IdleMark)
		var count int
		if _, err := fmt.Fscanln(input, &count); err != nil {
			return
		}
		words, _ := readLines(input, count) // after an error there are none
		run = runOf(words)
		if run == nil || !answer(run, input) {
			return
		}
	}
}
