package wire

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Refusal is any answer to an upgrade but 101.
type Refusal struct {
	Code    int
	Message string
	// FromCluster is whether the API server or the kubelet judged the request itself.
	// If not, something on the way refused it, or stripped its Upgrade header.
	FromCluster bool
	// WebSocketV5 is whether that is the protocol which was asked for.
	WebSocketV5 bool

	status error // the server's own, if it sent one
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.status }

func (r *Refusal) serverFailed() bool {
	return r.Code >= http.StatusInternalServerError && r.Code != http.StatusNotImplemented
}

// byRuleOfAProxy reports whether something on the way would refuse the same request again.
// Caddy answers 502 to an upgrade that it does not know.
func (r *Refusal) byRuleOfAProxy() bool {
	isPassing := r.serverFailed() && r.Code != http.StatusBadGateway || r.Code == http.StatusTooManyRequests ||
		r.Code == http.StatusUnauthorized
	return !r.FromCluster && !isPassing
}

// mayHavePassedOn reports whether a proxy, or the API server, may have given up on the request
// only after the container runtime had it.
func (r *Refusal) mayHavePassedOn() bool {
	return r.serverFailed() && !byKubelet(r.Message) && !strings.Contains(r.Message, "error dialing backend")
}

// byKubelet recognises the kubelet's refusals, which the API server passes on as plain text.
func byKubelet(text string) bool {
	starts := []string{"container not found", "pod does not exist", "rpc error:"}
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) })
}

func fromCluster(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.FromCluster
}

// readRefusal consumes resp, and waits no longer than timeout for its body.
func readRefusal(resp *http.Response, timeout time.Duration) *Refusal {
	defer resp.Body.Close()
	defer time.AfterFunc(timeout, func() { resp.Body.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the code alone says enough

	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &Refusal{
			Code:        resp.StatusCode,
			Message:     status.Message,
			FromCluster: !strings.EqualFold(status.Message, "Upgrade request required"),
			status:      &apierrors.StatusError{ErrStatus: status},
		}
	}
	text := strings.TrimSpace(string(body))
	if byKubelet(text) {
		return &Refusal{Code: resp.StatusCode, Message: text, FromCluster: true}
	}
	if text == "" || len(text) > 200 || strings.HasPrefix(text, "<") {
		return &Refusal{Code: resp.StatusCode, Message: resp.Status}
	}
	return &Refusal{Code: resp.StatusCode, Message: resp.Status + ": " + text}
}
