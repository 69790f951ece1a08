package sim

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// A kind is a resource that the cluster serves, in one version.
type kind struct{ metav1.APIResource }

func (k kind) groupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: k.Group, Version: k.Version}
}

func (k kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Name}
}

func (k kind) prefix() string {
	if k.Group == "" {
		return "/api/" + k.Version
	}
	return "/apis/" + k.groupVersion().String()
}

func newKind(group, name string, namespaced bool, shortNames ...string) kind {
	return kind{metav1.APIResource{
		Group: group, Version: "v1", Kind: name, Name: strings.ToLower(name) + "s", SingularName: strings.ToLower(name),
		Namespaced: namespaced, ShortNames: shortNames, Verbs: []string{"create", "delete", "get", "list", "patch", "watch"},
	}}
}

func builtInKinds() []kind {
	return []kind{
		newKind("", "Pod", true, "po"),
		newKind("", "ConfigMap", true, "cm"),
		newKind("", "Event", true, "ev"),
		newKind("", "Service", true, "svc"),
		newKind("", "Namespace", false, "ns"),
		newKind("apps", "Deployment", true, "deploy"),
		newKind("apiextensions.k8s.io", "CustomResourceDefinition", false, "crd"),
	}
}

// definedKind returns the kind that a CustomResourceDefinition brings, in version v1.
func definedKind(definition *unstructured.Unstructured) kind {
	field := func(path ...string) string {
		value, _, _ := unstructured.NestedString(definition.Object, append([]string{"spec"}, path...)...)
		return value
	}
	k := newKind(field("group"), field("names", "kind"), field("scope") == "Namespaced")
	k.Name = field("names", "plural")
	return k
}

// discovery returns the document at a path that describes the server, or nil.
func (c *Cluster) discovery(path string) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch path {
	case "/version":
		return version.Info{Major: "1", Minor: "37", GitVersion: "v1.37.0"}
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		var list metav1.APIGroupList
		for _, k := range c.kinds {
			if k.Group != "" && !slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == k.Group }) {
				only := metav1.GroupVersionForDiscovery{GroupVersion: k.groupVersion().String(), Version: k.Version}
				list.Groups = append(list.Groups, metav1.APIGroup{Name: k.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
			}
		}
		return list
	}
	var list metav1.APIResourceList
	for _, k := range c.kinds {
		if k.prefix() == path {
			list.GroupVersion, list.APIResources = k.groupVersion().String(), append(list.APIResources, k.APIResource)
		}
	}
	if list.GroupVersion == "" {
		return nil
	}
	return list
}
