// Package testrun runs the tests of runbooks: the test_ functions of *_test.star files, each on a
// simulator and a clock of its own.
package testrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/tools/rights"
	"github.com/kstar-run/kstar/runtime"
)

const (
	defaultNamespace = "default"
	// maxSteps ends a loop that never waits, in which a test's clock stands still.
	maxSteps = 200_000_000
)

// Options configure the run of a test. Only Coverage, Rights and Modules may be left out.
type Options struct {
	// Deadline is how long a test may take on its own clock.
	Deadline time.Duration
	// NewLogger returns a log that goes to w.
	NewLogger func(w io.Writer) *slog.Logger
	// Coverage learns which statements run.
	Coverage *Coverage
	// Rights learns which requests the runbooks make.
	Rights *rights.Needs
	// Modules returns further ones for a test or a runbook that has this client. That is nil if they only serve to
	// compile.
	Modules func(*core.Client) []runtime.Module
}

// An Outcome is how a test went.
type Outcome struct {
	Test
	// Err is nil if it passed.
	Err error
	// Warnings are what may have made it pass, or fail, for the wrong reason.
	Warnings []string
	// Output is all that it and its runbooks printed and logged.
	Output string
	// Took is in real time.
	Took time.Duration
	// Findings are those that an [Explorer] has made, for a report in JUnit.
	Findings []*Finding

	trial   *trial
	unsound error
}

// Broken reports whether the test ended in an error that was no assertion's.
func (o Outcome) Broken() bool {
	_, asserted := errors.AsType[failedAssertion](o.Err)
	return o.Err != nil && !asserted
}

// Run runs a test in a [synctest] bubble, whose clock jumps whenever the script, kstar and the
// simulator are all waiting. It needs t for that alone.
func Run(t *testing.T, test Test, options Options) Outcome {
	return runOnce(t, test, options, newTrial(nil, nil))
}

func runOnce(t *testing.T, test Test, options Options, trial *trial) Outcome {
	outcome, began := Outcome{Test: test, Err: test.unusable, trial: trial}, time.Now()
	if outcome.Err != nil {
		return outcome
	}
	output := &output{}
	inBubble(t, trial.fault != nil, func() {
		// A bubble begins in the year 2000, when the pods of a dump would not be born yet.
		time.Sleep(time.Until(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)))
		ctx, abort := context.WithCancelCause(context.Background())
		defer abort(nil)
		s := &stage{
			options: options, folder: filepath.Dir(test.File), output: output, logger: options.NewLogger(output),
			abort: abort, trial: trial, env: map[string]string{}, checking: make(chan struct{}, 1),
			running: map[*injector]bool{},
		}
		s.ctx = run.WithHooks(ctx, run.Hooks{
			Local: s.localStandIn, Grants: s.grants, NoWaitNotices: true, Holder: "kstar test",
		})
		s.network.listeners = map[string]*pipe.Listener{}
		outcome.Err = s.perform(test)
		outcome.Warnings, outcome.unsound = s.warnings, s.unsound
	})
	outcome.Output, outcome.Took = output.String(), time.Since(began)
	return outcome
}

// inBubble runs fn in a bubble. With mayLeak, goroutines that stay blocked after it are no panic: the server's SPDY
// library leaves one when its client hangs up at the wrong moment, as faults make it do.
func inBubble(t *testing.T, mayLeak bool, fn func()) {
	returned := false
	defer func() {
		if mayLeak && returned {
			_ = recover() // nothing else is left that could panic
		}
	}()
	synctest.Test(t, func(*testing.T) {
		fn()
		returned = true
	})
}

// A stage is all that one test has.
type stage struct {
	options  Options
	folder   string
	output   *output
	logger   *slog.Logger    // which writes to output
	ctx      context.Context //nolint:containedctx // it is the test's life, which builtins may end
	abort    context.CancelCauseFunc
	clusters *clusters
	own      *kubeconfig // the test's
	network  network
	pending  sync.WaitGroup // the changes that were put off
	trial    *trial
	unsound  error // why the test proves nothing

	checking       chan struct{} // a lock, held while invariants are checked
	checkedVersion int           // that of the clusters, at the last such check

	mayUseFiles      atomic.Bool
	hasLocalPrograms atomic.Bool // whether sim.local has defined any
	realLocal        atomic.Bool // whether local may run this machine's own programs

	mu                   sync.Mutex
	env                  map[string]string
	recordedNamespace    string    // in which runbooks run unless they are given another
	answers              []bool    // for confirm
	decisions            decisions // for the next sim.resume or sim.roll_back
	running              map[*injector]bool
	clients              []*core.Client
	warnings             []string
	always, afterFailure []callback // the invariants
}

var errDeadline = errors.New("passed the deadline")

