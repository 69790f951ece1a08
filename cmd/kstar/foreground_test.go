//go:build unix

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// forwardAround returns a port-forward whose command outlives SIGINT as psql does, and then uses the port.
func forwardAround(t *testing.T) *exec.Cmd {
	// If the tests run in a shell's background, a child would ignore SIGINT unless this process has a handler.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt)
	t.Cleanup(func() { signal.Stop(caught) })
	const script = `trap 'canceled=1' INT; echo started; until [ "$canceled" ]; do sleep 0.1; done
kstar run -e 'print("status", http.get("http://localhost:%s/healthz" % env.get("KSTAR_PORT")).status)'; exit 7`
	return exec.CommandContext(bounded.Context(t), "kstar", "port-forward", "--sim", "svc/web", ":80",
		"--", "sh", "-c", script)
}

func TestCtrlCIsLeftToTheCommandOfAForward(t *testing.T) {
	s := testkit.StartOnScreen(t, forwardAround(t))
	s.Press("", "started")
	s.Press("\x03", "status 200")
	s.WantStatus(7)
}

func TestSIGINTWithNoTerminalIsPassedToTheCommandOfAForward(t *testing.T) {
	cmd := forwardAround(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p := startProcess(t, cmd)
	p.wantLine(t, "started")
	testkit.Must(t, p.Process.Signal(os.Interrupt))
	p.wantLine(t, "status 200")
	p.wantEnd(t, 7, "Forwarding from")
}
