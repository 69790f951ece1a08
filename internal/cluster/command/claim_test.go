package command

import "testing"

// Only containerd's wording can be had from the lab. The others are CRI-O's, with runc and crun.
func TestWhatRuntimesSayOfAProgramThatCannotRun(t *testing.T) {
	const containerd = `error executing command in container: failed to exec in container: failed to start exec "1": ` +
		`OCI runtime exec failed: exec failed: unable to start container process: `
	for _, test := range []struct {
		claim  claim
		stderr string
		want   int
	}{
		{claim{code: -1, message: containerd + `exec: "tool": executable file not found in $PATH: unknown`}, "", 127},
		{claim{code: -1, message: containerd + `exec: "tool": permission denied: unknown`}, "", 126},
		{claim{code: -1, message: containerd + `error executing setns process`}, "", 0},
		{claim{code: -1, message: "rpc error: transport is closing"}, "", 0},
		{
			claim{code: 255}, `exec failed: unable to start container process: exec: "tool": executable file not found in $PATH` + "\n", 127,
		},
		{claim{code: 1}, "executable file `tool` not found in $PATH: No such file or directory\n", 127},
		// These ran, and failed to start something themselves.
		{claim{code: 1}, `exec: "other": executable file not found in $PATH`, 0},
		{claim{code: 3, message: containerd + `exec: "tool": is in its argv`}, "", 0},
	} {
		if got := test.claim.notExecutable("tool", test.stderr); got != test.want {
			t.Errorf("got %d for %v and %q, want %d", got, test.claim, test.stderr, test.want)
		}
	}
}
