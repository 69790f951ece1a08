//go:build e2e

package e2e

import "testing"

// The scenario stands apart from the others, which also run on Kubernetes 1.29. That has such policies off by default.
func TestExecUnderAnAdmissionPolicy(t *testing.T) {
	runScenario(t, onRealClock, "../testdata/scenarios/policy/exec.star", protocols["spdy"])
}
