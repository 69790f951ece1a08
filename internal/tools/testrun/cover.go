package testrun

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/runtime"
)

// A Coverage knows which statements of the runbooks have run. The zero value is empty. It is safe for concurrent use.
type Coverage struct {
	mu    sync.Mutex
	files map[string]map[int]bool // by line, whether it has run
}

// expect adds the statements of a program, less those of tests. A nil Coverage does nothing.
func (c *Coverage) expect(program *runtime.Program) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files = map[string]map[int]bool{}
	}
	for file, lines := range program.Statements() {
		if c.files[file] == nil && !strings.HasSuffix(file, fileSuffix) {
			c.files[file] = map[int]bool{}
			for _, line := range lines {
				c.files[file][line] = false
			}
		}
	}
}

// onStatement returns a [runtime.Options.OnStatement], which is nil if c is.
func (c *Coverage) onStatement() func(string, int) {
	if c == nil {
		return nil
	}
	return func(file string, line int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if lines := c.files[file]; lines != nil {
			lines[line] = true
		}
	}
}

// Report lists the lines that have never run.
func (c *Coverage) Report() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.files) == 0 {
		return "no test has run or loaded a file of its own, so there is nothing to cover\n"
	}
	var report strings.Builder
	for _, file := range slices.Sorted(maps.Keys(c.files)) {
		lines := c.files[file]
		missed := slices.DeleteFunc(slices.Sorted(maps.Keys(lines)), func(line int) bool { return lines[line] })
		fmt.Fprintf(&report, "%s: %d of %d lines ran\n", file, len(lines)-len(missed), len(lines))
		content, _ := os.ReadFile(file) //nolint:gosec // it has been compiled; if it has gone, the numbers must do
		texts := strings.Split(string(content), "\n")
		for _, line := range missed {
			text := strings.TrimSpace(strings.Join(texts[min(line-1, len(texts)):min(line, len(texts))], ""))
			fmt.Fprintf(&report, "  %s:%d: never ran: %s\n", file, line, termtext.Excerpt(text, 100))
		}
	}
	return report.String()
}
