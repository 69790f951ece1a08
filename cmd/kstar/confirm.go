package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/termtext"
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

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// askOnStderr returns nil if there is no terminal.
func askOnStderr() asker {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return nil
	}
	answers := sync.OnceValue(typedLines)
	return func(ctx context.Context, question string) (string, error) {
		fmt.Fprint(os.Stderr, question+" ")
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case answer, open := <-answers():
			if !open {
				return "", io.EOF
			}
			return answer, nil
		}
	}
}

// typedLines reads for as long as the process lives, since a read of a terminal cannot be interrupted.
func typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	return lines
}
