package scripts

import (
	"crypto/rand"
	_ "embed"
	"io"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

//go:embed terminal.sh
var terminalScript string

const variablesMark = "variables"

// WrapOnTerminal is [Wrap] for a command whose two outputs are one terminal, which its Stdout gets.
func WrapOnTerminal(command Command) *Run {
	token := rand.Text()
	run := newRun(command, token)
	arguments := append([]string{token, strconv.Itoa(len(command.Env)), command.workdir()}, command.Argv...)
	run.Argv = hiddenArgvOf(TerminalName, variablesScript+terminalScript, arguments...)
	run.stderr = run.stdout

	variables := pipe.From(strings.NewReader(command.envLines(Escape)))
	keyboard := pipe.From(command.Stdin)
	run.input = terminalInput{variables: variables, keyboard: keyboard, hasKeyboard: command.Stdin != nil}
	if command.Stdin != nil || len(command.Env) > 0 {
		run.Stdin = io.MultiReader(variables, keyboard)
	}
	return run
}

// A terminalInput holds keystrokes back until the terminal has its own modes again.
type terminalInput struct {
	variables, keyboard *pipe.Reader
	hasKeyboard         bool
}

func (in terminalInput) onMark(word string) {
	if word == variablesMark || word == StartMark {
		in.variables.Start()
	}
	if word == StartMark && in.hasKeyboard { // without one the input stays open, as its end would hang the terminal up
		in.keyboard.Start()
	}
}

func (in terminalInput) End() {
	in.variables.End()
	in.keyboard.End()
}
