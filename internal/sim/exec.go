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

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	utilexec "k8s.io/utils/exec"
)

func (c *Cluster) serveExec(w http.ResponseWriter, r call) error {
	c.mu.Lock()
	pod, err := c.pod(r.key())
	c.mu.Unlock()
	if err != nil {
		return err
	}
	name := r.URL.Query().Get("container")
	image, exists := imageOf(pod, name)
	if !exists {
		return fmt.Errorf("container %s is not valid for pod %s", name, pod.Name)
	}
	return ServeExec(w, r.Request, func(_ context.Context, process Process) (int, error) {
		if err := c.admitProcess(); err != nil {
			return 0, err
		}
		defer c.processes.Done()
		process.Image = image
		code, err := c.run(c.lifetime, process) // a command outlives its connection
		if err != nil {
			err = fmt.Errorf("failed to exec in container: OCI runtime exec failed: exec failed: unable to start container process: %w", err)
		}
		return code, err
	})
}

// admitProcess counts one more process, unless the cluster is closing.
func (c *Cluster) admitProcess() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() == nil {
		c.processes.Add(1)
	}
	return c.lifetime.Err()
}

func imageOf(pod *corev1.Pod, name string) (string, bool) {
	images := map[string]string{}
	for _, container := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
		images[container.Name] = container.Image
	}
	for _, container := range pod.Spec.EphemeralContainers {
		images[container.Name] = container.Image
	}
	image, exists := images[name]
	return image, exists
}

// ServeExec upgrades an exec request, over SPDY or WebSocket, and answers it with what run does.
// After an error nothing has been written.
func ServeExec(w http.ResponseWriter, req *http.Request, run Runner) error {
	if !httpstream.IsUpgradeRequest(req) {
		return errUpgradeRequired
	}
	query := req.URL.Query()
	e := executor{run: run, argv: query["command"], stdin: query.Get("stdin") == "true"}
	if strings.Contains(req.Header.Get("Sec-WebSocket-Protocol"), protocol.StreamProtocolV5Name) {
		e.serveV5(w, req)
		return nil
	}
	const creationTimeout = 30 * time.Second // the kubelet's
	remotecommand.ServeExec(w, req, e, "", "", "", nil, &remotecommand.Options{Stdin: e.stdin, Stdout: true, Stderr: true},
		0, creationTimeout, []string{protocol.StreamProtocolV4Name})
	return nil
}

var errUpgradeRequired = errors.New("Upgrade request required") //nolint:staticcheck // the API server's words

type executor struct {
	run   Runner
	argv  []string
	stdin bool
}

// ExecInContainer implements [remotecommand.Executor].
func (e executor) ExecInContainer(ctx context.Context, _, _, _ string, _ []string, stdin io.Reader, stdout, stderr io.WriteCloser,
	_ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	code, err := e.execute(ctx, stdin, stdout, stderr)
	if err == nil && code != 0 {
		return utilexec.CodeExitError{Err: fmt.Errorf("error executing command %v, exit code %d", e.argv, code), Code: code}
	}
	return err
}

func (e executor) execute(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	if !e.stdin {
		stdin = nil
	}
	return e.run(ctx, Process{Argv: e.argv, Stdin: stdin, Stdout: stdout, Stderr: stderr})
}

// serveV5 speaks the protocol that the runtimes' library leaves to the API server's translator.
func (e executor) serveV5(w http.ResponseWriter, req *http.Request) {
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{protocol.StreamProtocolV5Name: {
		Binary:   true,
		Channels: []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel},
	}})
	_, streams, err := conn.Open(w, req)
	if err != nil {
		return
	}
	defer conn.Close()
	status := metav1.Status{Status: metav1.StatusFailure}
	switch code, err := e.execute(req.Context(), streams[protocol.StreamStdIn], streams[protocol.StreamStdOut], streams[protocol.StreamStdErr]); {
	case err != nil:
		status.Reason, status.Message = metav1.StatusReasonInternalError, err.Error()
	case code != 0:
		status.Reason = protocol.NonZeroExitCodeReason
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: protocol.ExitCodeCauseType, Message: strconv.Itoa(code)}}}
	default:
		status.Status = metav1.StatusSuccess
	}
	_ = json.NewEncoder(streams[protocol.StreamErr]).Encode(status) // the client has gone
}
