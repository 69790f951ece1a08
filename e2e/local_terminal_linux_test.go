package e2e

import (
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestALocalProgramWithATimeoutCanAskAtTheTerminal(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const script = `print(local.exec("echo Name? >/dev/tty; head -n1 /dev/tty | tr a-z A-Z", timeout = "1h").stdout)`
	s := testkit.StartOnScreen(t, command(t, c, c.Config, "kstar", "run", "-e", script))
	s.Press("", "Name?")
	s.Press("ada\r", "ADA")
	s.WantStatus(0)
}
