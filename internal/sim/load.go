package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// A ManifestError is what is wrong with one of the manifests that were to be loaded.
type ManifestError struct {
	Index int
	// Field is a path such as spec.containers[0].image, or empty.
	Field string
	Err   error
}

func (e *ManifestError) Error() string { return e.Err.Error() }
func (e *ManifestError) Unwrap() error { return e.Err }

// An origin says how a pod or a workload came to be there.
type origin int

const (
	made     origin = iota // by a client
	loaded                 // from a fixture
	ready                  // from a fixture whose containers run nothing
	recorded               // as ready, and its commands are answered by the recording that it came from
)

// originOf returns that of a pod, or else of its workload. The caller holds the lock.
func (c *Cluster) originOf(pod key) origin {
	object := c.objects[pod]
	if object == nil || c.origins[pod] != made {
		return c.origins[pod]
	}
	if ctl := c.controllers.byPod[object.GetUID()]; ctl != nil {
		return c.origins[ctl.key]
	}
	if owner := metav1.GetControllerOf(object); owner != nil { // its controller is only now creating it
		for k, ctl := range c.controllers.byKey {
			if ctl.uid == owner.UID {
				return c.origins[k]
			}
		}
	}
	return made
}

// LoadOptions say how manifests are taken.
type LoadOptions struct {
	// Namespace is that of the manifests which name none.
	Namespace string
	// Ready makes their containers run nothing: one that is meant to end succeeds at once, and any other is ready.
	Ready bool
}

// Load adds objects and programs: all of them, or after a [*ManifestError] none. It takes over the
// manifests, which hold what JSON decodes to.
//
// A pod with a status is adopted as it is. Any other is started, and so are pods for a workload
// that has none. Load returns when their containers have ended or come to rest.
func (c *Cluster) Load(manifests []map[string]any, options LoadOptions) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &load{cluster: c, namespace: options.Namespace, kinds: c.kinds, objects: map[key]object{}}
	for _, step := range []func(object) error{l.addHeader, l.addDefinition, l.add, l.addStandIn} {
		for i, manifest := range manifests {
			if err := step(&unstructured.Unstructured{Object: manifest}); err != nil {
				return &ManifestError{Index: i, Field: fieldOf(err), Err: err}
			}
		}
	}

	from := loaded
	if l.header != nil {
		from = recorded
		l.storeRecording()
	} else if options.Ready {
		from = ready
	}
	c.programs, c.servers = append(c.programs, l.programs...), append(c.servers, l.servers...)
	var pods []key // which come last, as they may need any of the others
	for _, k := range l.order {
		c.origins[k] = from
		if k.namespace != "" && l.objects[newKey(namespaceResource, "", k.namespace)] == nil {
			c.ensureNamespace(k.namespace)
		}
		if k.resource == podResource {
			pods = append(pods, k)
		} else {
			c.insert(k, l.objects[k])
		}
	}
	c.kinds = l.kinds
	for _, k := range pods {
		if phase, _, _ := unstructured.NestedString(l.objects[k].Object, "status", "phase"); phase == "" {
			c.insertNewPod(k, l.objects[k], 0)
		} else {
			c.insert(k, l.objects[k])
			c.adopt(k)
		}
	}
	if slices.ContainsFunc(l.order, func(k key) bool { return c.controllers.byKey[k] != nil }) {
		c.takeOver(l.order)
	}
	c.awaitLocked(func() bool { return c.starting == 0 })
	c.runControllers(0) // so that statuses are true from the start
	l.storeLogs()
	l.resumeDeletions()
	return nil
}

// awaitLocked gives up the lock until a condition on what it guards holds, or the cluster closes.
func (c *Cluster) awaitLocked(condition func() bool) {
	for !condition() && c.lifetime.Err() == nil {
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-c.lifetime.Done():
		}
		c.mu.Lock()
	}
}

func fieldOf(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil &&
		len(status.ErrStatus.Details.Causes) > 0 {
		return status.ErrStatus.Details.Causes[0].Field
	}
	return ""
}

// A load is what has been checked, and not yet stored.
type load struct {
	cluster   *Cluster
	namespace string
	kinds     servedKinds
	objects   map[key]object
	order     []key
	programs  []program
	servers   []server
	header    *recording.Header // nil unless it is a recording
	commands  []*recordedCommand
	logs      []loadedLog
}

