// Package debug runs a command as an ephemeral container, or in a pod of its own: a copy of another, or one on a node.
// It also keeps such a container open as a session.
//
// The API answers 200 to several requests that add nothing or start nothing. So what can be checked is checked
// first, the write is strict and names the pod's UID, and its answer is read back.
package debug

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/logs"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/cluster/write"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// Options describe an ephemeral container. Package core documents them.
type Options struct {
	Command, Args []string
	Image         string
	Container     string
	Name          string
	Mounts        []corev1.VolumeMount
	InheritMounts bool
	Env           map[string]string
	User          *int64
	AsTarget      bool
	Profile       string
	Spec          corev1.EphemeralContainer
	Detach        bool
	Echo, Stdout  io.Writer
	Stdin         io.Reader
	Terminal      *wire.Terminal
	Copy          bool
	CopyName      string
	KeepLabels    bool
}

// A Client starts debug containers in one cluster.
type Client struct {
	API          *api.Client
	Commands     *command.Client
	DefaultImage string
}

// A Removal ends a debug container, or the pod that was made for it. It still tries for a few seconds if ctx has ended.
type Removal func(ctx context.Context) error

// Run starts a debug container and waits for it to end. The Result and the error are those of [command.Run], and
// the Result's Stdout is the container's log. The Removal is nil unless a pod has been made, and is still there.
func (c Client) Run(ctx context.Context, target lookup.Target, options Options) (*command.Result, Removal, error) {
	argv := slices.Concat(options.Command, options.Spec.Command, options.Args, options.Spec.Args)
	return c.newRunner(target, options, effect.Effect{Name: "debug", Command: argv}).run(ctx)
}

// run keeps a pod that it has made only if the command got as far as it was to.
func (r *runner) run(ctx context.Context) (*command.Result, Removal, error) {
	result, err := command.Run(ctx, r.client, r.call, r)
	err = r.withSecurityHint(ctx, err)
	switch {
	case !r.mayHaveCreated:
		return result, nil, err
	case err == nil || fault.Is(err, fault.Exit):
		return result, r.remove, err
	}
	if removeErr := r.remove(ctx); removeErr != nil {
		return result, nil, fault.Wrap(err, "%w; %w", err, removeErr).WithHint("%s", fault.HintOf(removeErr))
	}
	if fault.Is(err, fault.Unavailable) { // the container may have run
		err = fault.Wrap(err, "%w", err).WithKind(fault.Lost)
	}
	return result, nil, fault.Wrap(err, "%w; its pod has now been deleted", err)
}

// A runner is the [command.Runner] that sees one debug container through from its start to its end.
type runner struct {
	client  *api.Client
	call    *command.Call
	options Options
	name    string
	// nameIsNew is whether kstar has made the name up, so that no other caller can be using it.
	nameIsNew    bool
	defaultImage string

	pod            *corev1.Pod
	container      *corev1.EphemeralContainer // nil if the pod is the runner's own
	mayHaveCreated bool

	pods       *watch.Watch[watch.Event]
	events     *watch.Watch[watch.Event] // nil without the right to watch events
	log        *logs.Whole
	logIsShown bool // on a terminal, through the connection
}

func (c Client) newRunner(target lookup.Target, options Options, action effect.Effect) *runner {
	chosen := cmp.Or(options.Spec.Name, options.Name)
	request := command.Request{Target: target, Output: capture.Options{Stdout: options.Stdout, EchoStdout: options.Echo}}
	return &runner{
		client: c.API, call: command.NewCall(action, "", request), options: options,
		name: cmp.Or(chosen, "kstar-debug-"+rand.String(8)), nameIsNew: chosen == "", defaultImage: c.DefaultImage,
	}
}

func (r *runner) String() string {
	return fmt.Sprintf("debug container %s in pod %s", r.name, r.pod.Name)
}

