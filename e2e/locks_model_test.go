package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run/clock"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

var lockRuns = flag.Int("stopped-runs", defaultLockRuns, "how many runs of a runbook the soak stops and recovers")

const (
	modelScript   = "../testdata/locks/runbooks/ten_steps.star"
	modelSteps    = 10
	modelReplicas = 2
	// modelRequests is about how many a whole run makes.
	modelRequests = 58
)

// A lockModel is the person who looks after one run of modelScript. It knows only the marks that the steps have left,
// what kstar has told it, and what it has itself allowed.
type lockModel struct {
	t       *testing.T
	c       *testkit.Cluster
	client  *core.Client
	random  *rand.Rand
	name    string
	count   func(event string)
	history []string

	allowed  [modelSteps]int  // how often each step may have begun
	skipped  [modelSteps]bool // by the person's word
	decided  [modelSteps]int  // how often it had begun at the person's last word on it
	stopsDue int
}

// marks counts how often each step has begun and ended.
type marks struct{ begun, ended [modelSteps]int }

func (m *lockModel) fatalf(format string, args ...any) {
	m.t.Helper()
	m.t.Fatalf("%s, with -seed %d: %s\n%s", m.name, *seed, fmt.Sprintf(format, args...), strings.Join(m.history, "\n"))
}

func (m *lockModel) create(kind, manifest string) {
	object := &unstructured.Unstructured{}
	testkit.Must(m.t, yaml.Unmarshal(fmt.Appendf(nil, manifest, m.name), object))
	testkit.Eventually(m.t, "the API server", func() bool {
		_, err := m.c.Resource(kind).Create(m.t.Context(), object, metav1.CreateOptions{})
		return err == nil || apierrors.IsAlreadyExists(err)
	})
}

func (m *lockModel) marks() (found marks) {
	var lines []string
	testkit.Eventually(m.t, "the marks in the pod", func() bool {
		script := fmt.Sprintf("touch /tmp/%s; cat /tmp/%[1]s", m.name)
		result, err := m.client.Exec(bounded.Context(m.t), bb, core.ExecOptions{Script: script})
		if err == nil {
			lines = strings.Fields(result.Stdout)
		}
		return err == nil
	})
	data, _, _ := unstructured.NestedStringMap(read(m.t, m.c, "v1/ConfigMap", m.name).Object, "data")
	for _, mark := range slices.AppendSeq(lines, maps.Keys(data)) {
		parts := strings.Split(mark, ".")
		step, _ := strconv.Atoi(parts[1])
		if parts[0] == "begin" {
			found.begun[step]++
		} else {
			found.ended[step]++
		}
	}
	return found
}

func (m *lockModel) replicas() int64 {
	replicas, _, _ := unstructured.NestedInt64(read(m.t, m.c, "apps/v1/Deployment", m.name).Object, "spec", "replicas")
	return replicas
}

// stopAtRandom returns what signals a run after some of its requests, and a moment more. A SIGTERM may be followed by a
// SIGKILL, as in a CI job that is cancelled.
func (m *lockModel) stopAtRandom(recovery runtime.Recovery) func(*runner, string) {
	requests := map[runtime.Recovery]int{runtime.RollBack: 10, runtime.Resume: modelRequests * 2 / 3}[recovery]
	if requests == 0 {
		requests = modelRequests
	}
	first, delay := m.random.IntN(requests), time.Duration(m.random.IntN(5000))*time.Microsecond
	signals := map[int]syscall.Signal{first: syscall.SIGKILL}
	if m.random.IntN(2) == 0 {
		signals[first] = syscall.SIGTERM
		if m.random.IntN(2) == 0 {
			signals[first+1+m.random.IntN(6)] = syscall.SIGKILL
		}
	}
	seen, isCounting := 0, recovery == "" || recovery == runtime.Restart
	return func(r *runner, line string) {
		isCounting = isCounting || strings.Contains(line, "taking over") // and not while it only watches the lock
		if isCounting && strings.Contains(line, "request") {
			if signal, isDue := signals[seen]; isDue {
				time.AfterFunc(delay, func() { r.signal(signal) })
			}
			seen++
		}
	}
}

