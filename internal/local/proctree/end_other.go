//go:build !unix

package proctree

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// end gives no grace, as Windows has no SIGTERM.
func (t Tree) end(time.Duration) (found bool, _ error) {
	//nolint:gosec,noctx // it runs because a context has ended
	if err := exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(t.PID)).Run(); err != nil {
		return true, fmt.Errorf("taskkill: %w", err)
	}
	return true, nil
}
