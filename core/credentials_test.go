package core

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// withPlugin returns config with a credential plugin whose tokens are 1, 2, 3 and so on. It runs script first.
func withPlugin(t *testing.T, config *rest.Config, script string) *rest.Config {
	runs := filepath.Join(t.TempDir(), "runs")
	testkit.Must(t, os.WriteFile(runs, nil, 0o600))
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", script + `
			echo >>"$0"
			printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%d"}}' $(wc -l <"$0")`,
			runs},
	}
	return config
}

// lapsing refuses the token of the next request whose method and path hold what, and that token ever after.
func lapsing(what *atomic.Value) testkit.Filter {
	var lapsed atomic.Value
	return func(w http.ResponseWriter, req *http.Request) bool {
		token := req.Header.Get("Authorization")
		if part, _ := what.Load().(string); part != "" && strings.Contains(req.Method+" "+req.URL.Path, part) {
			what.Store("")
			lapsed.Store(token)
		}
		if lapsed.Load() != token {
			return false
		}
		http.Error(w, "lapsed", http.StatusUnauthorized)
		return true
	}
}

func TestATokenThatHasLapsedFailsNoCall(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	var next atomic.Value
	client := hasty(t, c, withPlugin(t, testkit.Gateway(t, c.Config, lapsing(&next)), ""))

	next.Store("GET")
	_, err := client.List(bounded.Context(t), "pods", Selection{})
	testkit.Must(t, err)
	next.Store("POST")
	_, err = client.Create(bounded.Context(t), [][]byte{[]byte(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}`)}, WriteOptions{})
	testkit.Must(t, err)
	next.Store("/exec")
	_, err = client.Exec(bounded.Context(t), Target{Name: "bb"}, ExecOptions{Script: "true"})
	testkit.Must(t, err)
	if next.Load() != "" {
		t.Error("no token has lapsed")
	}
}

func TestALoginDoesNotCountAgainstTheLimitOfARequest(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	hangs := func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/secrets") {
			<-req.Context().Done()
		}
		return false
	}
	var client *Client
	testkit.WithEnoughTime(t, func(limit time.Duration) bool {
		var next atomic.Value
		next.Store("GET")
		slowLogin := fmt.Sprint("sleep ", (2 * limit).Seconds())
		client = hasty(t, c, withPlugin(t, testkit.Gateway(t, c.Config, lapsing(&next), hangs), slowLogin))
		timing := client.api.Timing
		timing.Request = limit
		testkit.Must(t, client.api.SetTiming(timing))
		_, err := client.List(bounded.Context(t), "pods", Selection{}) // with a login before it, and one after its 401
		if err != nil {
			wantKind(t, err, KindTimeout)
		}
		return err == nil
	})
	_, err := client.List(bounded.Context(t), "secrets", Selection{})
	wantKind(t, err, KindTimeout)
}