// attempt runs the script, and checks what must hold however that ends.
func (m *lockModel) attempt(flags runFlags) (status int, report string) {
	flags.script, flags.name = modelScript, m.name
	if m.stopsDue > 0 {
		flags.onLine = m.stopAtRandom(flags.recovery)
	}
	r := startRun(m.t, m.c, m.c.Config, flags)
	status, report = r.wait(m.t), r.report()
	if status == -1 || strings.Contains(report, "stopped by SIGTERM") {
		m.stopsDue--
		m.countStop(flags.recovery, status == -1)
	}
	found, replicas := m.marks(), m.replicas()
	m.history = append(m.history, fmt.Sprintf("--%s --redo %q --skip %q: %d, %+v, %d replicas\n%s",
		flags.recovery, flags.redo, flags.skip, status, found, replicas, report))
	for step, begun := range found.begun {
		if begun > m.allowed[step] {
			m.fatalf("the step %d has run %d times", step, begun)
		}
		if begun > 0 && step > 0 && found.ended[step-1] == 0 && !m.skipped[step-1] {
			m.fatalf("the step %d has been passed over", step-1)
		}
	}
	if status == 0 && replicas != modelReplicas {
		m.fatalf("it has succeeded with %d replicas", replicas)
	}
	if status == 0 && flags.recovery != runtime.RollBack && !m.isComplete() {
		m.fatalf("it has succeeded, and is not complete")
	}
	return status, report
}

func (m *lockModel) countStop(recovery runtime.Recovery, wasKilled bool) {
	m.count(map[bool]string{true: "SIGKILL", false: "SIGTERM alone"}[wasKilled])
	if recovery != "" {
		m.count("stopped under --" + string(recovery))
	}
	lease := read(m.t, m.c, leaseKind, m.name)
	if wasKilled && lease != nil && strings.Contains(lease.GetAnnotations()["kstar.run/record"], `"ended"`) {
		m.count("killed after main")
	}
}

func (m *lockModel) isComplete() bool {
	found := m.marks()
	for step, ended := range found.ended {
		if ended == 0 && !m.skipped[step] {
			return false
		}
	}
	return m.replicas() == modelReplicas && read(m.t, m.c, leaseKind, m.name) == nil
}

var unknownStep = regexp.MustCompile(`(?m)^  "(\d)" `)

// resume finds out which steps kstar calls unknown, and then gives a word on each.
func (m *lockModel) resume() {
	before, wasRestored := m.marks(), m.replicas() == modelReplicas
	status, report := m.attempt(runFlags{recovery: runtime.Resume})
	var unknown []int
	for _, match := range unknownStep.FindAllStringSubmatch(report, -1) {
		step, _ := strconv.Atoi(match[1])
		unknown = append(unknown, step)
	}
	if len(unknown) > 0 && (status != 255 || !strings.Contains(report, "error (lost)")) && status != -1 {
		m.fatalf("unknown steps are not reported as lost")
	}
	if len(unknown) == 0 && !strings.Contains(report, "taking over") {
		return // it has not got as far as to judge them
	}
	for step, begun := range before.begun {
		// A command ends by itself when its client has gone, so only writes can be seen to have been cut short.
		isInDoubt := wasRestored || step%2 == 1 && before.ended[step] == 0
		if begun > m.decided[step] && isInDoubt && !slices.Contains(unknown, step) {
			m.fatalf("the step %d is not reported as unknown", step)
		}
	}
	if len(unknown) > 0 {
		m.count("lost")
		m.attempt(m.decide(unknown))
	}
}

