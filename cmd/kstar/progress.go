package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/kstar-run/kstar/internal/local/tty"
)

// isWatched reports whether a person reads stderr as it is written.
func (s *settings) isWatched() bool {
	return s.logFormat.value != "json" && tty.IsTerminal(os.Stderr)
}

// showProgress returns what draws a transfer's progress, or nil if no one would see it.
func (s *settings) showProgress() func(what string, total int64) io.WriteCloser {
	if !s.isWatched() {
		return nil
	}
	return func(what string, total int64) io.WriteCloser {
		return &progressLine{what: what, total: total, due: time.Now().Add(redrawPeriod)}
	}
}

const redrawPeriod = 300 * time.Millisecond

// A progressLine counts the bytes that it is given. Transfers that run at once take turns on the one line.
type progressLine struct {
	what          string
	done, total   int64
	due           time.Time
	drawn, closed bool
	mu            sync.Mutex // a read of a command's input may end after the command
}

func (p *progressLine) Write(chunk []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += int64(len(chunk))
	if p.closed || time.Now().Before(p.due) {
		return len(chunk), nil
	}
	const mebibyte = 1 << 20
	amount := fmt.Sprintf("%.1f MiB", float64(p.done)/mebibyte)
	if p.total >= p.done {
		amount = fmt.Sprintf("%d%% of %.1f MiB", 100*p.done/max(p.total, 1), float64(p.total)/mebibyte)
	}
	line := amount + ": " + p.what
	if width, _, _ := term.GetSize(int(os.Stderr.Fd())); width > 1 {
		line = fmt.Sprintf("%.*s", width-1, line) // one that wraps cannot be redrawn
	}
	p.draw(line)
	p.due, p.drawn = time.Now().Add(redrawPeriod), true
	return len(chunk), nil
}

func (p *progressLine) draw(line string) { fmt.Fprint(os.Stderr, "\x1b[K"+line+"\r") }

func (p *progressLine) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.drawn {
		p.draw("")
	}
	return nil
}
