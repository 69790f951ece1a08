package core_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/kstartest"
)

const podWithAFailingProbe = `
apiVersion: v1
kind: Pod
metadata: {name: web, uid: one}
spec: {containers: [{name: main, image: busybox, readinessProbe: {httpGet: {path: /up, port: 80}}}]}
status: {phase: Running, containerStatuses: [{name: main, ready: false, state: {running: {}}}]}
---
apiVersion: v1
kind: Event
metadata: {name: probe}
involvedObject: {kind: Pod, namespace: default, name: web, uid: one, fieldPath: "spec.containers{main}"}
type: Warning
reason: Unhealthy
message: "Readiness probe failed: refused"
lastTimestamp: "2030-01-01T00:00:00Z"
`

func TestATimeoutWaitsFiveSecondsForTheEventsThatExplainIt(t *testing.T) {
	for delay, want := range map[time.Duration]string{4 * time.Second: "refused", 6 * time.Second: "events say why"} {
		synctest.Test(t, func(t *testing.T) {
			cluster := kstartest.New(kstartest.Options{})
			defer cluster.Close()
			testkit.Must(t, cluster.Add(podWithAFailingProbe))
			config := cluster.Config()
			config.Wrap(api.Layer(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/events") {
					time.Sleep(delay)
				}
				return next.RoundTrip(req)
			}))
			client, err := core.New(config, core.Options{})
			testkit.Must(t, err)
			defer client.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err = client.WaitPod(ctx, core.Target{Name: "web"}, core.Until[*core.Status]{State: "ready"})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("with events that take %s: got %v, want %q", delay, err, want)
			}
		})
	}
}
