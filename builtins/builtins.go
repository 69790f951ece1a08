// Package builtins gives scripts lock, the pod and k8s modules, and fs, http and local for their own machine.
//
//	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
//
// A module declares its builtins in one table. Each unpacks its arguments, makes one call of package core, and wraps
// the result. Errors keep their cause, so [errors.As] finds a [core.ExitError] in what a run returns.
package builtins

import (
	"context"
	"embed"
	"io"
	"net/http"
	goruntime "runtime"
	"sync"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
	"github.com/kstar-run/kstar/stdlib"
)

// Options say what scripts can reach. With the zero value every call that reaches outside is denied.
type Options struct {
	// Client serves the calls that name no context.
	Client *core.Client
	// ClientFor serves the calls that do, and with the name "" the others if Client is nil.
	// It is called for each, from many runs at once, and must give one name the same client.
	ClientFor func(contextName string) (*core.Client, error)
	// Contexts serves k8s.contexts and k8s.current. It returns the names that ClientFor takes, and the one that "" means.
	Contexts func() (names []string, current string, err error)
	// LocalFiles lets scripts read and write any local file, through fs, stdout_file, pod.download and pod.upload.
	LocalFiles bool
	// LocalCommands lets them run any local program, with this process's environment.
	LocalCommands bool
	// Terminal lets pod.shell take over this process's terminal.
	Terminal bool
	// HTTP, if not nil, makes the requests of the http module.
	HTTP *http.Client
	// ReadOnly does for local.exec and http what [core.Options.ReadOnly] does for a cluster.
	ReadOnly bool
	// Progress does for a command's stdout_file, and for a file or a stream as its stdin, what [core.Options.Progress]
	// does.
	Progress func(what string, size int64) io.WriteCloser
}

type clientKey struct{}

// WithClient returns a context whose runs call the cluster through client alone, whatever the [Options] say. So one
// runtime and one program can serve users who each have their own identity, namespace and guard rails.
func WithClient(ctx context.Context, client *core.Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// forRun returns what is granted to the run of a call.
func (h host) forRun(call *runtime.Call) host {
	if client, isOwn := call.Context().Value(clientKey{}).(*core.Client); isOwn {
		h.Client, h.ClientFor, h.Contexts = client, nil, nil
	}
	if grants := run.From(call.Context()).Hooks.Grants; grants != nil {
		h.LocalFiles, h.LocalCommands = grants()
	}
	return h
}

// Modules returns all of them. What is not granted is there, and denied.
func Modules(options Options) []runtime.Module {
	h := host{Options: options, terminalInUse: &sync.Mutex{}}
	modules := []runtime.Module{
		{
			Name:     "pod",
			Doc:      "Runs commands in pods, watches them, debugs them, and says how they are.",
			Builtins: h.podBuiltins(),
			Types:    sharedTypes(), Describe: objectType, Unpacker: unpackerOf,
		},
		{
			Name: "k8s",
			Doc: "Works with objects of any kind, which is spelt as for kubectl: `cm`, `Node`, " +
				"`deployments.apps`. Wherever `kind, name` stands, `\"deploy/web\"` may, or an object that kstar " +
				"returned, and then no later one of its name. Writes are strict: an unknown field is `invalid`. A write whose " +
				"answer does not arrive is `lost`.",
			Builtins: h.k8sBuiltins(),
		},
		h.fsModule(), h.httpModule(), h.localModule(),
		{
			Name: "std", Files: stdlib.Files,
			Doc: "Modules in Starlark, which are inside kstar: `load(\"@std/rollout.star\", \"restart\", \"wait\")`. " +
				"[Their source](../stdlib) is meant to be read, and copied where a runbook needs something else.",
		},
		h.lockModule(),
	}
	for i := range modules {
		modules[i].Literals = literals()
		for j := range modules[i].Builtins {
			builtin := &modules[i].Builtins[j]
			builtin.Fn = orOpaque(*builtin)
			builtin.UsesOnlyCore = true // fs, http and local bring their changes to the same gate as core does
		}
	}
	return modules
}

//go:embed doc
var docFiles embed.FS

// docOf returns the Doc of a builtin for which that is long enough to have a file.
func docOf(name string) string {
	text, _ := docFiles.ReadFile("doc/" + name + ".md") // a test finds a builtin that has no Doc
	return string(text)
}

const onWindows = goruntime.GOOS == "windows"

// A host is what the builtins have been granted.
type host struct {
	Options
	terminalInUse *sync.Mutex
}

// guarded returns the context for an effect that is refused if the host's [Options] are read-only.
func (h host) guarded(ctx context.Context) context.Context {
	return run.With(ctx, func(r *run.Run) { r.ReadOnly = r.ReadOnly || h.ReadOnly })
}

// outside describes a local program or an HTTP request, which changes something unless the call says that it does not.
func outside(name, what string, readOnly bool) *effect.Effect {
	const remedy = "if it changes nothing, pass read_only=True"
	return &effect.Effect{Name: name, What: what, Reach: effect.Outside, ReadOnly: readOnly, Remedy: remedy}
}

func settingsOf(call *runtime.Call) run.Settings {
	return run.From(call.Context()).Settings()
}
