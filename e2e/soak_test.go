package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
	"github.com/kstar-run/kstar/internal/testkit"
)

var (
	soakCommands  = flag.Int("commands", testkit.Seeds(30, 60), "how many commands the soak runs on each transport")
	soakHistories = flag.Int("histories", 4, "how many histories the soak watches")
)

// hang is longer than any outage of a soak.
const hang = 3 * time.Minute

var commandKinds = []string{"argv", "string", "stdin", "session", "resumable"}

// A trial is a command whose outputs and code are known beforehand. It notes each of its starts in its pod.
type trial struct {
	number, inputLines, outputLines, code int
	kind                                  string
}

func newTrial(number int) trial {
	random := rand.New(rand.NewPCG(*seed, uint64(number)))
	size := func() int { return []int{1, 1, 300, 10_000}[random.IntN(4)] }
	c := trial{number: number, kind: commandKinds[number%len(commandKinds)], outputLines: size()}
	c.code = random.IntN(2) * random.IntN(256)
	if c.kind == "stdin" || c.kind == "resumable" {
		c.inputLines = size()
	}
	return c
}

func (c trial) options() core.ExecOptions {
	script := fmt.Sprintf("echo %d >>/tmp/starts; cat; seq %d; echo %[1]d >&2; exit %[3]d", c.number, c.outputLines, c.code)
	options := core.ExecOptions{Script: script, Resumable: c.kind == "resumable"}
	if c.kind == "argv" {
		options = core.ExecOptions{Command: []string{"sh", "-c", script}}
	}
	if c.inputLines > 0 {
		options.Stdin = strings.NewReader(lines(1, c.inputLines))
	}
	return options
}

// judge returns "ended" or "lost" for an outcome that is true, and otherwise what is wrong with it.
func (c trial) judge(result *core.Result, err error) string {
	stdout, stderr := lines(1, c.inputLines)+lines(1, c.outputLines), fmt.Sprintln(c.number)
	switch kind := fault.KindOf(err); {
	case result == nil:
	case err == nil && c.code == 0, kind == core.KindExit && c.code != 0:
		if result.ExitCode == c.code && result.Stdout == stdout && result.Stderr == stderr {
			return "ended"
		}
		return fmt.Sprintf("code %d, %d of %d bytes and %q", result.ExitCode, len(result.Stdout), len(stdout), result.Stderr)
	case kind == core.KindLost && c.kind != "resumable" && result.ExitCode < 0:
		if strings.HasPrefix(stdout, result.Stdout) && strings.HasPrefix(stderr, result.Stderr) {
			return "lost"
		}
		return fmt.Sprintf("lost with output that it has not written: %.100q and %.100q", result.Stdout, result.Stderr)
	}
	return fmt.Sprintf("the error %v (%s)", err, fault.KindOf(err))
}

// A soakWorker runs trials in one pod, and remembers how they ended.
type soakWorker struct {
	client   *core.Client
	pod      core.Target
	session  *core.Session
	outcomes map[int]string
}

// run tries again after "unavailable". If that was not true, the command is then seen to start twice.
func (w *soakWorker) run(t *testing.T, c trial) {
	ctx, cancel := context.WithTimeout(t.Context(), hang)
	defer cancel()
	result, err := w.try(ctx, t, c)
	for fault.Is(err, core.KindUnavailable) && clock.Sleep(ctx, 100*time.Millisecond) == nil {
		result, err = w.try(ctx, t, c)
	}
	w.outcomes[c.number] = c.judge(result, err)
}

func (w *soakWorker) try(ctx context.Context, t *testing.T, c trial) (*core.Result, error) {
	if c.kind != "session" {
		return w.client.Exec(ctx, w.pod, c.options())
	}
	if w.session == nil {
		session, err := w.client.Session(t.Context(), w.pod, core.SessionOptions{})
		if err != nil {
			return nil, err
		}
		w.session = session
		t.Cleanup(func() { session.Close(context.Background()) })
	}
	return w.session.Exec(ctx, c.options())
}

