package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var seed = flag.Uint64("seed", 1, "of the jobs and the faults of a soak")

// A job prints a known sequence over a few seconds, and ends with a known code.
type job struct{ number, inputLines, bursts, code int }

func lines(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

func (j job) run(t *testing.T, client *core.Client) {
	const burst = 20_000
	script := fmt.Sprintf(`echo $JOB >>starts; cat
		for i in $(seq %d); do seq $((i * %[2]d)) $((i * %[2]d + %[2]d - 1)); echo $i >&2; sleep 0.5; done; exit %d`, j.bursts, burst, j.code)
	input := lines(1, j.inputLines)
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{
		Script: script, Env: map[string]string{"JOB": fmt.Sprint(j.number)}, Stdin: strings.NewReader(input), Resumable: true,
	})
	if result == nil || result.ExitCode != j.code || (err == nil) != (j.code == 0) {
		t.Errorf("%+v: got %v", j, err)
	} else if want := input + lines(burst, (j.bursts+1)*burst-1); result.Stdout != want ||
		result.Stderr != lines(1, j.bursts) {
		t.Errorf("%+v: got %d bytes and %q, want %d", j, len(result.Stdout), result.Stderr, len(want))
	}
}

// soak runs jobs, four at a time, while faults strike at random.
func soak(t *testing.T, c *testkit.Cluster, config *rest.Config, runs int, faults []string) {
	network, random := testkit.NewNetwork(t, config), rand.New(rand.NewPCG(*seed, 0))
	client, log := connectWithLog(t, c, network.Config)
	jobs := make(chan job, runs)
	for i := range runs {
		jobs <- job{
			number: i + 1, inputLines: []int{0, 10, 200_000}[random.IntN(3)],
			bursts: 1 + random.IntN(8), code: random.IntN(3) * random.IntN(128),
		}
	}
	close(jobs)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for j := range jobs {
				j.run(t, client)
			}
		})
	}
	working, done := context.WithCancel(bounded.Context(t))
	go func() { workers.Wait(); done() }()

	struck := map[string]int{}
	for i, pause := 0, time.Duration(0); working.Err() == nil; i = (i + 1) % len(faults) {
		if i == 0 {
			random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		select {
		case <-working.Done():
		case <-time.After(pause + time.Duration(random.ExpFloat64()*float64(700*time.Millisecond))):
			struck[faults[i]]++
			pause = strike(t, network, faults[i])
		}
	}

	t.Logf("%d runs under the faults %v", runs, struck)
	// This command is resumable too, as the last fault may not be over.
	starts, err := connect(t, c, config).Exec(bounded.Context(t), bb,
		core.ExecOptions{Command: []string{"cat", "starts"}, Resumable: true})
	testkit.Must(t, err)
	wantEqual(t, fmt.Sprint(slices.Sorted(strings.Lines(starts.Stdout))),
		fmt.Sprint(slices.Sorted(strings.Lines(lines(1, runs)))))
	if text := log.String(); !strings.Contains(text, "reconnecting") || !strings.Contains(text, "is connected again") ||
		strings.Contains(text, "clean up") {
		t.Errorf("the log is\n%s", text)
	}
}

func TestResumableCommandsSurviveCuts(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onClusterClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		soak(t, c, config, 6, []string{"close", "reset"})
	})
}

// Each run has its first connection cut a little later than the last had, from the upgrade to the discard.
func TestAResumableCommandSurvivesACutAtAnyPoint(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	var room, cuts atomic.Int64
	config := rest.CopyConfig(testkit.Gateway(t, c.Config, testkit.CapURLs))
	config.Dial = testkit.CutAfterWrites(&room, &cuts)
	client, runs := connect(t, c, config), 0
	for ; int(cuts.Load()) == runs; runs++ {
		room.Store(int64(runs + 1))
		result, err := client.Exec(bounded.Context(t), bb,
			core.ExecOptions{Script: "echo >>starts; cat", Stdin: strings.NewReader("in"), Resumable: true})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout, "in")
	}
	room.Store(0)
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "wc -l <starts; echo /tmp/.kstar*"})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, fmt.Sprintf("%d\n/tmp/.kstar*\n", runs))
	if runs < 7 {
		t.Errorf("only %d points were tried", runs)
	}
}

func TestAResumableCommandThatIsInterruptedAsItConnectsLeavesNothing(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	ctx, interrupt := context.WithCancel(bounded.Context(t))
	defer interrupt()
	config := testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		if testkit.IsExec(req) {
			interrupt()
		}
		return false
	})
	client := connect(t, c, config)
	_, err := client.Exec(ctx, bb, core.ExecOptions{Script: "touch /tmp/ran", Resumable: true})
	wantError(t, err, fault.Canceled, "before this call had started")
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "ls -A /tmp"})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "")
}

func TestResumableCommandsBehindARelay(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, testkit.Gateway(t, c.Config, testkit.Relay(t, c.Config, 0)))
	job{number: 1, inputLines: 10, bursts: 1, code: 7}.run(t, client)
	_, err := client.Exec(bounded.Context(t), bare, core.ExecOptions{Command: c.BareCommand, Resumable: true})
	wantError(t, err, core.KindFailed, "has no sh")
}

func TestASecondKstarJoinsWhatAKilledOneStarted(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	const code = `pod.start("bb", "echo begun; echo ran >>log; until [ -e go ]; do sleep 0.1; done; cat log; exit 7", id = "job").wait(echo = True)`
	first, output := command(t, c, c.Config, "kstar", "run", "-e", code), &buffer{}
	first.Stdout = output
	testkit.Must(t, first.Start())
	output.await(t, "begun")
	testkit.Must(t, first.Process.Kill())
	first.Wait()
	expect(t, c, 7, `^begun\nran\nerror \(exit\)`, "run", "-e", `pod.exec("bb", "touch go"); `+code)
}

func TestCtrlCEndsAResumableCommandAndASession(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	cmd, output := command(t, c, c.Config, "kstar", "run", "--debug-image", c.Image, "-e",
		`pod.debug_session("bare", name = "s"); pod.exec("bb", "echo begun; sleep 987; :", resumable = True, echo = True)`), &buffer{}
	cmd.Stdout, cmd.Stderr = output, output
	testkit.Must(t, cmd.Start())
	output.await(t, "begun")
	testkit.Must(t, cmd.Process.Signal(os.Interrupt))
	wantEqual(t, exitStatus(cmd.Wait()), 130)
	output.await(t, "which has been ended")
	expect(t, c, 0, `^False\nterminated\n$`, "run", "-e", `
print("sleep 987" in pod.exec("bb", ["ps"]).stdout)
for e in pod.watch(name = "bare", timeout = "3m"):
    if e.status.containers[-1].state != "running":
        exit(0, e.status.containers[-1].state)`)
}
