// Package scripts holds the shell scripts that kstar runs in containers, and reads what they report.
// A script reports in marks: short messages within its output, which begin with a random token.
//
// A user's text reaches a script as arguments or on standard input, never as part of its source.
package scripts

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Each script runs with one of these names as its $0, which identifies it in process lists and audit logs.
const (
	RunName      = "kstar-run"
	TerminalName = "kstar-terminal"
	ShellName    = "kstar-shell"
	SpoolName    = "kstar-spool-" // a hash of the spool's claim follows
	TransferName = "kstar-transfer"
	SessionName  = "kstar-session"
	UnblockName  = "kstar-unblock"
	CloseName    = "kstar-close"
)

// MaxArgs is the longest argv whose names fit the one variable that launch.sh lists them in.
const MaxArgs = 4000

//go:embed launch.sh
var launchScript string

//go:embed variables.sh
var variablesScript string

// ScriptOnStdin stands in the place of a script that comes as the first line of input, as it is too long for
// some proxies' URLs.
const ScriptOnStdin = `IFS= read -r k_it && eval "$(printf %b "$k_it")"`

// asLine returns a script as [ScriptOnStdin] reads it.
func asLine(script string) string { return Escape(compact(script)) + "\n" }

// argvOf returns the command line that runs a script.
func argvOf(name, script string, arguments ...string) []string {
	return slices.Concat([]string{"sh", "-c", compact(script), name}, arguments)
}

// hiddenArgvOf is argvOf through launch.sh, which takes the script and its arguments out of process lists.
func hiddenArgvOf(name, script string, arguments ...string) []string {
	return argvOf(name, launchScript, slices.Concat([]string{compact(script)}, arguments)...)
}

// compact drops comments and indentation, because a script travels in a URL.
func compact(script string) string {
	var lines []string
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// Escape returns text as one line of plain ASCII with no single quote, which printf's %b turns back.
// No shell's read, and no locale, can take it amiss.
func Escape(text string) string {
	var line []byte
	for _, b := range []byte(text) {
		switch {
		case b == '\\':
			line = append(line, `\\`...)
		case b == '\n':
			line = append(line, `\n`...)
		case b < ' ' || b > '~' || b == '\'':
			line = fmt.Appendf(line, `\0%03o`, b)
		default:
			line = append(line, b)
		}
	}
	return string(line)
}

var (
	//go:embed session.sh
	sessionScript string
	//go:embed close.sh
	closeScript string
)

// SessionArgv returns the command of a debug container that only waits, for ttl at most.
// The name tells it from all others in its pod.
func SessionArgv(name string, ttl time.Duration) []string {
	return argvOf(SessionName, sessionScript, name+"=", strconv.Itoa(int(math.Ceil(ttl.Seconds()))))
}

// CloseArgv returns the command that ends that container from inside. Its code is 0 if it did.
func CloseArgv(name string) []string { return argvOf(CloseName, closeScript, name) }