func (m *lockModel) decide(unknown []int) runFlags {
	flags, found := runFlags{recovery: runtime.Resume}, m.marks()
	for _, step := range unknown {
		m.decided[step] = found.begun[step]
		if isComplete := found.ended[step] > 0; isComplete == (m.random.IntN(5) > 0) {
			flags.skip, m.skipped[step] = append(flags.skip, strconv.Itoa(step)), true
		} else {
			flags.redo, m.allowed[step] = append(flags.redo, strconv.Itoa(step)), found.begun[step]+1
		}
	}
	return flags
}

// restart allows each step once more, but only if kstar starts.
func (m *lockModel) restart() {
	allowed, found := m.allowed, m.marks()
	for step, begun := range found.begun {
		m.allowed[step] = begun + 1
	}
	_, report := m.attempt(runFlags{recovery: runtime.Restart})
	if strings.Contains(report, "has left its record in the lock \""+m.name+"\":\n") {
		m.allowed = allowed
	} else {
		m.decided = found.begun
	}
}

// lookAfter starts the run, and recovers it until it is complete. It reports whether the first attempt was stopped.
func (m *lockModel) lookAfter() bool {
	m.create("v1/ConfigMap", "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}")
	m.create("apps/v1/Deployment", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 2, paused: true,
		selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
		spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}}}`)
	m.allowed, m.stopsDue = [modelSteps]int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 1+m.random.IntN(3)
	if status, _ := m.attempt(runFlags{}); status == 0 {
		return false
	}
	for attempts := 0; !m.isComplete(); attempts++ {
		switch choice := m.random.IntN(10); {
		case attempts > 50:
			m.fatalf("it cannot be completed")
		case read(m.t, m.c, leaseKind, m.name) == nil:
			if m.replicas() != modelReplicas || m.marks().begun != m.decided {
				m.fatalf("it is half done, and has no record")
			}
			m.attempt(runFlags{})
		case choice == 0:
			m.attempt(runFlags{})
		case choice == 1:
			m.restart()
		case choice < 5 || strings.Contains(m.history[len(m.history)-1], "--roll-back makes the rest"):
			m.attempt(runFlags{recovery: runtime.RollBack})
		default:
			m.resume()
		}
	}
	return true
}

func TestSoakOfRunsThatAreStoppedAndRecovered(t *testing.T) {
	needsFaultControl(t)
	onClusterClock(t, func(t *testing.T) {
		c := newCluster(t)
		c.StartShellPod("bb")
		var mu sync.Mutex
		events := map[string]int{}
		count := func(event string) {
			mu.Lock()
			defer mu.Unlock()
			events[event]++
		}
		var wanted, names atomic.Int64
		var people sync.WaitGroup
		client, stopKilling := connect(t, c, c.Config), keepKillingTheAPIServer(t, count)
		for range min(*lockRuns, 32) {
			people.Go(func() {
				for isDone := true; !t.Failed() && (!isDone || wanted.Add(1) <= int64(*lockRuns)); {
					number := names.Add(1)
					m := &lockModel{
						t: t, c: c, client: client, count: count, name: fmt.Sprint("run-", number),
						random: rand.New(rand.NewPCG(*seed, uint64(number))),
					}
					isDone = m.lookAfter()
				}
			})
		}
		people.Wait()
		stopKilling()
		t.Logf("%d runs: %v", *lockRuns, events)
	})
}

// keepKillingTheAPIServer does that soon, and then every minute or two, if the cluster has one to kill.
func keepKillingTheAPIServer(t *testing.T, count func(string)) (stop func()) {
	if !slices.Contains(components(), "kube-apiserver") {
		return func() {}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var killing sync.WaitGroup
	killing.Go(func() {
		for pause := 5 * time.Second; clock.Sleep(ctx, pause) == nil; pause = time.Minute + rand.N(time.Minute) {
			strike(t, nil, "kube-apiserver")
			count("API server killed")
		}
	})
	return func() {
		cancel()
		killing.Wait()
	}
}
