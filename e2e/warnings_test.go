package e2e

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestUnverifiedStdinIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client, log := connectWithLog(t, c, c.Config)
	_, err := client.Exec(bounded.Context(t), bare, core.ExecOptions{Command: c.BareCommand, Stdin: silentStdin(t)})
	testkit.Must(t, err)
	wantEqual(t, strings.Contains(log.String(), "runs unverified, as the container has no sh"), true)
}

func TestAMountThatCannotBeInheritedIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {
		terminationGracePeriodSeconds: 0, volumes: [{name: data, emptyDir: {}}],
		containers: [{name: main, image: "$BARE_IMAGE", volumeMounts: [{name: data, mountPath: /part, subPath: part}]}]}}`)
	c.AwaitReady("bare")
	client, log := connectWithLog(t, c, c.Config)
	_, err := client.Debug(bounded.Context(t), bare, core.DebugOptions{Command: []string{"true"}, InheritMounts: true})
	testkit.Must(t, err)
	wantEqual(t, strings.Contains(log.String(), "does not get /part (volume data)"), true)
}

func TestAFieldThatACopyLacksIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	newer := rest.CopyConfig(c.Config)
	newer.Wrap(testkit.ReplaceInAnswers(`"terminationGracePeriodSeconds":0`, `"terminationGracePeriodSeconds":0,"newField":1`))
	for config, isWarned := range map[*rest.Config]bool{c.Config: false, newer: true} {
		client, log := connectWithLog(t, c, config)
		_, err := client.Debug(bounded.Context(t), core.Target{Name: "bb"}, core.DebugOptions{Command: []string{"true"}, Copy: true})
		testkit.Must(t, err)
		wantEqual(t, strings.Contains(log.String(), "the copy of pod bb lacks spec.newField"), isWarned)
	}
}
