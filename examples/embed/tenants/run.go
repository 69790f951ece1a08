//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"go.starlark.net/starlark"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/runtime"
)

// runScript is the process of one run. It reads the script from stdin, and returns the exit status.
func runScript(user, namespace string) int {
	code, err := run(user, namespace)
	if failure, ok := errors.AsType[*runtime.Error](err); ok {
		fmt.Print(failure.Report())
	} else if err != nil {
		fmt.Println("error:", err)
	}
	return code
}

func run(user, namespace string) (exitCode int, _ error) {
	if err := limitMemory(); err != nil {
		return 1, err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return 1, err
	}
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	const auditDescriptor = 3
	client, err := core.New(config, core.Options{
		Namespace: namespace, AllowedNamespaces: []string{namespace},
		Audit: core.NewAudit(os.NewFile(auditDescriptor, "the audit log")),
	})
	if err != nil {
		return 1, err
	}
	defer client.Close()

	starlark.CompareLimit = 200 // as == must reach the bottom of a Deployment
	// The client is all that is granted, and a Source with no Open can load no file.
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	program, err := rt.Compile(runtime.Source{Path: "script.star", Text: os.Stdin})
	if err != nil {
		return 1, err
	}
	ctx, stop := signal.NotifyContext(core.WithActionHook(context.Background(), refuseForwards), syscall.SIGTERM)
	defer stop()
	result, err := rt.Run(ctx, program, runtime.RunOptions{
		Stdout: os.Stdout, Stderr: os.Stdout, Logger: slog.New(slog.NewTextHandler(os.Stdout, nil)), Grace: grace,
	})
	if err != nil {
		return result.ExitCode, err
	}
	value, err := result.JSON()
	if err != nil {
		return 1, err
	}
	if string(value) != "null" {
		fmt.Println(string(value))
	}
	return result.ExitCode, nil
}

// refuseForwards keeps a script from opening a port here, through which any other process could reach its pods.
func refuseForwards(ctx context.Context, action core.Action, do func(context.Context) error) error {
	if action.Name == "forward" {
		return errors.New("this service opens no ports")
	}
	return do(ctx)
}

// limitMemory ends this process when it asks for maxMemory more than it has now.
//
// The limit is on address space, of which Go has reserved much at its start. One on data would miss
// a single huge allocation, as Go reserves that first and only then makes it writable.
func limitMemory() error {
	statistics, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statistics), &pages); err != nil {
		return err
	}
	debug.SetMemoryLimit(maxMemory / 2)                 // so that garbage is collected in time
	limit := pages*uint64(os.Getpagesize()) + maxMemory //nolint:gosec // a page's size is positive
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})
}
