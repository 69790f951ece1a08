//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestTheWrapperIsInvisible(t *testing.T) {
	checkInvisibility(t, func(t *testing.T, env []string) shellContainer {
		var declared []corev1.EnvVar
		for _, pair := range env {
			name, value, _ := strings.Cut(pair, "=")
			declared = append(declared, corev1.EnvVar{Name: name, Value: value})
		}
		encoded, err := json.Marshal(declared)
		testkit.Must(t, err)
		c := newCluster(t)
		c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: bb}, spec: {terminationGracePeriodSeconds: 0,
			containers: [{name: main, image: "$IMAGE", command: [sleep, "86400"], workingDir: /tmp, env: %s}]}}`, encoded)
		c.AwaitReady("bb")
		return shellContainer{cluster: c, config: c.Config}
	})
}

func TestADebugContainerHasTheSurroundingsOfAPlainExec(t *testing.T) {
	t.Parallel()
	c, random := newCluster(t), rand.New(rand.NewPCG(0, 0))
	c.StartShellPod("bb")
	client, options := connect(t, c, c.Config), core.DebugOptions{Env: map[string]string{}}
	options.Env["TERM"] = "dumb" // a session has a terminal, for which the runtime would set it
	for _, name := range awkwardNames {
		options.Env[name] = awkwardText(random)
	}
	session, err := client.DebugSession(bounded.Context(t), bb, core.DebugSessionOptions{DebugOptions: options})
	testkit.Must(t, err)
	checkSurroundings(t, client, session.Container(), random)

	debug := func(ctx context.Context, command core.ExecOptions) (*core.Result, error) {
		options.Command = command.Command
		return client.Debug(ctx, bb, options)
	}
	for about, probe := range selfPortraits {
		wantSameItems(t, about, probe.in(t, debug, core.ExecOptions{}),
			probe.in(t, session.Exec, core.ExecOptions{Verify: core.VerifyNever}))
	}
	testkit.Must(t, session.Close(t.Context()))
}
