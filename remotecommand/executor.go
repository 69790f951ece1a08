package remotecommand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// An execRequest is what the URL of an exec asks for.
type execRequest struct {
	server          string // with any path under which a proxy serves it
	container       lookup.ContainerInstance
	argv            []string
	stdin, terminal bool
}

var execPath = regexp.MustCompile(`^(.*)/api/v1/namespaces/([^/]+)/pods/([^/]+)/exec$`)

func parseExec(u *url.URL) (_ execRequest, isExec bool) {
	parts := execPath.FindStringSubmatch(u.Path)
	if parts == nil {
		return execRequest{}, false
	}
	query := u.Query()
	isSet := func(name string) bool { // as the API server reads a boolean
		return query.Has(name) && query.Get(name) != "0" && !strings.EqualFold(query.Get(name), "false")
	}
	return execRequest{
		server:    (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: parts[1]}).String(),
		container: lookup.ContainerInstance{Namespace: parts[2], Pod: parts[3], Name: query.Get("container")},
		argv:      query["command"], stdin: isSet("stdin"), terminal: isSet("tty"),
	}, true
}

func parseExecText(text string) (_ execRequest, isExec bool) {
	u, err := url.Parse(text)
	if err != nil {
		return execRequest{}, false
	}
	return parseExec(u)
}

type executor struct {
	config  *rest.Config
	request execRequest
	carrier command.Carrier
}

func newExecutor(config *rest.Config, request execRequest) (Executor, error) {
	e := &executor{config: rest.CopyConfig(config), request: request}
	e.config.Host = request.server
	if _, err := rest.TLSConfigFor(e.config); err != nil { // client-go refuses that here too
		return nil, err
	}
	return e, nil
}

func (e *executor) Stream(options StreamOptions) error {
	return e.StreamWithContext(context.Background(), options)
}

func (e *executor) StreamWithContext(ctx context.Context, options StreamOptions) error {
	client, err := api.New(e.config, api.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	in := e.request.container
	request := command.Request{
		Target: in.Target(), Found: &in, Command: e.request.argv, Carrier: e.carrier,
		Output: capture.Options{Stdout: cmp.Or(options.Stdout, io.Discard), Stderr: cmp.Or(options.Stderr, io.Discard)},
	}
	if e.request.stdin {
		request.Stdin = options.Stdin
	}
	if e.request.terminal {
		request.Terminal = terminalOf(options.TerminalSizeQueue)
	}
	result, err := command.NewClient(client, command.VerifyAuto).Exec(ctx, request)
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case fault.Is(err, fault.Exit):
		return exec.CodeExitError{
			Err: fmt.Errorf("command terminated with exit code %d", result.ExitCode), Code: result.ExitCode,
		}
	case err != nil && ctx.Err() != nil:
		return ctx.Err() // programs compare it with ==
	case refused && result == nil:
		return refusal
	}
	return err
}

func terminalOf(queue TerminalSizeQueue) *wire.Terminal {
	if queue == nil {
		return &wire.Terminal{}
	}
	return &wire.Terminal{Resize: func(ctx context.Context, send func(width, height uint16)) {
		go func() { // Next cannot be called off, so this is not waited for
			for size := queue.Next(); size != nil && ctx.Err() == nil; size = queue.Next() {
				send(size.Width, size.Height)
			}
		}()
	}}
}
