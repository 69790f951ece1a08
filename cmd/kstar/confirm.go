package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/tty"
)

// An asker returns the line that a person types in answer.
type asker func(ctx context.Context, question string) (string, error)

// confirmer returns what answers a script's confirm. If no one can be asked, ask is nil.
func confirmer(yes bool, log *log, ask asker) func(context.Context, string) (bool, error) {
	return func(ctx context.Context, prompt string) (bool, error) {
		if yes {
			log.Info("confirmed by --yes: " + prompt)
			return true, nil
		}
		if ask == nil {
			return false, fault.New(fault.Denied, "there is no terminal on which to ask %q", prompt).
				WithHint("if the answer is yes, pass --yes before the script's name")
		}
		for {
			answer, err := ask(ctx, termtext.Indented(prompt)+" [y/n]")
			if errors.Is(err, io.EOF) {
				return false, nil
			}
			meanings := map[string]bool{"y": true, "yes": true, "n": false, "no": false}
			agreed, understood := meanings[strings.ToLower(strings.TrimSpace(answer))]
			if understood || err != nil {
				return agreed, err
			}
		}
	}
}

// askOnStderr returns nil if there is no terminal.
func askOnStderr() asker {
	if !tty.IsTerminal(os.Stdin) || !tty.IsTerminal(os.Stderr) {
		return nil
	}
	return func(ctx context.Context, question string) (string, error) {
		asking, stop := context.WithCancel(ctx)
		defer stop()
		keys, err := tty.Keys(asking)
		if err != nil {
			return "", err
		}
		fmt.Fprint(os.Stderr, question+" ")
		answer, err := bufio.NewReader(keys).ReadString('\n') // a terminal gives one line for each read
		return answer, cmp.Or(ctx.Err(), err)
	}
}