func (s *stage) perform(test Test) error {
	s.clusters = newClusters(sim.Options{Warn: s.warn, Record: true})
	defer s.close()
	defer time.AfterFunc(s.options.Deadline, func() {
		s.abort(fault.New(fault.Mistake, "the test's clock %w of %s", errDeadline, s.options.Deadline).
			WithHint("give the call a timeout, or raise --deadline"))
	}).Stop()

	s.own = &kubeconfig{clusters: s.clusters, connect: func(cluster *sim.Cluster, _, name string) (*core.Client, error) {
		return s.connect(cluster.Config(), core.Options{Logger: s.logger, ContextName: name})
	}}
	client, err := s.own.client("")
	if err != nil {
		return err
	}
	rt := s.runtime(s.own, client, false, Assert(), s.module())
	program := test.program
	if program == nil || s.options.Coverage != nil { // Find's program does not tell which statements run
		program, err = rt.Compile(runtime.File(test.File))
		if err != nil {
			return err
		}
	}
	s.options.Coverage.expect(program)
	result, err := rt.Run(s.ctx, program,
		runtime.RunOptions{Entry: test.Name, Stdout: s.output, Stderr: s.output, Logger: s.logger, Confirm: s.confirm})
	if cause := context.Cause(s.ctx); err == nil && cause != nil { // a function that the simulator called has failed
		err = cause
	}
	s.trial.judgeTest(err)
	s.inspectClusters()
	switch {
	case result.Exited:
		return fault.New(fault.Mistake, "exit(%d) ended the test before its end", result.ExitCode).
			WithHint("run a runbook that calls exit with sim.run, and check its .exit_code")
	case err == nil && s.unsound != nil: // a pipeline or an if may have hidden its code
		return fault.New(fault.Mistake,
			"the test proves nothing, as a command did not do what it would in a pod: %w", s.unsound).
			WithHint("say what that program answers, with sim.program, or record a real run")
	}
	return err
}

// inspectClusters notes what a test that has ended has set up in vain, or has asked for and not got.
func (s *stage) inspectClusters() {
	keys, all := s.clusters.all()
	for i, cluster := range all {
		s.unsound = cmp.Or(s.unsound, cluster.Unsound())
		if s.trial.fault != nil { // a fault ends many a test early
			continue
		}
		for _, note := range cluster.Unused() {
			s.warn(inContext(note, keys[i]))
		}
	}
}

// inContext adds to a description which cluster it is about, unless that is the first.
func inContext(what, key string) string {
	if key == "" {
		return what
	}
	return fmt.Sprintf("%s (in the context %s)", what, key)
}

// locked calls fn with the lock held.
func (s *stage) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *stage) warn(message string) {
	s.locked(func() { s.warnings = append(s.warnings, strings.TrimSpace(message)) })
}

func (s *stage) close() {
	s.abort(nil)
	for _, client := range s.clients {
		client.Close()
	}
	_, all := s.clusters.all()
	for _, cluster := range all {
		cluster.Close()
	}
	s.pending.Wait()
	time.Sleep(time.Hour) // a bubble must end empty, and the libraries' goroutines end on timers
}

func (s *stage) connect(config *rest.Config, options core.Options) (*core.Client, error) {
	options.Listen = s.network.listen
	client, err := core.New(config, options)
	if err == nil {
		s.locked(func() { s.clients = append(s.clients, client) })
	}
	return client, err
}

// compiler returns a runtime that has the names of [stage.runtime], and runs nothing.
func (s *stage) compiler(extra ...runtime.Module) *runtime.Runtime {
	return s.runtime(&kubeconfig{}, nil, false, extra...)
}

// runtime returns one whose scripts reach the simulator, and of this machine only what the test allows. client is that
// of the kubeconfig's current context.
func (s *stage) runtime(k *kubeconfig, client *core.Client, readOnly bool, extra ...runtime.Module) *runtime.Runtime {
	modules := builtins.Modules(builtins.Options{
		ClientFor: k.client, Contexts: k.contexts, HTTP: &http.Client{Transport: &s.network}, ReadOnly: readOnly,
	})
	if s.options.Modules != nil {
		modules = append(modules, s.options.Modules(client)...)
	}
	return runtime.New(runtime.Options{Modules: append(modules, extra...), MaxSteps: maxSteps,
		OnStatement: s.options.Coverage.onStatement(),
		LookupEnv: func(name string) (string, bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			value, set := s.env[name]
			return value, set
		}})
}

// grants is a [run.Hooks.Grants].
func (s *stage) grants() (files, programs bool) {
	return s.mayUseFiles.Load(), s.hasLocalPrograms.Load() || s.realLocal.Load()
}

// path returns where a path that a test gives leads: as in load, it starts at the test's file.
func (s *stage) path(given string) string {
	if filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(s.folder, given)
}
