package testrun

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lease"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/tools/rights"
)

// An injector stands between one run of a runbook and its clusters. It notes each step, and lets the test's
// fault strike. It works on the client's side, as only there a request is known by the line that has made it.
type injector struct {
	stage  *stage
	run    *runbookRun
	rights *rights.Run
	stop   context.CancelCauseFunc
	isDead atomic.Bool
	// refusedCommand is the one, if any, all of whose requests are refused.
	refusedCommand atomic.Pointer[command.Call]

	mu    sync.Mutex
	links []*link
}

// A link is an injector's way to one cluster. The injector's mutex guards what an outage changes.
type link struct {
	*injector
	cluster          *sim.Cluster
	key, contextName string
	connections      *connrotation.Dialer

	upAgain time.Time
	streams []context.CancelFunc // of the watches and the logs
	missed  map[string]bool      // the watches that an outage has touched, and that are yet to be told
}

// link returns the way to a cluster, for the client that has contextName.
func (in *injector) link(cluster *sim.Cluster, key, contextName string) *rest.Config {
	config := cluster.Config()
	l := &link{
		injector: in, cluster: cluster, key: key, contextName: contextName,
		connections: connrotation.NewDialer(config.Dial), missed: map[string]bool{},
	}
	config.Dial = l.connections.DialContext
	config.Wrap(api.Layer(l.roundTrip))
	in.mu.Lock()
	defer in.mu.Unlock()
	in.links = append(in.links, l)
	return config
}

// linkOf returns the one that an effect takes, or nil.
func (in *injector) linkOf(e *effect.Effect) *link {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, l := range in.links {
		if e.Policy != nil && e.Policy.Context == l.contextName {
			return l
		}
	}
	return nil
}

var errOutage = errors.New("connection refused")

// sigterm is the cause with which a runbook is stopped.
type sigterm struct{}

func (sigterm) Error() string { return "stopped by SIGTERM" }
func (sigterm) ExitCode() int { return 143 }

// newStep notes a step, and returns the kind of fault that is to strike it, or "".
func (l *link) newStep(ctx context.Context, kind stepKind, verb, target, what string) (*step, faultKind) {
	site := run.From(ctx).Site
	file, err := filepath.Rel(l.stage.folder, site.File)
	if err != nil {
		file = site.File
	}
	place := fmt.Sprintf("%s:%d", filepath.ToSlash(file), site.Line)
	key := stepKey{place: place, verb: verb, target: path.Join(l.key, randomPart.ReplaceAllString(target, ""))}
	e := effect.Of(ctx)
	return l.stage.trial.note(&step{
		stepKey: key, site: site, what: inContext(run.From(ctx).Secrets.HideInCommand(what), l.key), kind: kind,
		run: l.run.number, endsRun: e != nil && e.OnLock && e.Name == "unlock",
	})
}

// isDebug reports whether a command is a debug container. That is made of ordinary requests, which are its steps.
func isDebug(call *command.Call) bool { return strings.HasPrefix(call.Action.Name, "debug") }

// observe stands at the gate, where each command is one step. The steps of any other effect are its requests.
func (in *injector) observe(ctx context.Context, action *effect.Effect, do func(context.Context) error) error {
	call, l := command.CallOf(action), in.linkOf(action)
	switch {
	case in.isDead.Load():
		return run.ErrKilled
	case l == nil:
		return do(ctx)
	case action.OnLock:
		defer in.run.noteLock(action, l.key)
	}
	if call == nil {
		return do(ctx)
	}
	text := cmp.Or(action.Path, sim.Command{Argv: action.Command}.Text())
	defer in.run.noteCommand(ctx, l.key, call, text)
	if isDebug(call) {
		return do(ctx)
	}
	what := fmt.Sprintf("the command %.80q in %s", text, call.Container.Pod)
	if action.Command == nil {
		what = call.String()
	}
	noted, strikes := l.newStep(ctx, commandStep, action.Name, call.Container.Pod, what)
	cut := sim.Cut{Pod: call.Container.Pod, Command: text, After: in.stage.options.Deadline}
	switch strikes {
	case killedMidway, killedMidway + thenRolledBack:
		cut.After = in.stage.trial.fault.duration / 2
		defer l.cluster.CutExecAndCall(cut, in.kill)()
	case cutMidway:
		cut.After = in.stage.trial.fault.duration / 2
		fallthrough
	case answerLost:
		defer l.cluster.CutExec(cut)()
	case refused:
		in.refusedCommand.Store(call)
	case outage:
		l.beginOutage()
	}
	began := time.Now()
	err := do(ctx)
	noted.duration = time.Since(began)
	in.stage.checkAlways(true)
	if strikes == terminated {
		in.stop(sigterm{})
	} else if strikes.kills() {
		in.kill()
	}
	return err
}

