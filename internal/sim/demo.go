package sim

import (
	"cmp"
	_ "embed"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:embed demo.yaml
var demoManifests []byte

const (
	demoAge = 3 * time.Hour
	// demoPeriod is how often the demo's scene is played.
	demoPeriod = 10 * time.Second
)

// LoadDemo loads a small shop into a namespace, and keeps things happening in it.
func (c *Cluster) LoadDemo(namespace string) error {
	var items []any
	if err := yaml.Unmarshal(demoManifests, &items); err != nil {
		return err
	}
	manifests := make([]map[string]any, len(items))
	for i, item := range items {
		manifests[i], _ = item.(map[string]any)
		(&unstructured.Unstructured{Object: manifests[i]}).SetCreationTimestamp(metav1.NewTime(time.Now().Add(-demoAge)))
	}
	err := cmp.Or(c.Load(manifests, LoadOptions{Namespace: namespace}),
		c.Delete(Target{Namespace: namespace, Name: "report-0"}, nil))
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.spawn(func() { c.playScene(namespace) })
	return nil
}

// playScene takes web-1 out of service and puts it back, and deletes the newest web pod, over and over.
// A step fails, and is left out, if a script has changed these pods.
func (c *Cluster) playScene(namespace string) {
	label := func(app string) error {
		return c.Patch(Target{Namespace: namespace, Name: "web-1"}, []byte(`{"metadata": {"labels": {"app": "`+app+`"}}}`))
	}
	for elapsed := time.Second; c.pause(time.Second); elapsed += time.Second {
		switch elapsed % demoPeriod {
		case 2 * time.Second:
			_ = label("quarantine")
			c.deleteNewestPod(newKey(schema.GroupResource{Group: "apps", Resource: "deployments"}, namespace, "web"))
		case 5 * time.Second:
			_ = label("web")
		}
	}
}

func (c *Cluster) deleteNewestPod(workload key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctl := c.controllers.byKey[workload]; ctl != nil && ctl.generation == 1 {
		// Once a script has changed the workload, the demo leaves it alone.
		c.refresh(ctl)
		c.deleteOne(ctl.members)
	}
}
