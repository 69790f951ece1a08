package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientgo "k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	utilexec "k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/remotecommand"
)

var executorSeeds = flag.Uint64("executor-seeds", testkit.Seeds[uint64](60, 250), "how many random calls both executors get")

// A library has the constructors of client-go's package remotecommand, or of kstar's.
type library struct {
	spdy       func(*rest.Config, string, *url.URL) (clientgo.Executor, error)
	webSocket  func(*rest.Config, string, string) (clientgo.Executor, error)
	transports func(http.RoundTripper, spdy.Upgrader, string, *url.URL) (clientgo.Executor, error)
}

var (
	clientGosLibrary = library{clientgo.NewSPDYExecutor, clientgo.NewWebSocketExecutor, clientgo.NewSPDYExecutorForTransports}
	kstarsLibrary    = library{remotecommand.NewSPDYExecutor, remotecommand.NewWebSocketExecutor, remotecommand.NewSPDYExecutorForTransports}
)

// An executorCall is all that a program chooses.
type executorCall struct {
	seed, constructor string
	config            *rest.Config
	url               *url.URL
	stdin             []byte
	trusts            bool // it calls TrustStatus, if the executor is kstar's
}

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomExecutorCall(random *rand.Rand, c *testkit.Cluster, front *recordingFront) executorCall {
	call := executorCall{
		constructor: anyOf(random, "SPDY", "SPDY", "WebSocket", "transports"), config: front.randomConfig(random),
		trusts: random.IntN(5) == 0,
	}
	script := fmt.Sprintf(`printf '%%s|' "$@"; seq %d; seq %d >&2`, anyOf(random, 0, 1, 3000), anyOf(random, 0, 2, 1000))
	query := url.Values{}
	for _, name := range anyOf(random, []string{"stdout", "stderr"}, []string{"stdout", "stderr"}, []string{"stdout"}, []string{"stderr"}) {
		query.Set(name, "true")
	}
	switch mode := random.IntN(6); {
	case mode < 2:
		call.stdin = make([]byte, anyOf(random, 0, 1, 700, 200_000))
		for i := range call.stdin {
			call.stdin[i] = byte(random.Uint32())
		}
		query.Set("stdin", "true")
		script += "; cat"
	case mode == 2: // which the simulator refuses
		query, script = url.Values{"stdout": {"true"}, "tty": {"true"}}, `printf '%s|' "$@"; echo; echo 2 >&2`
	}
	query["command"] = []string{"sh", "-c", fmt.Sprintf("%s; exit %d", script, anyOf(random, 0, 0, 1, 7, 126, 127, 137, 255)), "sh"}
	for range random.IntN(4) {
		query.Add("command", anyOf(random, "", "a b", "é", "%2F&x=+", "'\"\\", "$HOME", "-n", "a\nb", "*"))
	}
	if container := anyOf(random, "", "main", "main", "main", "main", "main", "absent"); container != "" {
		query.Set("container", container)
	}
	maps.Copy(query, anyOf(random, nil, nil, url.Values{"timeout": {"1m0s"}}, url.Values{"cluster": {"a&b", "c"}}))
	call.url, _ = url.Parse(fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s/exec?%s", call.config.Host, c.Namespace,
		anyOf(random, "bb", "bb", "bb", "bb", "bb", "bb", "bb", "absent"), query.Encode()))
	return call
}

func (call executorCall) construct(from library) (clientgo.Executor, error) {
	switch call.constructor {
	case "SPDY":
		return from.spdy(call.config, http.MethodPost, call.url)
	case "WebSocket":
		return from.webSocket(call.config, http.MethodGet, call.url.String())
	}
	transport, upgrader, err := spdy.RoundTripperFor(call.config)
	if err != nil {
		return nil, err
	}
	return from.transports(transport, upgrader, http.MethodPost, call.url)
}

// server is what tells one from another: its address, the credentials, and any config that has a WrapTransport.
func (call executorCall) server() string {
	c := call.config
	name := fmt.Sprint(c.Host, call.url.Query()["cluster"], c.CAFile, c.CertFile, len(c.CertData), c.BearerToken, c.BearerTokenFile, c.Username)
	if c.WrapTransport != nil {
		return name + call.seed
	}
	return name
}

type executorOutcome struct {
	stdout, stderr bytes.Buffer
	err            error
	requests       []arrival
}

func (call executorCall) run(ctx context.Context, executor clientgo.Executor, front *recordingFront) *executorOutcome {
	outcome, query := &executorOutcome{}, call.url.Query()
	streams := clientgo.StreamOptions{Tty: query.Has("tty")}
	for name, stream := range map[string]func(){
		"stdin":  func() { streams.Stdin = bytes.NewReader(call.stdin) },
		"stdout": func() { streams.Stdout = &outcome.stdout },
		"stderr": func() { streams.Stderr = &outcome.stderr },
	} {
		if query.Has(name) {
			stream()
		}
	}
	outcome.err = executor.StreamWithContext(ctx, streams)
	outcome.requests = front.take()
	return outcome
}

