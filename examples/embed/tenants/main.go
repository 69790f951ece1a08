//go:build linux

// Command tenants is a service that runs other people's scripts, each under its sender's identity and in one namespace.
// Nothing inside a process can cap a script's memory, or stop every computation, so each run gets a process of its own.
// It writes the audit log to stderr.
//
//	go run ./examples/embed/tenants 127.0.0.1:8080
//	curl -H 'X-Forwarded-User: alice' --data-binary @ops.star '127.0.0.1:8080/shop?timeout=30s'
//
// It believes that header, so it belongs behind a proxy that logs users in and sets it. Its own credentials
// need the right to impersonate them, and no other.
package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxRuns     = 8 // at a time, so that all of them together have a limit too
	maxMemory   = 512 << 20
	maxScript   = 1 << 20
	maxOutput   = 1 << 20
	maxDuration = 10 * time.Minute
	// grace is what a run that is told to stop gets for its deferred calls. It is killed a second later.
	grace = 3 * time.Second
)

func main() {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "run":
		os.Exit(runScript(os.Args[2], os.Args[3]))
	case len(os.Args) == 2:
		fmt.Fprintln(os.Stderr, "error:", serve(os.Args[1]))
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, "usage: tenants ADDRESS")
	os.Exit(2)
}

func serve(address string) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "listening on", listener.Addr())
	routes := http.NewServeMux()
	routes.Handle("POST /{namespace}", http.MaxBytesHandler(service{semaphore.NewWeighted(maxRuns)}, maxScript))
	return (&http.Server{Handler: routes, ReadTimeout: time.Minute}).Serve(listener)
}

type service struct{ places *semaphore.Weighted }

func (s service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	user := req.Header.Get("X-Forwarded-User")
	if user == "" { // or the run would have the service's own rights
		http.Error(w, "the request names no user", http.StatusUnauthorized)
		return
	}
	timeout, err := time.ParseDuration(cmp.Or(req.URL.Query().Get("timeout"), maxDuration.String()))
	if err != nil || timeout <= 0 || timeout > maxDuration {
		http.Error(w, fmt.Sprint("the timeout must be such as 30s, and at most ", maxDuration), http.StatusBadRequest)
		return
	}
	script, err := io.ReadAll(req.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if !s.places.TryAcquire(1) {
		http.Error(w, "too many scripts are running: try again later", http.StatusTooManyRequests)
		return
	}
	defer s.places.Release(1)

	ctx, cancel := context.WithTimeoutCause(req.Context(), timeout, fmt.Errorf("it took more than %s", timeout))
	defer cancel()
	output, err := runInProcess(ctx, user, req.PathValue("namespace"), script)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		output = fmt.Appendf(output, "the run has failed: %v\n", err)
	}
	_, _ = w.Write(output) // the caller has gone
}

// runInProcess has this program run a script, and returns what that has printed.
func runInProcess(ctx context.Context, user, namespace string, script []byte) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	output, crash := &limitedBuffer{stop: stop}, &limitedBuffer{stop: stop}
	child := exec.CommandContext(ctx, "/proc/self/exe", "run", user, namespace) //nolint:gosec // they stay arguments
	child.Stdin, child.Stdout, child.Stderr = bytes.NewReader(script), output, crash
	child.ExtraFiles = []*os.File{os.Stderr} // for the audit log
	// Each thread reserves memory, which counts against the limit.
	child.Env = append(os.Environ(), "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = grace + time.Second

	err := child.Run()
	switch report := string(crash.kept); { // its stacks are not for the script's sender
	case strings.Contains(report, "out of memory"), strings.Contains(report, "cannot allocate memory"):
		err = fmt.Errorf("it used up its %d MiB of address space, and made no deferred calls", maxMemory>>20)
	case ctx.Err() != nil:
		err = fmt.Errorf("%w (%v)", context.Cause(ctx), child.ProcessState)
	}
	return output.kept, err
}

// A limitedBuffer stops a run that writes too much.
type limitedBuffer struct {
	kept []byte
	stop context.CancelCauseFunc
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	room := maxOutput - len(b.kept)
	if len(p) > room {
		b.stop(fmt.Errorf("it printed more than %d MiB", maxOutput>>20))
	}
	b.kept = append(b.kept, p[:min(len(p), room)]...)
	return len(p), nil
}
