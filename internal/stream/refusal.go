package stream

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Refusal is any answer to an upgrade but 101.
type Refusal struct {
	Code    int
	Message string
	// FromCluster is whether the API server or the kubelet judged the request itself.
	// If not, something on the way refused it, or stripped its Upgrade header.
	FromCluster bool
}

func (r *Refusal) Error() string { return r.Message }

// gatewayFailed reports whether a proxy may have passed the request on before it gave up.
func (r *Refusal) gatewayFailed() bool {
	return !r.FromCluster && r.Code >= http.StatusInternalServerError && r.Code != http.StatusNotImplemented
}

func fromCluster(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.FromCluster
}

// readRefusal consumes resp, and waits no longer than patience for its body.
func readRefusal(resp *http.Response, patience time.Duration) *Refusal {
	defer resp.Body.Close()
	defer time.AfterFunc(patience, func() { resp.Body.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the code alone says enough

	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &Refusal{
			Code:        resp.StatusCode,
			Message:     status.Message,
			FromCluster: !strings.EqualFold(status.Message, "Upgrade request required"),
		}
	}
	// The API server passes the kubelet's refusals on as the plain text that they are.
	text := strings.TrimSpace(string(body))
	if strings.HasPrefix(text, "container not found") || strings.HasPrefix(text, "pod does not exist") {
		return &Refusal{Code: resp.StatusCode, Message: text, FromCluster: true}
	}
	if text == "" || len(text) > 200 || strings.HasPrefix(text, "<") {
		return &Refusal{Code: resp.StatusCode, Message: resp.Status}
	}
	return &Refusal{Code: resp.StatusCode, Message: resp.Status + ": " + text}
}
