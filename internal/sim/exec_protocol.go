package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	utilexec "k8s.io/utils/exec"
)

// A Process is the command of an exec request, with its streams.
type Process struct {
	Argv           []string
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer // on a terminal they are one
	// Sizes is nil unless it has a terminal.
	Sizes <-chan remotecommand.TerminalSize
}

// A Runner runs a process to its end. An error means that it could not start.
type Runner func(ctx context.Context, process Process) (exitCode int, err error)

// ServeExec upgrades an exec request, over SPDY or WebSocket, and answers it with what run does.
// After an error nothing has been written.
func ServeExec(w http.ResponseWriter, req *http.Request, run Runner) error {
	if !httpstream.IsUpgradeRequest(req) {
		return errUpgradeRequired
	}
	query := req.URL.Query()
	terminal := query.Get("tty") == "true"
	argv, hasStdin := query["command"], query.Get("stdin") == "true"
	hasStdout, hasStderr := query.Get("stdout") == "true", query.Get("stderr") == "true"
	if !hasStdin && !hasStdout && !hasStderr {
		return notImitated("exec without any stream")
	}
	opening := &opening{ResponseWriter: w, done: make(chan struct{}), patience: time.Second}
	start := func(ctx context.Context, process Process) (int, error) {
		close(opening.done)
		process.Argv = argv
		if !hasStdin {
			process.Stdin = nil
		}
		if !hasStdout {
			process.Stdout = io.Discard
		}
		if terminal {
			process.Stderr = process.Stdout
		} else if !hasStderr {
			process.Stderr = io.Discard
		}
		return run(ctx, process)
	}
	if strings.Contains(req.Header.Get("Sec-WebSocket-Protocol"), protocol.StreamProtocolV5Name) {
		serveV5(w, req, start)
		return nil
	}
	const creationTimeout = 30 * time.Second // the kubelet's
	streams := &remotecommand.Options{Stdin: hasStdin, Stdout: hasStdout, Stderr: hasStderr && !terminal, TTY: terminal}
	remotecommand.ServeExec(opening, req, Runner(start), "", "", "", argv, streams,
		0, creationTimeout, []string{protocol.StreamProtocolV4Name})
	return nil
}

var errUpgradeRequired = errors.New("Upgrade request required") //nolint:staticcheck // the API server's words

// ExecInContainer implements [remotecommand.Executor].
func (run Runner) ExecInContainer(ctx context.Context, _, _, _ string, argv []string,
	stdin io.Reader, stdout, stderr io.WriteCloser,
	terminal bool, sizes <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	process := Process{Stdin: stdin, Stdout: stdout, Stderr: stderr}
	if terminal {
		process.Sizes = sizes
	}
	code, err := run(ctx, process)
	if err == nil && code != 0 {
		return utilexec.CodeExitError{Err: fmt.Errorf("error executing command %v, exit code %d", argv, code), Code: code}
	}
	return err
}

// serveV5 speaks the protocol that the runtimes' library leaves to the API server's translator.
func serveV5(w http.ResponseWriter, req *http.Request, run Runner) {
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{protocol.StreamProtocolV5Name: {
		Binary: true,
		Channels: []wsstream.ChannelType{
			wsstream.ReadChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel,
		},
	}})
	_, streams, err := conn.Open(w, req)
	if err != nil {
		return
	}
	defer conn.Close()
	status := metav1.Status{Status: metav1.StatusFailure}
	process := Process{
		Stdin: streams[protocol.StreamStdIn], Stdout: streams[protocol.StreamStdOut], Stderr: streams[protocol.StreamStdErr],
	}
	switch code, err := run(req.Context(), process); {
	case err != nil:
		status.Reason, status.Message = metav1.StatusReasonInternalError, err.Error()
	case code != 0:
		status.Reason = protocol.NonZeroExitCodeReason
		status.Details = &metav1.StatusDetails{
			Causes: []metav1.StatusCause{{Type: protocol.ExitCodeCauseType, Message: strconv.Itoa(code)}},
		}
	default:
		status.Status = metav1.StatusSuccess
	}
	_ = json.NewEncoder(streams[protocol.StreamErr]).Encode(status) // the client has gone
}
