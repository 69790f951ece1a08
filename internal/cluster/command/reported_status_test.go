package command

import "testing"

// The words of runc are as it gave them on the lab. Those of crun and gVisor are from their sources.
func TestWhatRuntimesSayOfAProgramThatCannotRun(t *testing.T) {
	const (
		ociFailure = `error executing command in container: failed to exec in container: failed to start exec "1": ` +
			`OCI runtime exec failed: `
		containerd = ociFailure + `exec failed: unable to start container process: `
		runcLog    = `time="2026-01-01T00:00:00Z" level=error msg="exec failed: unable to start container process: exec: \"tool\": `
		gVisor     = `executing processes for container: executing command "tool" in sandbox: `
	)
	for _, test := range []struct {
		reported reportedStatus
		stderr   string
		want     int
	}{
		{reportedStatus{code: -1, message: containerd + `exec: "tool": executable file not found in $PATH: unknown`}, "", 127},
		{reportedStatus{code: -1, message: containerd + `exec: "tool": permission denied: unknown`}, "", 126},
		{reportedStatus{code: -1, message: containerd + `error executing setns process`}, "", 0},
		{reportedStatus{code: -1, message: "rpc error: transport is closing"}, "", 0},
		{
			reportedStatus{code: 255}, `exec failed: unable to start container process: exec: "tool": executable file not found in $PATH` + "\n", 127,
		},
		{reportedStatus{code: 1}, "executable file `tool` not found in $PATH: No such file or directory\n", 127},
		{reportedStatus{code: 255}, runcLog + `executable file not found in $PATH"` + "\n", 127},
		{reportedStatus{code: 255}, runcLog + `permission denied"` + "\n", 126},
		{reportedStatus{code: 1}, runcLog + `not found"` + "\n" + `exec failed: exec: "tool": not found` + "\n", 127},
		{reportedStatus{code: -1, message: containerd + `starting container process caused "exec: \"tool\": not found"`}, "", 127},
		{reportedStatus{code: 255}, "executable file `tool` not found in $PATH: No such file or directory\n", 127},
		{reportedStatus{code: 255}, "the path `tool` exists but it is not executable: Operation not permitted\n", 126},
		{reportedStatus{code: -1, message: ociFailure + "executable file `tool` not found in $PATH: No such file"}, "", 127},
		{reportedStatus{code: -1, message: ociFailure + "the path `tool` is not a regular file: unknown"}, "", 126},
		{reportedStatus{code: -1, message: ociFailure + gVisor + `error finding executable "tool" in PATH [/bin]: no such file`}, "", 127},
		{reportedStatus{code: -1, message: ociFailure + gVisor + `failed to load tool: permission denied`}, "", 126},
		{reportedStatus{code: 128}, gVisor + `error finding executable "tool" in PATH [/bin]: no such file or directory`, 127},
		{reportedStatus{code: -1, message: ociFailure + "words that no one has seen"}, "", 0},
		// These ran, and failed to start something themselves.
		{reportedStatus{code: 1}, `exec: "tool": executable file not found in $PATH`, 0},
		{reportedStatus{code: 255}, "starting\n" + runcLog + `executable file not found in $PATH"`, 0},
		{reportedStatus{code: 1}, `exec: "other": executable file not found in $PATH`, 0},
		{reportedStatus{code: 3, message: containerd + `exec: "tool": is in its argv`}, "", 0},
	} {
		if got := test.reported.notExecutable("tool", test.stderr); got != test.want {
			t.Errorf("got %d for %v and %q, want %d", got, test.reported, test.stderr, test.want)
		}
	}
}
