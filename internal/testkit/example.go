package testkit

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/sim"
)

// ExampleCluster starts a simulator with a pod web-0, labelled app=web, for an Example, which has no test.
func ExampleCluster() (config *rest.Config, stop func()) {
	simulator := sim.New(HostRunner(os.TempDir()))
	simulator.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/api/v1/namespaces/default/pods", strings.NewReader( //nolint:noctx // it is served in place
		`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-0", "labels": {"app": "web"}}, "spec": {"containers": [{"name": "app"}]}}`)))
	server := httptest.NewServer(simulator)
	return &rest.Config{Host: server.URL}, func() {
		simulator.Close()
		server.Close()
	}
}
