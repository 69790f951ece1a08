//go:build !e2e

package e2e

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var shells = flag.String("shells", "sh", "the programs to test as sh, such as dash,bash,busybox")

func forEachShell(t *testing.T, test func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string)) {
	t.Parallel()
	for shell := range strings.SplitSeq(*shells, ",") {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			c := withPods(t)
			filter, dir := testkit.RunOnHost(t, shell)
			test(t, c, testkit.Gateway(t, c.Config, filter), dir)
		})
	}
}

// runScenarioInShells runs a scenario with this machine as the container, and checks that it leaves nothing of kstar's.
func runScenarioInShells(t *testing.T, file string) {
	t.Parallel()
	for shell := range strings.SplitSeq(*shells, ",") {
		t.Run(shell, func(t *testing.T) {
			runScenario(t, onRealClock, file, func(t *testing.T, config *rest.Config) *rest.Config {
				filter, dir := testkit.RunOnHost(t, shell)
				t.Cleanup(func() {
					left, _ := filepath.Glob(filepath.Join(dir, ".kstar*"))
					wantEqual(t, strings.Join(left, " "), "")
				})
				return testkit.Gateway(t, config, filter)
			})
		})
	}
}

func TestShellsKeepTheWrapperInvisible(t *testing.T) {
	t.Parallel()
	for shell := range strings.SplitSeq(*shells, ",") {
		t.Run(shell, func(t *testing.T) {
			checkInvisibility(t, func(t *testing.T, env []string) shellContainer {
				c := newCluster(t)
				c.StartShellPod("bb")
				filter, _ := testkit.RunOnHost(t, shell, env...)
				return shellContainer{cluster: c, config: testkit.Gateway(t, c.Config, filter)}
			})
		})
	}
}

func TestShellsServeASpool(t *testing.T) {
	runScenarioInShells(t, "../testdata/scenarios/resumable.star")
}

func TestShellsServeASession(t *testing.T) {
	runScenarioInShells(t, "../testdata/scenarios/session.star")
}

func TestShellsSayWhenASessionsWatcherIsKilled(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		session, err := connect(t, c, config).Session(bounded.Context(t), bb, core.SessionOptions{})
		testkit.Must(t, err)
		defer session.Close(t.Context())
		_, err = session.Exec(bounded.Context(t), core.ExecOptions{Script: "kill -9 $PPID"})
		wantError(t, err, core.KindLost, "was killed")
		_, err = session.Exec(bounded.Context(t), core.ExecOptions{Script: "true"})
		testkit.Must(t, err)
	})
}

func TestShellsResumeAfterFaults(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		soak(t, c, config, 6, []string{"close", "reset"})
		left, _ := filepath.Glob(filepath.Join(dir, ".kstar*"))
		wantEqual(t, strings.Join(left, " "), "")
	})
}

func TestShellsKillWhatTheEndOfItsParentWouldHide(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		network := testkit.NewNetwork(t, config)
		const stubborn = `sh -c 'trap "touch termed" TERM; echo $$ >>pids; while :; do sleep 0.1; done' >/dev/null 2>&1 &`
		process, err := connect(t, c, network.Config).Start(bounded.Context(t), bb,
			core.StartOptions{ID: "a", Script: stubborn + " setsid " + stubborn + " wait"})
		testkit.Must(t, err)
		var pids []string
		testkit.Eventually(t, "both children", func() bool {
			text, _ := os.ReadFile(filepath.Join(dir, "pids"))
			pids = strings.Fields(string(text))
			return len(pids) == 2
		})
		killed := make(chan error)
		go func() { killed <- process.Kill(bounded.Context(t)) }()
		testkit.Eventually(t, "SIGTERM", func() bool {
			_, err := os.Stat(filepath.Join(dir, "termed"))
			return err == nil
		})
		network.Strike(testkit.Reset)
		testkit.Must(t, <-killed)
		for _, pid := range pids {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Errorf("this one lives: %s", stat)
			}
		}
	})
}

func TestShellsDismissAServerThatNeverGotItsScript(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		client := connect(t, c, config)
		process, err := client.Start(bounded.Context(t), bb, core.StartOptions{ID: "a", Script: "true"})
		testkit.Must(t, err)
		_, err = process.Wait(bounded.Context(t), core.WaitOptions{})
		testkit.Must(t, err)
		status, err := client.Status(bounded.Context(t), bb)
		testkit.Must(t, err)

		spool := scripts.Spool{Claim: ".kstar-" + string(status.Object.UID) + "_main_a"}
		argv, ended := spool.Open(nil, nil).Argv, make(chan error)
		silent, speaker := io.Pipe()
		defer speaker.Close()
		go func() {
			_, err := client.Exec(t.Context(), bb, core.ExecOptions{Command: argv, Stdin: silent, Verify: core.VerifyNever})
			ended <- err
		}()
		testkit.Eventually(t, "the server", func() bool {
			return exec.CommandContext(bounded.Context(t), "pgrep", "-f", `boot" `+argv[3]+"$").Run() == nil
		})
		testkit.Must(t, process.Discard(bounded.Context(t)))
		bounded.Receive(t, "the server to end", ended)
	})
}

// The files are as the first release wrote them. Every later one must read them.
func TestShellsReadASpoolOfFormat1(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		client := connect(t, c, config)
		status, err := client.Status(bounded.Context(t), bb)
		testkit.Must(t, err)
		claim := ".kstar-" + string(status.Object.UID) + "_main_"
		testkit.Must(t, os.Mkdir(filepath.Join(dir, ".kstar-STAGE"), 0o700))
		for name, content := range map[string]string{
			claim + "old":   "1 .kstar-STAGE 554fce0d1b35ae0505ed3a9c06ca6a48fbe8533f293a83544e2382e2844cea93\n",
			claim + "newer": "2 .kstar-STAGE\n", claim + "damaged": "1\n",
			".kstar-STAGE/format": "1\n", ".kstar-STAGE/out": "out", ".kstar-STAGE/err": "err",
			".kstar-STAGE/out.end": "", ".kstar-STAGE/err.end": "", ".kstar-STAGE/exit.0": "",
			".kstar-STAGE/supervisor.99.1234": "",
		} {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		process, err := client.Start(bounded.Context(t), bb, core.StartOptions{
			ID: "old", Script: "exit 1",
			Env: map[string]string{"B": "1\n", "A": "2"}, Workdir: "/", Stdin: strings.NewReader("in"),
		})
		testkit.Must(t, err)
		result, err := process.Wait(bounded.Context(t), core.WaitOptions{})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout+result.Stderr, "outerr")
		for _, id := range []string{"newer", "damaged"} {
			_, err = client.Join(bounded.Context(t), bb, core.JoinOptions{ID: id})
			wantError(t, err, core.KindFailed, "a format that this kstar does not know")
		}
	})
}

func TestShellsEndASession(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		client, ended := connect(t, c, config), make(chan error)
		go func() {
			_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: scripts.SessionArgv(c.Namespace, time.Hour)})
			ended <- err
		}()
		testkit.Eventually(t, "the session's sleep", func() bool {
			_, err := client.Exec(bounded.Context(t), bb,
				core.ExecOptions{Script: "pgrep -P $(pgrep -of 'kstar-sessio[n] " + c.Namespace + "')"})
			return err == nil
		})
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: scripts.CloseArgv(c.Namespace[:len(c.Namespace)-1])})
		wantError(t, err, core.KindExit, "code 1")
		_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: scripts.CloseArgv(c.Namespace)})
		testkit.Must(t, errors.Join(err, <-ended))
	})
}