// roundTrip is a layer of the transport of the runbook's client.
func (l *link) roundTrip(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	ctx := req.Context()
	r, isForObject := api.RequestOf(ctx)
	if isForObject {
		l.rights.Note(ctx, r)
	}
	if r.Verb() == "watch" {
		// A wait that its list has satisfied closes its watch as that opens. Which comes first must not decide
		// whether this is a step.
		if err := clock.Sleep(ctx, time.Microsecond); err != nil {
			return nil, err
		}
	}
	if l.isDead.Load() {
		return nil, run.ErrKilled
	}
	var strikes faultKind
	noted := &step{}
	switch call := command.CallOf(effect.Of(ctx)); {
	case call != nil && call == l.refusedCommand.Load():
		strikes = refused
	case isForObject && (call == nil || isDebug(call)) && !lease.IsRenewal(ctx):
		noted, strikes = l.newStep(ctx, kindOf(r), r.Verb(), requestTarget(r), describeRequest(r))
	}
	switch strikes {
	case refused:
		return refusal(apierrors.NewServiceUnavailable("the server is currently unable to handle the request")), nil
	case outage:
		l.beginOutage()
	}
	if resp, err := l.duringOutage(req, r); resp != nil || err != nil {
		return resp, err
	}

	resp, err := l.send(req, r, next)
	if err == nil {
		l.rights.NoteAnswer(ctx, r, resp.StatusCode)
	}
	if err == nil && kindOf(r) == writeStep {
		noted.wasRefused = resp.StatusCode >= http.StatusMultipleChoices
		l.run.noteWrite(ctx, l.key, r, resp.StatusCode)
		l.stage.checkAlways(false)
	}
	switch {
	case strikes == terminated:
		l.stop(sigterm{})
	case strikes.kills():
		l.kill()
	}
	if (strikes == answerLost || strikes.kills()) && err == nil {
		return nil, errors.Join(io.ErrUnexpectedEOF, resp.Body.Close())
	}
	return resp, err
}

func isStream(r api.Request) bool { return r.Verb() == "watch" || r.Query.Get("follow") == "true" }

// send keeps the way to cut a stream. Any other answer is read at once, so that a signal cannot take it away.
func (l *link) send(req *http.Request, r api.Request, next http.RoundTripper) (*http.Response, error) {
	if isStream(r) {
		ctx, cut := context.WithCancel(req.Context())
		l.mu.Lock()
		l.streams = append(l.streams, cut)
		l.mu.Unlock()
		return next.RoundTrip(req.WithContext(ctx))
	}
	resp, err := next.RoundTrip(req)
	if err != nil || r.IsUpgrade() {
		return resp, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	whole := *resp
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

func (l *link) beginOutage() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.upAgain = time.Now().Add(outageLength)
	for _, cut := range l.streams {
		cut()
	}
}

// duringOutage returns how a request fails because of an outage, if it does.
func (l *link) duringOutage(req *http.Request, r api.Request) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	watch := fmt.Sprint(run.From(req.Context()).Site, req.URL.Path,
		r.Query["labelSelector"], r.Query["fieldSelector"])
	switch {
	case time.Now().Before(l.upAgain):
		l.missed[watch] = l.missed[watch] || r.Verb() == "watch"
		if run.From(req.Context()).Site.Deferred {
			l.stage.trial.deferredStruck.Store(true)
		}
		return nil, errOutage
	case r.Verb() == "watch" && l.missed[watch]:
		delete(l.missed, watch)
		return refusal(apierrors.NewResourceExpired("too old resource version")), nil
	}
	return nil, nil
}

func refusal(err error) *http.Response {
	answer := httptest.NewRecorder()
	sim.WriteError(answer, err)
	return answer.Result()
}

func kindOf(r api.Request) stepKind {
	if r.Method != "" && !r.Harmless {
		return writeStep
	}
	return readStep
}

// nameOf returns that of the object which a request is for, or the start of one that the server is to make up.
func nameOf(r api.Request) string {
	var sent metav1.PartialObjectMetadata
	if r.Name == "" && json.Unmarshal(r.Body, &sent) == nil {
		return cmp.Or(sent.Name, sent.GenerateName)
	}
	return r.NameForRBAC()
}

func requestTarget(r api.Request) string {
	return path.Join(r.Resource.Resource, randomPart.ReplaceAllString(nameOf(r), ""), r.Subresource)
}

func describeRequest(r api.Request) string {
	object := r.Resource.Resource
	if name := nameOf(r); name != "" {
		object = strings.ToLower(r.Resource.Kind) + " " + name
	}
	switch {
	case r.Path != "":
		return "the reading of " + r.Path
	case r.Subresource == "eviction":
		return "the eviction of " + object
	case r.Subresource != "":
		return fmt.Sprintf("the request for the %s of %s", r.Subresource, object)
	}
	nouns := map[string]string{"get": "reading", "create": "creation", "delete": "deletion", "put": "update"}
	return fmt.Sprintf("the %s of %s", cmp.Or(nouns[r.Verb()], r.Verb()), object)
}
