//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func openPrompt(t *testing.T, home string) *testkit.Screen {
	cmd := exec.CommandContext(bounded.Context(t), "kstar", "repl", "--sim")
	cmd.Env = append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME=")
	s := testkit.StartOnScreen(t, cmd)
	s.Press("", ">>> ")
	return s
}

func TestThePromptInATerminal(t *testing.T) {
	t.Parallel()
	const ctrlC, ctrlD, up = "\x03", "\x04", "\x1b[A"
	home := t.TempDir()
	s := openPrompt(t, home)
	s.Press("ps = [pod.status_\t(k8s.get('pod/web-0'))]; 6 * 7\r", "42", ">>> ")
	s.Press("ps[0].object.spec.restartP\t\r", `"Always"`, ">>> ")
	s.Press("pod.status('web-0').object.spec.restartP\t + '!'\r", `"Always!"`, ">>> ")
	s.Press("pod.exec('web-0', 'exit 41', che\tFalse).exit_c\t + 2\r", "43", ">>> ")
	s.Press("'é' + 'older'\r", "éolder", ">>> ")
	s.Press("'é' + 'newer'\r", "énewer", ">>> ")
	s.Press("\x12éx", "not in the history")
	s.Press("\x7f\x12\r", "éolder", ">>> ")
	s.Press("\x12new\x05 + '?'\r", "énewer?", ">>> ")
	s.Press("11 * \x12new\x0711\r", "121", ">>> ")
	s.Press("kept = 5; print('sleep' + 'ing'); sleep('1h')\r", "sleeping")
	s.Press(ctrlC, "stopped by Ctrl-C", ">>> ")
	s.Press("abandoned("+ctrlC, "^C", ">>> ")
	s.Press("confirm('Su' + 're?')\r", "Sure? [y/n] ")
	s.Press("y\r", "True", ">>> ")
	s.Press("\x1b[200~def f():\r\ta = 'x\ty'\r\r\treturn a\rprint(repr(f()))\rfail('bo' + 'om')\rkept = 0\r\x1b[201~\r",
		`"x\ty"`, "boom", ">>> ")
	s.Press("repr([1, ])\x1b[D\x1b[D\x1b[200~2,\r3\x1b[201~\r", "[1, 2, 3]", ">>> ")
	s.Press("kept = 0"+strings.Repeat(" + 1", 1100)+"\r", "the line was not taken", ">>> ")
	s.Press("fail('bo' + 'om')\rkept = 0\r", "boom", ">>> ")
	s.Press("defer(print, 'de' + 'ferred'); kept * 111\r", "555", ">>> ")
	s.Press(ctrlD, "deferred")
	s.WantStatus(0)

	s = openPrompt(t, home)
	s.Press(up+"\r", "undefined: kept", ">>> ")
	s.Press("defer(print, 'de' + 'ferred'); 6 * 7\r", "42", ">>> ")
	s.Signal(syscall.SIGTERM)
	s.Press("", "deferred")
	s.WantStatus(143)
}

func TestATerminalGetsAgesAndProgress(t *testing.T) {
	t.Parallel()
	code := `
load("@std/rollout.star", "restart", "wait")
pod.exec("web-0", "echo a; sleep 0.4; echo b", stdout_file = "` + t.TempDir() + `/out")
wait(restart("deploy/web"))
exit(0, [{"long": duration("1000h"), "short": duration("1.5s")}])`
	s := testkit.StartOnScreen(t, exec.CommandContext(bounded.Context(t), "kstar", "run", "--sim", "-e", code))
	s.Press("", "MiB: the output for", "deployment/web: 1 of 3 pods are up to date", "41d    1.5s")
	s.WantStatus(0)
}
