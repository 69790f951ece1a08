//go:build unix

package scripts

import (
	"bytes"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var shells = flag.String("shells", "sh", "the programs to test as sh, such as dash,bash,busybox")

// runUnder runs the wrapper in a world where sh is the given shell.
func runUnder(t *testing.T, shell string, command Command, path string) (stdout, stderr string, report Report) {
	t.Helper()
	program, err := exec.LookPath(shell)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.Symlink(program, filepath.Join(dir, "sh")); err != nil {
		t.Fatal(err)
	}
	var out, errOut bytes.Buffer
	command.Stdout, command.Stderr = &out, &errOut
	run := Wrap(command)
	run.input.onMark(StartMark) // os/exec copies the streams on goroutines of their own, so parse them afterwards

	var rawOut, rawErr bytes.Buffer
	cmd := exec.CommandContext(bounded.Context(t), filepath.Join(dir, "sh"), run.Argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":" + path}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = run.Stdin, &rawOut, &rawErr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Minute // a child that is left would hold the outputs open
	cmd.Run()
	run.Stdout.Write(rawOut.Bytes())
	run.Stderr.Write(rawErr.Bytes())
	if report, err = run.Close(); err != nil {
		t.Fatal(err)
	}
	if report.Complete && cmd.ProcessState.ExitCode() != report.ExitCode {
		t.Errorf("the wrapper reports %d, and exits with %d", report.ExitCode, cmd.ProcessState.ExitCode())
	}
	return out.String(), errOut.String(), report
}

func script(text string) []string { return []string{"sh", "-c", text} }

func TestWrapper(t *testing.T) {
	awkward := "a b\n'\"$(id)`id`\\n\\c\\0101 %s *\n"
	tests := map[string]struct {
		command        Command
		stdout, stderr string
		code           int
	}{
		"streams and code": {Command{Argv: script("printf out; printf err >&2; exit 255")}, "out", "err", 255},
		"arguments":        {Command{Argv: []string{"printf", "%s|", awkward, "", "-x"}}, awkward + "||-x|", "", 0},
		"killed":           {Command{Argv: script("kill -9 $$")}, "", "", 137},
		"group signalled":  {Command{Argv: script("kill 0; sleep 600"), Stdin: strings.NewReader("")}, "", "", 143},
		"late output":      {Command{Argv: script("(sleep 1; echo late) & echo early")}, "early\nlate\n", "", 0},
		"closed outputs": {Command{
			Argv: script("exec >&- 2>&-; exit $(wc -c)"), Stdin: strings.NewReader("abc"),
		}, "", "", 3},
		"unread stdin": {Command{Argv: []string{"false"}, Stdin: strings.NewReader(strings.Repeat("x", 1<<20))}, "", "", 1},
		"heartbeats":   {Command{Argv: script("printf a >&2; sleep 2; cat >&2"), Stdin: strings.NewReader("b")}, "", "ab", 0},
		"no extra descriptors": {
			Command{Argv: script(`for fd in 3 4 5 6; do (true >&$fd) 2>/dev/null && echo $fd; done; true`)}, "", "", 0,
		},
		"env, then stdin": {
			Command{
				Argv: script(`printf %s "$A$EMPTY"; cat`), Env: map[string]string{"A": awkward, "EMPTY": ""},
				Stdin: strings.NewReader("in"),
			},
			awkward + "in", "", 0,
		},
		"workdir": {Command{Argv: []string{"pwd"}, Workdir: "/"}, "/\n", "", 0},
	}
	for shell := range strings.SplitSeq(*shells, ",") {
		for name, test := range tests {
			t.Run(shell+"/"+name, func(t *testing.T) {
				if test.command.Stdin != nil {
					test.command.Stdin.(*strings.Reader).Seek(0, 0)
				}
				stdout, stderr, report := runUnder(t, shell, test.command, os.Getenv("PATH"))
				if !report.Complete || report.ExitCode != test.code || stdout != test.stdout || stderr != test.stderr {
					t.Errorf("got %+v, %q and %q; want code %d, %q and %q",
						report, stdout, stderr, test.code, test.stdout, test.stderr)
				}
			})
		}
		t.Run(shell+"/missing program", func(t *testing.T) {
			_, stderr, report := runUnder(t, shell, Command{Argv: []string{"no such program"}}, os.Getenv("PATH"))
			if report.ExitCode != 127 || !strings.Contains(stderr, "no such program") {
				t.Errorf("got %+v and %q", report, stderr)
			}
		})
		t.Run(shell+"/bad workdir", func(t *testing.T) {
			stdout, _, report := runUnder(t, shell, Command{Argv: []string{"echo", "ran"}, Workdir: "-"}, os.Getenv("PATH"))
			if report.Refusal != BadWorkdir || report.Started || stdout != "" {
				t.Errorf("got %+v and %q", report, stdout)
			}
		})
	}
}

func TestWithoutCatNothingRuns(t *testing.T) {
	if _, _, report := runUnder(t, "sh", Command{Argv: script("true")}, ""); report.Refusal != NoCat || report.Started {
		t.Errorf("got %+v", report)
	}
}

// If the end of its input arrives after the wrapper has exited, the server resets the connection.
func TestTheWrapperReadsToTheEndOfInputThatHoldsOnlyVariables(t *testing.T) {
	command := Command{Argv: []string{"true"}, Env: map[string]string{"A": "1"}}
	file := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(file, []byte(command.envLines(Escape)+"late"), 0o600); err != nil {
		t.Fatal(err)
	}
	input, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	cmd := exec.CommandContext(bounded.Context(t), "sh", Wrap(command).Argv[1:]...)
	cmd.Stdin = input
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	if unread, err := io.ReadAll(input); err != nil || len(unread) > 0 {
		t.Errorf("it has left %q unread (%v)", unread, err)
	}
}
