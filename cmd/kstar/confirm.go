package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/kstar-run/kstar/internal/fault"
)

// confirmer returns what answers a script's confirm.
func confirmer(yes bool, log *log) func(context.Context, string) (bool, error) {
	answers := sync.OnceValue(typedLines)
	return func(ctx context.Context, prompt string) (bool, error) {
		if yes {
			log.Info("confirmed by --yes: " + prompt)
			return true, nil
		}
		if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
			return false, fault.New(fault.Denied, "there is no terminal on which to ask %q", prompt).WithHint("if the answer is yes, pass --yes before the script's name")
		}
		for {
			fmt.Fprintf(os.Stderr, "%s [y/n] ", prompt)
			select {
			case <-ctx.Done():
				return false, ctx.Err()
			case answer, open := <-answers():
				if agreed, understood := map[string]bool{"y": true, "yes": true, "n": false, "no": false}[answer]; understood || !open {
					return agreed, nil
				}
			}
		}
	}
}

// typedLines reads for as long as the process lives, since a read of a terminal cannot be interrupted.
func typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- strings.ToLower(strings.TrimSpace(input.Text()))
		}
	}()
	return lines
}
