//go:build e2e

package e2e

import (
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

const defaultLockRuns = 20

func startRun(t *testing.T, c *testkit.Cluster, config *rest.Config, flags runFlags) *runner {
	args := []string{"run", "-v", flags.script, "--name", flags.name}
	if flags.recovery != "" {
		args = append(args, "--"+string(flags.recovery))
	}
	for _, step := range flags.redo {
		args = append(args, "--redo", step)
	}
	for _, step := range flags.skip {
		args = append(args, "--skip", step)
	}
	r, cmd, started := &runner{ended: make(chan int, 1)}, command(t, c, config, "kstar", args...), make(chan struct{})
	r.signal = func(signal syscall.Signal) {
		<-started
		_ = cmd.Process.Signal(signal) // it may have ended
	}
	cmd.Stdout = r.output(flags.onLine)
	cmd.Stderr = cmd.Stdout
	testkit.Must(t, cmd.Start())
	close(started)
	go func() { r.ended <- exitStatus(cmd.Wait()) }()
	return r
}

func TestAHolderThatIsStoppedAndReplacedStartsNoChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	holder := startGated(t, c, c.Config, "")
	holder.signal(syscall.SIGSTOP)
	wantReplaced(t, c, holder, func() { holder.signal(syscall.SIGCONT) })
}

func TestTheEditRoleIsEnoughForALock(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	asUser := func(role string) *rest.Config {
		c.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
			roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, role)
		config := rest.CopyConfig(c.Config)
		config.Impersonate.UserName = role
		testkit.Eventually(t, "the role to take effect", func() bool {
			return command(t, c, config, "kstar", "status").Run() == nil
		})
		return config
	}
	startRun(t, c, asUser("view"), runFlags{script: gatedScript, name: "a"}).want(t, 1, `resources: \["leases"\]`)
	editor := asUser("edit")
	holder := startGated(t, c, editor, "")
	holder.signal(syscall.SIGKILL)
	holder.wait(t)
	for _, args := range [][]string{{"locks"}, {"locks", "--forget", "a"}} {
		out, err := command(t, c, editor, "kstar", args...).CombinedOutput()
		wantEqual(t, err == nil && len(out) > 100, true)
	}
	openGate(c)
	startRun(t, c, editor, runFlags{script: gatedScript, name: "a"}).want(t, 0, ``)
}