// addDefinition comes first, so that a definition may follow its objects.
func (l *load) addDefinition(o object) error {
	if o.GetKind() == "CustomResourceDefinition" && definedKind(o).Resource != "" {
		l.kinds = l.kinds.with(definedKind(o))
	}
	return nil
}

func (l *load) add(o object) error {
	version, err := schema.ParseGroupVersion(o.GetAPIVersion())
	if err != nil || version.Version == "" || o.GetKind() == "" {
		return errors.New("this is no manifest: it needs an apiVersion and a kind")
	}
	if version.Group == "kustomize.config.k8s.io" {
		return errors.New("this is for kustomize: load what kubectl kustomize prints")
	}
	if version.Group == simGroup {
		return nil
	}
	if l.header != nil {
		l.shiftTimes(o.Object)
	}
	kind, err := l.kindOf(o)
	if err != nil {
		return err
	}
	if decode(o, false) == nil { // or admit will say why not
		o.SetNamespace(cmp.Or(o.GetNamespace(), l.namespace))
		if !kind.Namespaced {
			o.SetNamespace("")
		}
		if o.GetName() == "" && o.GetGenerateName() != "" {
			o.SetName(o.GetGenerateName() + strconv.Itoa(l.cluster.version()+len(l.order)))
		}
	}
	// What a server has given may have fields that are newer than these types.
	if err := admit(kind, o, o.GetResourceVersion() == ""); err != nil {
		return err
	}
	k := keyOf(kind, o)
	// The simulator makes namespaces and claims by itself, and a fixture may come with its own afterwards.
	mayReplace := k.resource == namespaceResource || k.resource == claimResource && l.cluster.origins[k] == made
	if l.objects[k] != nil || l.cluster.objects[k] != nil && !mayReplace {
		return fmt.Errorf("there is another %s named %s", kind.Kind, k.name)
	}
	l.objects[k], l.order = o, append(l.order, k)
	status, _ := o.Object["status"].(map[string]any)
	if k.resource == podResource && len(status) > 0 && status["phase"] == nil {
		return apierrors.NewInvalid(o.GroupVersionKind().GroupKind(), k.name, field.ErrorList{
			field.Required(field.NewPath("status", "phase"), "a pod is taken as its status says only if that has a phase"),
		})
	}
	return nil
}

// kindOf returns the kind of an object, and has it served if it is a new one.
func (l *load) kindOf(o object) (kind, error) {
	given := o.GroupVersionKind()
	if known, ok := l.kinds.find(func(k kind) bool { return k.Group == given.Group && k.Kind == given.Kind }); ok {
		return l.inVersion(known, given), nil
	}
	// A group of Kubernetes' own has no other kinds, and nor has a group with no dot. extensions is served no more.
	inBuiltInGroup := scheme.Scheme.IsGroupRegistered(given.Group) || !strings.Contains(given.Group, ".")
	if given.Group == "extensions" || inBuiltInGroup && !scheme.Scheme.Recognizes(given) {
		if known, ok := l.kinds.find(func(k kind) bool { return k.Kind == given.Kind }); ok {
			return kind{}, fmt.Errorf("the apiVersion of a %s is %s, not %s",
				given.Kind, known.GroupVersion(), o.GetAPIVersion())
		}
		names := slices.Sorted(maps.Keys(scheme.Scheme.KnownTypes(given.GroupVersion())))
		return kind{}, fmt.Errorf("%s has no kind %s%s", o.GetAPIVersion(), given.Kind, spell.Suggest(given.Kind, names))
	}
	clusterWide := o.GetNamespace() == "" &&
		(o.GetResourceVersion() != "" || strings.HasPrefix(given.Kind, "Cluster") ||
			given.Group == "admissionregistration.k8s.io")
	added := kinds.New(o.GetAPIVersion(), given.Kind, !clusterWide)
	l.kinds = l.kinds.with(added)
	return added, nil
}

// inVersion has a kind served in the version of an object, if Kubernetes has that version and no object has another.
// Only kinds with no controller here may change, as nothing converts between versions.
func (l *load) inVersion(known kind, given schema.GroupVersionKind) kind {
	if known.Version == given.Version {
		return known
	}
	hasObjects := len(l.cluster.keysOf(known.GroupResource())) > 0 ||
		slices.ContainsFunc(l.order, func(k key) bool { return k.resource == known.GroupResource() })
	if scheme.Scheme.Recognizes(given) &&
		!slices.Contains([]string{"apps", "batch", "policy"}, given.Group) && !hasObjects {
		known.Version = given.Version
		l.kinds = l.kinds.with(known)
	}
	return known
}
