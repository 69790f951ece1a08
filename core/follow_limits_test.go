package core

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A warningWriter passes on each line of a client's log.
type warningWriter chan string

func (w warningWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}

func (w warningWriter) await(ctx context.Context, t *testing.T, words string) {
	t.Helper()
	for {
		select {
		case line := <-w:
			if strings.Contains(line, words) {
				return
			}
		case <-ctx.Done():
			t.Fatalf("no warning has said %q", words)
		}
	}
}

// startTalker starts a pod that writes its name, and runs on.
func startTalker(c *testkit.Cluster, name string) {
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: talker}}, spec: {
		terminationGracePeriodSeconds: 0, containers: [{name: main, image: $IMAGE, command: [sh, -c, "echo %[1]s; sleep 86400"]}]}}`, name)
	c.AwaitReady(name)
}

func followWithWarnings(t *testing.T, c *testkit.Cluster, options FollowOptions) (*Following, warningWriter) {
	warnings := make(warningWriter, 100)
	logger := slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	client := hastyWith(t, c.Config, Options{Namespace: c.Namespace, Logger: logger})
	following, err := client.Follow(bounded.Context(t), options)
	testkit.Must(t, err)
	t.Cleanup(following.Close)
	return following, warnings
}

func wantLines(t *testing.T, following *Following, want ...string) {
	t.Helper()
	if got := nextTexts(following, len(want)); !slices.Equal(got, want) {
		t.Fatalf("got the lines %q, want %q", got, want)
	}
}

func TestALogBeyondMaxStreamsWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	startTalker(c, "first")
	following, warnings := followWithWarnings(t, c, FollowOptions{Selection: Selection{Labels: "app=talker"}, MaxStreams: 1})
	wantLines(t, following, "first")
	startTalker(c, "second")
	warnings.await(bounded.Context(t), t, "second/main waits until another has ended")
	select {
	case line := <-following.Lines():
		t.Fatalf("got %q while the one stream was taken", line.Text)
	default:
	}
	c.Delete("v1/Pod", "first")
	wantLines(t, following, "second")
}

func TestKeepGoingMakesAGapOfALogThatCannotBeRead(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	testkit.Must(t, c.Sim.Refuse(sim.Refusal{Resource: "pods/log", Name: "secret"}))
	startTalker(c, "secret")
	talkers := Selection{Labels: "app=talker"}

	following, warnings := followWithWarnings(t, c, FollowOptions{Selection: talkers, KeepGoing: true})
	warnings.await(bounded.Context(t), t, "secret/main cannot be followed")
	startTalker(c, "open")
	wantLines(t, following, "open")
	if gaps := following.Gaps(); len(gaps) != 1 || gaps[0].Pod != "secret" {
		t.Errorf("got the gaps %v, want one in the log of secret", gaps)
	}

	following, _ = followWithWarnings(t, c, FollowOptions{Target: Target{Name: "secret"}, KeepGoing: true})
	for range following.Lines() { // until it ends
	}
	if following.Err() != nil || len(following.Gaps()) != 1 {
		t.Errorf("one pod: got %v and the gaps %v, want only a gap", following.Err(), following.Gaps())
	}

	for _, options := range []FollowOptions{{Selection: talkers}, {Target: Target{Name: "secret"}}} {
		following, _ := followWithWarnings(t, c, options)
		for range following.Lines() { // until it ends
		}
		if !fault.Is(following.Err(), KindForbidden) {
			t.Errorf("%+v: got %v, want it to end as forbidden", options, following.Err())
		}
	}
}

func TestKeepGoingWarnsOfAPodThatIsDeletedBeforeItHasStarted(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {
		schedulerName: nobody, containers: [{name: main, image: $IMAGE}]}}`)
	following, warnings := followWithWarnings(t, c, FollowOptions{Target: Target{Name: "stuck"}, MustStart: true, KeepGoing: true})
	c.Delete("v1/Pod", "stuck")
	for range following.Lines() { // until it ends
	}
	testkit.Must(t, following.Err())
	warnings.await(bounded.Context(t), t, "container main of pod stuck has not started")
}