// Resolve finds the pod, and checks all that can be checked before anything is written.
func (r *runner) Resolve(ctx context.Context) (in lookup.ContainerInstance, err error) {
	switch kind, name := r.call.Request.Target.Split(); {
	case r.options.Detach && r.attaches():
		err = fault.New(fault.Invalid, "a debug container that is not waited for cannot have input or a terminal")
	case r.options.KeepLabels && !r.options.Copy:
		err = fault.New(fault.Invalid, "only a copy can keep a pod's labels").
			WithHint("%s", caller.Words{Go: "set Copy too", Script: "pass copy=True too"}.For(ctx))
	case len(validation.IsDNS1123Label(r.name)) > 0:
		err = fault.New(fault.Invalid, "%q cannot be the name of a container", r.name).
			WithHint("use up to 63 lowercase letters, digits and dashes")
	case kinds.Nodes.IsSpelt(kind):
		r.pod, err = r.planOnNode(ctx, name)
	case r.options.Copy:
		r.pod, err = r.planCopy(ctx)
	default:
		err = r.planEphemeral(ctx)
	}
	if err != nil {
		return in, err
	}
	r.call.Action.Diff = r.diff
	return lookup.InstanceOf(r.pod, status.Summary{Name: r.name}), nil
}

// diff shows what is going to be sent, as only that tells how much the command will be able to reach.
func (r *runner) diff(ctx context.Context) (string, error) {
	var before []byte
	after := r.pod.DeepCopy()
	if !r.ownsPod() {
		before = api.Encode(r.pod)
		after.Spec.EphemeralContainers = append(after.Spec.EphemeralContainers, *r.container)
	}
	return write.DiffOf(ctx, r.client, r.call.Container.PodLocation(), before, api.Encode(after))
}

func (r *runner) ownsPod() bool { return r.container == nil }

func (r *runner) planEphemeral(ctx context.Context) (err error) {
	r.pod, err = lookup.PodByUID(ctx, r.client, r.call.Request.Target)
	if err != nil {
		return err
	}
	named := cmp.Or(r.options.Spec.TargetContainerName, r.options.Container)
	target, err := lookup.Container(r.pod, named)
	if err != nil {
		return err
	}
	// The runtime cannot join the process namespace of a container that has none.
	seen := target.Name
	if err := lookup.RequireRunning(r.pod, target); err != nil && !status.HasFinished(r.pod) && r.pod.Spec.NodeName != "" {
		if named != "" {
			return err
		}
		seen = ""
		r.client.Warn(ctx, "the debug container will not see the processes of its target: %v", err)
	}
	r.container, err = r.buildContainer(ctx, r.pod, status.SpecOf(r.pod, target.Name))
	if err != nil {
		return err
	}
	r.container.TargetContainerName = seen
	return admits(r.pod, r.name)
}

// admits refuses what the API would accept and then never start, or silently ignore.
func admits(pod *corev1.Pod, name string) error {
	switch {
	case status.HasFinished(pod):
		return fault.New(fault.Failed, "pod %s has finished (%s), and would never start a debug container",
			pod.Name, pod.Status.Phase)
	case pod.DeletionTimestamp != nil:
		return fault.New(fault.Failed, "pod %s is terminating, and would never start a debug container", pod.Name)
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		return fault.New(fault.Invalid, "pod %s is a static pod, which cannot have debug containers", pod.Name)
	case pod.Spec.NodeName == "" || status.LacksSandbox(pod):
		return fault.New(fault.Unavailable, "pod %s is not set up on a node yet", pod.Name).
			WithHint("%s", status.Problem(pod))
	case slices.ContainsFunc(status.Containers(pod), func(c status.Container) bool { return c.Name == name }):
		return fault.New(fault.Conflict, "pod %s already has a container named %s", pod.Name, name).
			WithHint("a name can never be used again: pick another, or leave it out")
	}
	return nil
}

