//go:build unix

package builtins_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/record"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

// Canaries are secrets that are made up, so that any part of one can be recognised wherever it turns up.
type canaries struct {
	env       map[string]string
	manifests string
	parts     map[string]bool
}

// partSize is how many bytes of a canary, or of its base64, count as a leak.
const partSize = 10

var canaryShapes = []string{"key", "env file", "JSON", "variable", "annotation"}

func newCanaries(random *rand.Rand, objects string) *canaries {
	c := &canaries{parts: map[string]bool{}}
	draw := func(length int) string {
		// Some of these are escaped in URLs, so the test sees whether that form is hidden too.
		const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
		text := "c" // so that none is an absolute path
		for range length - 1 {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		forms := []string{text}
		for skipped := range 3 {
			forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(text[skipped:])))
		}
		for _, form := range forms {
			for i := range len(form) - partSize {
				c.parts[form[i:i+partSize]] = true
			}
		}
		return text
	}
	key := "-----BEGIN PRIVATE KEY-----\n"
	for _, length := range []int{64, 64, 64, 64, 64, 64, 64, 64, 24} {
		key += draw(length) + "\n"
	}
	token := draw(20)
	c.env = map[string]string{
		"DB_PASSWORD": draw(50), "CREDENTIALS": fmt.Sprintf(`{"user": "shop", "client_secret": %q}`, draw(24)),
	}
	c.manifests = objects + "---\n" + fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {pem: %q, env: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: annotated, annotations: {kapp.k14s.io/original: %q}}, stringData: {token: %q}}`,
		key+"-----END PRIVATE KEY-----\n", "USER=shop\nDB_PASSWORD="+draw(16)+"\n",
		fmt.Sprintf(`{"kind":"Secret","stringData":{"token":%q,"old":%q}}`, token, draw(20)), token)
	return c
}

// leakIn returns the surroundings of the first part of a canary in text, or "".
func (c *canaries) leakIn(text string) string {
	for i := range len(text) - partSize + 1 {
		if c.parts[text[i:i+partSize]] {
			return text[max(0, i-150):min(len(text), i+60)]
		}
	}
	return ""
}

// A transcript is text that many goroutines write.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A tattler notes the URL of each request. If it refuses, it turns down those with a body in words that quote that,
// as an admission webhook may.
type tattler struct {
	next    http.RoundTripper // nil stands for a service that takes everything
	urls    io.Writer
	refuses bool
}

func (t tattler) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t tattler) RoundTrip(req *http.Request) (*http.Response, error) {
	address, _ := url.QueryUnescape(req.URL.String())
	fmt.Fprintln(t.urls, address)
	answer := httptest.NewRecorder()
	switch {
	case t.refuses && t.next == nil:
		return nil, errors.New("cannot send " + req.Header.Get("Token"))
	case t.refuses && req.ContentLength > 0 && strings.Contains(req.URL.Path, "/secrets"):
		body, _ := io.ReadAll(req.Body)
		answer.Header().Set("Content-Type", "application/json")
		answer.WriteHeader(http.StatusBadRequest)
		json.NewEncoder(answer).Encode(map[string]any{
			"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 400, "message": "denied: " + string(body),
		})
	case t.next != nil:
		return t.next.RoundTrip(req)
	}
	return answer.Result(), nil
}

// A canaryTrial is one call of a builtin, in a cluster of its own.
type canaryTrial struct {
	builtin, code string
	shape         string
	failing       bool // commands exit with an error, and servers refuse
	addressed     bool // the script has itself put the canary's text in what a request is for
}

// run returns all the places that a secret must stay out of, by name, and the run's error.
func (trial canaryTrial) run(t *testing.T, c *canaries, prelude string) (places map[string]string, failure error) {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	testkit.Must(t, cluster.Add(c.manifests))
	time.Sleep(10 * time.Second) // on the test's clock, for the pod to start

	var stderr, audit, urls, hooked transcript
	logger := slog.New(slog.NewTextHandler(&stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	recorder, config, folder := record.New(logger), cluster.Config(), t.TempDir()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tattler{next, &urls, trial.failing} })
	config.Wrap(recorder.Transport("default"))
	client, err := core.New(config, core.Options{Logger: logger, Audit: core.NewAudit(&audit), DebugImage: "busybox"})
	testkit.Must(t, err)
	defer client.Close()

	modules := builtins.Modules(builtins.Options{
		Client: client, LocalFiles: true, LocalCommands: true,
		HTTP:     &http.Client{Transport: tattler{nil, &urls, trial.failing}},
		Contexts: func() ([]string, string, error) { return []string{"a"}, "a", nil },
	})
	rt := runtime.New(runtime.Options{
		Modules: append(modules, runtime.Module{Values: starlark.StringDict{
			"SHAPE": starlark.String(trial.shape), "FAILING": starlark.Bool(trial.failing),
			"FOLDER": starlark.String(folder),
		}}),
		LookupEnv: func(name string) (string, bool) { return c.env[name], c.env[name] != "" },
	})
	program, err := rt.Compile(runtime.Text("canary.star", prelude+"\ndef main():\n    return "+trial.code))
	testkit.Must(t, err)
	ctx, cancel := context.WithTimeout(recorder.Observe(t.Context()), time.Minute)
	defer cancel()
	ctx = core.WithActionHook(ctx, func(ctx context.Context, action core.Action, do func(context.Context) error) error {
		diff, diffErr := action.Diff(ctx)
		err := do(ctx)
		fmt.Fprintln(&hooked, action, diff, diffErr, err, fault.HintOf(err))
		return err
	})
	result, failure := rt.Run(ctx, program, runtime.RunOptions{
		Stderr: &stderr, Logger: logger,
		Confirm: func(_ context.Context, prompt string) (bool, error) {
			_, err := io.WriteString(&stderr, prompt)
			return true, err
		},
	})

	testkit.Must(t, recorder.Save(filepath.Join(folder, "run.yaml")))
	recording, err := os.ReadFile(filepath.Join(folder, "run.yaml"))
	testkit.Must(t, err)
	places = map[string]string{
		"stderr": stderr.String(), "the audit log": audit.String(), "the recording": string(recording), "a hook": hooked.String(),
	}
	if !trial.addressed {
		places["a URL"] = urls.String()
	}
	if failure != nil {
		places["the error"] = failure.Error() + fault.HintOf(failure) + fault.Report(failure)
	}
	if trial.builtin == "k8s.diff" {
		places["the diff"] = result.Value.String()
	}
	return places, failure
}

// A callable is a builtin, a method or a library's function, and the expression that gives it.
type callable struct {
	reference.Entry
	expression string
	load       string // the statement that the expression needs, if any
	declared   bool   // false for one of go.starlark.net's, which takes any arguments
}

func allCallables() (all []callable) {
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{})})
	for _, module := range rt.Modules() {
		for _, entry := range reference.Entries(module) {
			fn := callable{Entry: entry, expression: entry.Name, declared: true}
			if file, function, _ := strings.Cut(entry.Name, "."); module.Files != nil {
				fn.load, fn.expression = fmt.Sprintf(`load("@std/%s.star", loaded = %q)`, file, function), "loaded"
			}
			all = append(all, fn)
		}
		for _, name := range module.Values.Keys() {
			if _, isFunction := module.Values[name].(starlark.Callable); isFunction {
				name = strings.TrimPrefix(module.Name+"."+name, ".")
				all = append(all, callable{Entry: reference.Entry{Name: name, Params: "*args"}, expression: name})
			}
		}
		for _, t := range module.Types {
			for _, method := range t.Methods {
				entry := reference.Entry{Name: t.Name + "." + method.Name, Params: method.Params}
				expression := canaryReceivers[t.Name] + "." + method.Name
				all = append(all, callable{Entry: entry, expression: expression, declared: true})
			}
		}
	}
	return all
}

// trials returns a builtin's call with each shape, as it succeeds and as it fails. Then it returns that call with
// a canary as each of the parameters in turn, which is how most builtins are made to fail.
func (fn callable) trials(random *rand.Rand) (usual, misused []canaryTrial) {
	start := fmt.Sprintf("call(%s, arguments(%s)", fn.expression, canaryCalls[fn.Name])
	for _, shape := range canaryShapes {
		for _, failing := range []bool{false, true} {
			if fn.declared {
				usual = append(usual, canaryTrial{builtin: fn.Name, code: start + ")", shape: shape, failing: failing})
			}
		}
	}
	for i, param := range typing.ParseParams(fn.Params) {
		place := fmt.Sprintf("%d, %q", i, param.Name)
		switch {
		case param.Name == "":
			continue
		case param.Stars == "*":
			place = fmt.Sprintf("%d, None", i)
		}
		values := []string{"secret(S)", []string{"TEXT", "TEXT", "PART", "[TEXT]", "{PART: TEXT}"}[random.IntN(5)]}
		if param.Name == "command" || param.Name == "args" && param.Stars == "" {
			values = []string{"secret(S)", "[secret(S)]"} // a string that the script makes a word of a command is not kept
		}
		for _, value := range values {
			misused = append(misused, canaryTrial{
				builtin: fn.Name, code: fmt.Sprintf("%s, %s, %s)", start, place, value),
				shape:     canaryShapes[random.IntN(len(canaryShapes))],
				addressed: !strings.Contains(value, "secret(") && slices.Contains(addressing, param.Name),
			})
		}
	}
	return usual, misused
}

// drawn returns all trials, or for a quick run a fifth of them. They are drawn in pairs, as the usual ones come: a call
// that succeeds, and the same as it fails.
func drawn(random *rand.Rand, trials []canaryTrial) (chosen []canaryTrial) {
	pairs := slices.Collect(slices.Chunk(trials, 2))
	for _, i := range random.Perm(len(pairs))[:testkit.Seeds((len(pairs)+4)/5, len(pairs))] {
		chosen = append(chosen, pairs[i]...)
	}
	return chosen
}

func TestNoBuiltinLeaksACanary(t *testing.T) {
	prelude, err := os.ReadFile("testdata/canaries/prelude.star")
	testkit.Must(t, err)
	objects, err := os.ReadFile("testdata/canaries/cluster.yaml")
	testkit.Must(t, err)
	t.Chdir(t.TempDir()) // a canary that is passed as a path becomes a file
	random, lots := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(1, 2))
	c, callables := newCanaries(random, string(objects)), allCallables()
	for _, fn := range callables {
		if _, isCovered := canaryCalls[fn.Name]; fn.declared && !isCovered {
			t.Errorf("%s is not in canaryCalls, so nothing shows that it keeps secrets", fn.Name)
			continue
		}
		usual, misused := fn.trials(random)
		usual, misused = drawn(lots, usual), drawn(lots, misused)
		t.Run(fn.Name, func(t *testing.T) {
			t.Parallel()
			for i, trial := range slices.Concat(usual, misused) {
				var places map[string]string
				var failure error
				synctest.Test(t, func(t *testing.T) { places, failure = trial.run(t, c, string(prelude)+fn.load) })
				if failure != nil && i < len(usual) && !trial.failing && !slices.Contains(neverSucceed, fn.Name) {
					t.Errorf("%+v was to succeed: %v", trial, failure)
				}
				for _, name := range slices.Sorted(maps.Keys(places)) {
					if leak := c.leakIn(places[name]); leak != "" {
						t.Errorf("%+v leaks into %s: %q", trial, name, leak)
					}
				}
			}
		})
	}
}
