package sim

import (
	"cmp"
	_ "embed"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	if err := cmp.Or(c.Load(namespace, manifests), c.Delete(Target{namespace, "report-0"}, nil)); err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	web := c.pod(key{podResource, namespace, "web-2"})
	if web != nil { // unless the namespace had pods of its own for the Deployment
		c.spawn(func() { c.playScene(namespace, web) })
	}
	return nil
}

// playScene takes web-1 out of service and puts it back, and replaces web-2, over and over.
// A step fails, and is left out, if a script has changed these pods.
func (c *Cluster) playScene(namespace string, web *corev1.Pod) {
	successor := &corev1.Pod{TypeMeta: web.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: web.Name, Labels: web.Labels}, Spec: web.Spec}
	label := func(app string) error {
		return c.Patch(Target{namespace, "web-1"}, []byte(`{"metadata": {"labels": {"app": "`+app+`"}}}`))
	}
	steps := map[time.Duration]func() error{
		2 * time.Second: func() error { return cmp.Or(label("quarantine"), c.Delete(Target{namespace, web.Name}, nil)) },
		5 * time.Second: func() error {
			return cmp.Or(label("web"), c.Load(namespace, []map[string]any{toObject(successor).Object}))
		},
	}
	for elapsed := time.Second; c.pause(time.Second); elapsed += time.Second {
		if step := steps[elapsed%demoPeriod]; step != nil {
			_ = step()
		}
	}
}
