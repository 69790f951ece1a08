package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/kube/workload"
)

// A creationCheck looks for workloads that cannot create their pods, of which a table of pods shows nothing.
//
// A Deployment says so in a condition. The other kinds are found by their events, which outlast the failure, and so
// count only if the workload's present state agrees.
type creationCheck struct {
	client *core.Client
	scope  core.Selection
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}

	mu       sync.Mutex
	failures map[core.Ref]string // by workload, without its UID
	err      error               // the first that has kept something from being seen
}

// startCreationCheck begins to look in a namespace, or in all. The caller must stop it.
func startCreationCheck(ctx context.Context, client *core.Client, namespace string) *creationCheck {
	c := &creationCheck{
		client: client, scope: core.Selection{Namespace: namespace}, began: time.Now(), done: make(chan struct{}),
		failures: map[core.Ref]string{},
	}
	ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		defer close(c.done)
		var both sync.WaitGroup
		both.Go(func() { c.noteError(c.checkDeployments(ctx)) })
		both.Go(func() { c.noteError(c.checkEvents(ctx)) })
		both.Wait()
	}()
	return c
}

func (c *creationCheck) stop() {
	c.cancel()
	<-c.done
}

// warn logs what has been found. The table is what was asked for, so the wait for the check is short. It
// grows with the time that the table has taken, as a failure takes a few requests in a row to confirm.
func (c *creationCheck) warn(log *log) {
	patience := 5*time.Second + 2*time.Since(c.began)
	select {
	case <-c.done:
	case <-time.After(patience):
		c.noteError(fmt.Errorf("the cluster had not answered %s after the table", patience.Round(time.Second)))
		c.stop()
	}
	var warnings []string
	for of, failure := range c.failures {
		warnings = append(warnings,
			fmt.Sprintf("in %s, %s/%s lacks pods, and %s", of.Namespace, strings.ToLower(of.Kind), of.Name, failure))
	}
	slices.Sort(warnings)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if c.err != nil {
		log.Info("not all workloads were checked for pods that they cannot create: " + c.err.Error())
	}
}

// noteError passes over what the user may not read, and what has gone meanwhile.
func (c *creationCheck) noteError(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && !fault.Is(err, fault.Forbidden, fault.NotFound, fault.Canceled) {
		c.err = err
	}
}

// noteFailure takes a controller's message. when is empty if it is about the latest attempt.
func (c *creationCheck) noteFailure(of core.Ref, when, message string) {
	for _, prefix := range []string{"(combined from similar events): ", "Error creating: "} {
		message = strings.TrimPrefix(message, prefix)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[of] = "failed to create one" + when + ": " + termtext.Excerpt(status.Redact(message), 1000)
}

func (c *creationCheck) checkDeployments(ctx context.Context) error {
	deployments, err := c.client.List(ctx, "deployments.apps", c.scope)
	if err != nil {
		return err
	}
	for _, deployment := range deployments {
		var state workload.State
		if err := deployment.Decode(&state); err != nil {
			return err
		}
		if message := state.CreationFailure(); message != "" && state.LacksPods(deployment.Kind) {
			c.noteFailure(core.Ref{Kind: deployment.Kind, Namespace: deployment.Namespace, Name: deployment.Name}, "", message)
		}
	}
	return nil
}

func (c *creationCheck) checkEvents(ctx context.Context) error {
	selection := c.scope
	selection.Fields = "reason=" + workload.FailedCreate
	events, err := c.client.ListReports(ctx, selection)
	if err != nil {
		return err
	}
	latest := map[core.Ref]core.Report{}
	for _, event := range events {
		latest[event.About] = event
	}
	const atOnce = 8
	var checks errgroup.Group
	checks.SetLimit(atOnce)
	for _, event := range latest {
		checks.Go(func() error {
			c.noteError(c.checkEvent(ctx, event))
			return nil
		})
	}
	return checks.Wait()
}

// checkEvent notes a workload's latest failure, unless that is over.
func (c *creationCheck) checkEvent(ctx context.Context, event core.Report) error {
	about := core.Ref{Kind: event.About.Kind, Namespace: event.About.Namespace, Name: event.About.Name}
	if !slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job"}, about.Kind) {
		return nil
	}
	object, err := c.client.Get(ctx, about)
	if err != nil || object.UID != event.About.UID {
		return err
	}
	var state workload.State
	if err := object.Decode(&state); err != nil || !state.LacksPods(about.Kind) {
		return err
	}
	if about.Kind == "ReplicaSet" {
		if owner := metav1.GetControllerOf(&state.Metadata); owner != nil && owner.Kind == "Deployment" {
			about.Kind, about.Name = owner.Kind, owner.Name
		}
		if message := state.CreationFailure(); message != "" {
			c.noteFailure(about, "", message)
		}
		return nil
	}
	// A StatefulSet that waits for one pod to be ready, or a Job between two tries, also has fewer than it asks for.
	isOver, err := c.hasCreatedSince(ctx, about, event.Time)
	if err == nil && !isOver {
		c.noteFailure(about, " "+duration.HumanDuration(max(time.Since(event.Time), 0))+" ago", event.Message)
	}
	return err
}

// hasCreatedSince counts a pod of the same second, as times are no finer, and a failure that lasts comes again.
func (c *creationCheck) hasCreatedSince(ctx context.Context, owner core.Ref, since time.Time) (bool, error) {
	pods, err := c.client.List(ctx, "pods",
		core.Selection{Namespace: owner.Namespace, Workload: strings.ToLower(owner.Kind) + "/" + owner.Name})
	if err != nil {
		return false, err
	}
	for _, object := range pods {
		var pod corev1.Pod
		if err := object.Decode(&pod); err != nil {
			return false, err
		}
		if !pod.CreationTimestamp.Time.Before(since.Truncate(time.Second)) {
			return true, nil
		}
	}
	return false, nil
}