// The differences that this test allows are those in docs/embedding.md.
func TestKstarsExecutorsDoWhatClientGosDo(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	if c.Sim != nil { // which has no RBAC
		testkit.Must(t, c.Sim.Refuse(sim.Refusal{User: userWithNoRights}))
	}
	front := newRecordingFront(t, c)
	searches, kinds := map[string]int{}, map[string]bool{}
	for seed := range *executorSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			call := randomExecutorCall(rand.New(rand.NewPCG(seed, 0)), c, front)
			call.seed = t.Name()
			theirExecutor, theirErr := call.construct(clientGosLibrary)
			ourExecutor, ourErr := call.construct(kstarsLibrary)
			testkit.Must(t, cmp.Or(theirErr, ourErr))
			if call.trusts {
				ourExecutor = remotecommand.TrustStatus(ourExecutor)
			}
			theirs := call.run(bounded.Context(t), theirExecutor, front)
			ours := call.run(bounded.Context(t), ourExecutor, front)

			if !bytes.Equal(ours.stdout.Bytes(), theirs.stdout.Bytes()) || !bytes.Equal(ours.stderr.Bytes(), theirs.stderr.Bytes()) {
				t.Errorf("got %.100q and %.100q, want %.100q and %.100q", &ours.stdout, &ours.stderr, &theirs.stdout, &theirs.stderr)
			}
			kinds[compareErrors(t, ours.err, theirs.err)] = true
			if call.compareRequests(t, ours, theirs) && !errors.Is(ours.err, remotecommand.ErrNotStarted) {
				searches[call.server()]++
			}
			if t.Failed() {
				t.Logf("%s, trusting: %t, %s\n%v", call.constructor, call.trusts, call.url, call.config)
			}
		})
	}
	for server, count := range searches {
		if count > 1 {
			t.Errorf("%s was searched for a relay %d times", server, count)
		}
	}
	wantEqual(t, fmt.Sprint(slices.Sorted(maps.Keys(kinds)), len(searches) > 0), "[code refusal success] true")
}

// compareErrors returns which kind of outcome both are.
func compareErrors(t *testing.T, ours, theirs error) string {
	if exit, isExit := theirs.(utilexec.CodeExitError); isExit || theirs == nil { //nolint:errorlint // it must not be wrapped
		if !reflect.DeepEqual(ours, theirs) {
			t.Errorf("got %#v, want %#v", ours, theirs)
		}
		return map[bool]string{true: "success", false: "code"}[exit.Code == 0]
	}
	// Only some releases of client-go keep the API's error, and others put their words before its message.
	reason := apierrors.ReasonForError(theirs)
	if !errors.Is(ours, remotecommand.ErrNotStarted) || reason != "" && reason != apierrors.ReasonForError(ours) ||
		!strings.Contains(withoutVerb(theirs), withoutVerb(ours)) {
		t.Errorf("got %v, want %v", ours, theirs)
	}
	return "refusal"
}

// withoutVerb hides which protocol a refusal is for.
func withoutVerb(err error) string {
	return strings.Replace(err.Error(), "cannot get", "cannot create", 1)
}

// compareRequests reports whether kstar has searched for a relay.
func (call executorCall) compareRequests(t *testing.T, ours, theirs *executorOutcome) (hasSearched bool) {
	wantEqual(t, len(theirs.requests), 1)
	want, commands := theirs.requests[0], 0
	if call.config.UserAgent == "" && call.constructor != "transports" {
		want.sender.Set("User-Agent", "kstar")
	}
	want.sender.Set("Dialer", fmt.Sprint(call.config.Dial != nil && call.constructor != "transports"))
	isRefused := errors.Is(ours.err, remotecommand.ErrNotStarted)
	for _, got := range ours.requests {
		if !reflect.DeepEqual(got.sender, want.sender) || !slices.Equal(got.query["cluster"], want.query["cluster"]) {
			t.Errorf("%s came from %v with %v, want %v with %v", got.path, got.sender, got.query, want.sender, want.query)
		}
		switch {
		case call.trusts || call.constructor == "transports":
		case got.path+"/exec" == want.path:
			continue
		case got.query.Get("container") == "kstar.relay-probe":
			hasSearched = true
			continue
		}
		commands++
		wantQuery := maps.Clone(want.query)
		wantQuery.Set("stdout", "true")
		if !wantQuery.Has("tty") {
			wantQuery.Set("stderr", "true")
		}
		// A pod that is refused is one that could not be read, too.
		isWrapped := !slices.Equal(got.query["command"], want.query["command"])
		if isWrapped && !call.trusts && (wantQuery.Has("stdin") || call.constructor == "transports" || isRefused) {
			wantQuery["command"], wantQuery["stdin"] = got.query["command"], got.query["stdin"]
		}
		if got.path != want.path || got.query.Encode() != wantQuery.Encode() {
			t.Errorf("got %s?%.300s, want %s?%.300s", got.path, got.query.Encode(), want.path, wantQuery.Encode())
		}
	}
	// RBAC may allow the other protocol.
	if commands != 1 && (commands != 2 || !apierrors.IsForbidden(ours.err)) {
		t.Errorf("the command was sent %d times", commands)
	}
	return hasSearched
}
