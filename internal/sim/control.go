package sim

import (
	"fmt"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/sim/shell"
)

// A Target is an object that a test changes, behind its clients' backs.
type Target struct {
	Namespace string
	// Name is a pod's, or has a kind before it as kubectl spells it: "cm/settings".
	Name string
}

// find returns the object that a target names. The caller holds the lock.
func (c *Cluster) find(target Target) (kind, key, error) {
	word, name, qualified := strings.Cut(target.Name, "/")
	if !qualified {
		word, name = podResource.Resource, target.Name
	}
	found, err := c.kinds.named(word)
	if err != nil {
		return found, key{}, err
	}
	k := newKey(found.GroupResource(), target.Namespace, name)
	if !found.Namespaced {
		k.namespace = ""
	}
	if c.objects[k] != nil {
		return found, k, nil
	}
	var names []string
	for _, other := range c.keysOf(k.resource) {
		if other.name == name {
			return found, k, fmt.Errorf("%s %s is in the namespace %s, not in %s",
				found.Singular(), name, other.namespace, k.namespace)
		}
		names = append(names, other.name)
	}
	return found, k, fmt.Errorf("the simulated cluster has no %s %s%s",
		found.Singular(), name, spell.Suggest(name, names))
}

// Patch merges JSON into any part of an object, its status too. In a built-in kind, lists are merged
// as by kubectl patch.
func (c *Cluster) Patch(target Target, patch []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind, k, err := c.find(target)
	if err != nil {
		return err
	}
	patchType := types.MergePatchType
	if hasGoType(kind) {
		patchType = types.StrategicMergePatchType
	}
	merged, err := applyPatch(c.objects[k], patchType, patch)
	if err != nil {
		return err
	}
	patched := &unstructured.Unstructured{}
	if err := patched.UnmarshalJSON(merged); err != nil {
		return err
	}
	if k.resource == podResource {
		if err := admitPodChange(c.objects[k], patched, ""); err != nil {
			return err
		}
	}
	return c.replace(kind, c.objects[k], patched)
}

// Delete begins the deletion of an object. A grace period that is not nil takes the place of a pod's own.
func (c *Cluster) Delete(target Target, grace *time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, k, err := c.find(target)
	if err != nil {
		return err
	}
	var seconds *int64
	if grace != nil {
		seconds = new(int64(math.Ceil(grace.Seconds())))
	}
	_, err = c.delete(k, metav1.DeleteOptions{GracePeriodSeconds: seconds})
	return err
}

// A Crash is the sudden end of a container.
type Crash struct {
	// Container defaults to the one that kubectl would pick.
	Container string
	ExitCode  int
	// Reason, such as OOMKilled, defaults to what the code means.
	Reason string
}

// Crash kills a container, and returns when the pod's status says so. Its restart policy applies.
func (c *Cluster) Crash(pod Target, crash Crash) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if crash.ExitCode < 0 || crash.ExitCode > 255 {
		return fmt.Errorf("the exit code %d is not from 0 to 255", crash.ExitCode)
	}
	r, err := c.running(pod, crash.Container)
	if err == nil {
		r.crash = &crash
		r.machine.Kill()
		c.awaitLocked(func() bool { return r.ended })
	}
	return err
}

// SetReady is the verdict of the readiness probes of a pod's running containers, until they restart.
func (c *Cluster) SetReady(pod Target, ready bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.running(pod, ""); err != nil {
		return err
	}
	k, _ := c.findPod(pod) // running has found it
	box := c.sandboxes[c.objects[k].GetUID()]
	for _, r := range box.runs {
		r.readinessIsSet = true
	}
	c.editPod(box, func(pod *corev1.Pod) {
		for i, status := range pod.Status.ContainerStatuses {
			pod.Status.ContainerStatuses[i].Ready = ready && status.State.Running != nil
		}
		summarize(pod)
	})
	return nil
}

// PutFile writes a file into a running container, even where that is read-only or has no shell.
func (c *Cluster) PutFile(pod Target, container, path, content string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/") {
		return fmt.Errorf("%q is not the absolute path of a file", path)
	}
	r, err := c.running(pod, container)
	if err == nil {
		r.machine.Root().Put(path, shell.NewFile(content))
	}
	return err
}

// findPod is find for a target that must be a pod.
func (c *Cluster) findPod(target Target) (key, error) {
	_, k, err := c.find(target)
	if err == nil && k.resource != podResource {
		return k, fmt.Errorf("%s is not a pod", target.Name)
	}
	return k, err
}

func (c *Cluster) running(pod Target, container string) (*containerRun, error) {
	k, err := c.findPod(pod)
	if err != nil {
		return nil, err
	}
	spec, r, err := c.runOf(k, container)
	if err == nil && (r == nil || r.ended) {
		err = fmt.Errorf("container %s of pod %s is not running", spec.Name, k.name)
	}
	return r, err
}