// check compares the outcomes with what the pod says has started, and adds them to totals.
func (w *soakWorker) check(t *testing.T, witness *core.Client, totals map[string]int) {
	var result *core.Result
	testkit.Eventually(t, "the list of starts", func() bool {
		var err error
		result, err = witness.Exec(t.Context(), w.pod, core.ExecOptions{Script: "touch /tmp/starts; cat /tmp/starts"})
		return err == nil
	})
	starts := map[string]int{}
	for number := range strings.FieldsSeq(result.Stdout) {
		starts[number]++
	}
	for number, outcome := range w.outcomes {
		c, count := newTrial(number), starts[strconv.Itoa(number)]
		if outcome == "ended" && count == 1 || outcome == "lost" && count <= 1 {
			totals[c.kind+" "+outcome]++
		} else {
			t.Errorf("%+v started %d times, and gave: %s", c, count, outcome)
		}
	}
}

func withRandomCuts(config *rest.Config, share float64) (*rest.Config, *testkit.RandomCuts) {
	config, cuts := rest.CopyConfig(config), testkit.NewRandomCuts(*seed, share)
	config.Dial = cuts.Dial
	return config, cuts
}

func TestSoakOfCommands(t *testing.T) {
	needsFaultControl(t)
	for _, over := range []core.Transport{core.TransportSPDY, core.TransportWebSocket} {
		t.Run(string(over), func(t *testing.T) {
			c := newCluster(t)
			config, cuts := withRandomCuts(c.Config, 0.5)
			client, _ := connectOver(t, c, config, over)
			workers := make([]*soakWorker, 4)
			for i := range workers {
				workers[i] = &soakWorker{client: client, pod: core.Target{Name: fmt.Sprint("p", i)}, outcomes: map[int]string{}}
				c.StartShellPod(workers[i].pod.Name)
			}

			var taken, kills atomic.Int64
			var working sync.WaitGroup
			for _, w := range workers {
				working.Go(func() {
					for number := int(taken.Add(1)); number <= *soakCommands; number = int(taken.Add(1)) {
						const commandsPerKill = 800
						if victims := components(); number%commandsPerKill == 0 && len(victims) > 0 {
							strike(t, nil, victims[int(kills.Add(1))%len(victims)])
						}
						w.run(t, newTrial(number))
					}
				})
			}
			working.Wait()

			totals := map[string]int{}
			for _, w := range workers {
				w.check(t, connect(t, c, c.Config), totals)
			}
			t.Logf("%d cuts and %d killed components: %v", cuts.Count(), kills.Load(), totals)
			if cuts.Count() == 0 || totals["resumable ended"] != *soakCommands/len(commandKinds) {
				t.Error("want some cuts, and every resumable command to have ended")
			}
		})
	}
}

func TestSoakOfWatches(t *testing.T) {
	needsFaultControl(t)
	c := newCluster(t)
	config, cuts := withRandomCuts(c.Config, 0.9)
	h, total, resynced := newHistory(c, *seed), 0, 0
	for number := range *soakHistories {
		t.Run(strconv.Itoa(number), func(t *testing.T) {
			const steps, historiesPerRestart = 20, 100
			client := connect(t, c, config)
			options := core.WatchOptions{Selection: core.Selection{Labels: "watched=yes"}, Timeout: hang}
			watch, err := client.Watch(t.Context(), "cm", options)
			for fault.Is(err, core.KindUnavailable) {
				watch, err = client.Watch(t.Context(), "cm", options)
			}
			testkit.Must(t, err)
			defer watch.Close()

			clear(h.departures)
			for step := range steps {
				h.change(number*steps + step)
			}
			const marker = "the-end" // sorts last, as a resync goes by name
			createWatched(c, marker)
			if (number+1)%historiesPerRestart == 0 {
				dropHistory(t, c)
			}
			events := eventsUpTo(t, watch, marker)
			c.Delete(configMap, marker)
			if got, want := h.replay(t, events), h.presentState(t); !maps.Equal(got, want) {
				t.Errorf("the events give %v, and the cluster has %v", got, want)
			}
			for _, event := range events {
				total++
				if event.Resynced {
					resynced++
				}
			}
		})
	}
	t.Logf("%d cuts, and %d events, of which %d came from a resync", cuts.Count(), total, resynced)
	wantEqual(t, cuts.Count() > 0, true)
}