// Run begins to observe an ephemeral container before it adds it. Otherwise a missing right
// could leave a container running with no one to see its end. A pod of its own can be deleted.
func (r *runner) Run(ctx context.Context) error {
	defer r.stopObserving()
	if err := r.checkAccess(ctx); err != nil {
		return err
	}
	if r.ownsPod() {
		err := r.create(ctx)
		r.call.MayHaveRun = r.mayHaveCreated
		if err != nil {
			return err
		}
	}
	err := r.observe(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	defer func() { r.call.Duration = time.Since(began) }()
	if !r.ownsPod() {
		err = r.add(ctx)
		r.call.MayHaveRun = err == nil || fault.Is(err, fault.Lost) || errors.Is(err, errAltered)
	}
	if err == nil {
		err = r.await(ctx)
	}
	if code := r.call.ExitCode; err == nil && code != 0 && code != status.UnknownCode {
		return command.ExitError(r.String(), code, r.call.Stdout.End(), r.client.Policy.Secrets(ctx))
	}
	return err
}

var errAltered = errors.New("the API server did not store it as it was sent")

// addition returns the request that adds the container to a pod.
func (r *runner) addition(pod *corev1.Pod) api.Request {
	metadata := map[string]any{"uid": pod.UID}
	if !r.nameIsNew {
		// The same name and spec twice is a silent 200, and both callers would take one run for their own.
		metadata["resourceVersion"] = pod.ResourceVersion
	}
	patch := map[string]any{"metadata": metadata, "spec": map[string]any{"ephemeralContainers": []any{r.container}}}
	return api.Request{
		Resource: kinds.Pods, Namespace: pod.Namespace, Name: pod.Name, Subresource: "ephemeralcontainers",
		Query: api.StrictQuery(), Method: http.MethodPatch, PatchType: types.StrategicMergePatchType,
		Body: api.Encode(patch),
	}
}

// add writes the container into the pod, and reads it back.
func (r *runner) add(ctx context.Context) error {
	retry := r.client.NewRetrier("the adding of debug container " + r.name)
	for pod := r.pod; ; {
		raw, err := r.client.Do(ctx, r.addition(pod))
		switch {
		case err == nil:
			return readBack(raw, r.container)
		case fault.Is(err, fault.Lost):
			return fault.New(fault.Lost, "debug container %s may have been added to pod %s, and may run: %w",
				r.name, pod.Name, err)
		case !fault.Is(err, fault.Conflict, fault.Invalid): // a changed UID gives either, by the server's version
			return err
		}
		current, findErr := lookup.PodByUID(ctx, r.client, r.call.Container.Target())
		if findErr != nil {
			return findErr
		}
		if fault.Is(err, fault.Invalid) || current.ResourceVersion == pod.ResourceVersion {
			return err
		}
		pod = current
		retry.Progressed() // someone else's write went through
		if err := admits(pod, r.name); err != nil {
			return err
		}
		if err := retry.Pause(ctx, nil); err != nil {
			return err
		}
	}
}

// readBack checks the pod that a write returned. A webhook may add to a container, or move its
// image to a mirror, but must leave what it runs and what it sees.
func readBack(raw []byte, sent *corev1.EphemeralContainer) error {
	isAsSent := func(stored corev1.EphemeralContainer) bool {
		lacksMount := slices.ContainsFunc(sent.VolumeMounts, func(want corev1.VolumeMount) bool {
			return !slices.ContainsFunc(stored.VolumeMounts, func(got corev1.VolumeMount) bool {
				return equality.Semantic.DeepDerivative(want, got)
			})
		})
		return stored.Name == sent.Name && !lacksMount && stored.TargetContainerName == sent.TargetContainerName &&
			slices.Equal(stored.Command, sent.Command) && slices.Equal(stored.Args, sent.Args)
	}
	var pod corev1.Pod
	if json.Unmarshal(raw, &pod) == nil && slices.ContainsFunc(pod.Spec.EphemeralContainers, isAsSent) {
		return nil
	}
	return fault.New(fault.Failed, "debug container %s: %w, and it may run as altered", sent.Name, errAltered).
		WithHint("look for an admission webhook that changes pods/ephemeralcontainers")
}
