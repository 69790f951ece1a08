package sim

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/fault/spell"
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

func (k kind) keyOf(o object) key { return newKey(k.groupResource(), o.GetNamespace(), o.GetName()) }

// has reports whether a subresource of the kind, or with "" the kind itself, is imitated.
func (k kind) has(subresource string) bool {
	switch subresource {
	case "ephemeralcontainers", "eviction":
		return k.groupResource() == podResource
	case "scale":
		return k.Group == "apps" && k.Kind != "DaemonSet"
	}
	return subresource == "" || subresource == "status"
}

func (k kind) builtIn() bool { return scheme.Scheme.Recognizes(k.groupVersion().WithKind(k.Kind)) }

var (
	podResource         = schema.GroupResource{Resource: "pods"}
	nodeResource        = schema.GroupResource{Resource: "nodes"}
	namespaceResource   = schema.GroupResource{Resource: "namespaces"}
	configMapResource   = schema.GroupResource{Resource: "configmaps"}
	secretResource      = schema.GroupResource{Resource: "secrets"}
	claimResource       = schema.GroupResource{Resource: "persistentvolumeclaims"}
	statefulSetResource = schema.GroupResource{Group: "apps", Resource: "statefulsets"}
	budgetResource      = schema.GroupResource{Group: "policy", Resource: "poddisruptionbudgets"}
	reviewResource      = schema.GroupResource{Group: "authorization.k8s.io", Resource: "selfsubjectaccessreviews"}
	definitionResource  = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
)

func newKind(apiVersion, name string, namespaced bool, shortNames ...string) kind {
	plural, singular := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, name))
	if strings.HasSuffix(name, "ay") || strings.HasSuffix(name, "ey") { // the guess would be "gatewaies"
		plural.Resource = singular.Resource + "s"
	}
	return kind{metav1.APIResource{
		Group: plural.Group, Version: plural.Version, Kind: name, Name: plural.Resource, SingularName: singular.Resource,
		Namespaced: namespaced, ShortNames: shortNames,
		Verbs: []string{"create", "delete", "get", "list", "patch", "update", "watch"},
	}}
}

// kinds are what a cluster serves. The slice is replaced, never changed.
type kinds []kind

func (ks kinds) with(added kind) kinds { return append(ks.without(added.groupResource()), added) }

func (ks kinds) without(removed schema.GroupResource) kinds {
	return slices.DeleteFunc(slices.Clone(ks), func(k kind) bool { return k.groupResource() == removed })
}

func (ks kinds) find(matches func(kind) bool) (kind, bool) {
	if i := slices.IndexFunc(ks, matches); i >= 0 {
		return ks[i], true
	}
	return kind{}, false
}

// named returns the kind that kubectl would take a word for.
func (ks kinds) named(word string) (kind, error) {
	name, group, qualified := strings.Cut(strings.ToLower(word), ".")
	var names []string
	for _, k := range ks {
		own := append([]string{k.Name, k.SingularName}, k.ShortNames...)
		if slices.Contains(own, name) && (!qualified || group == k.Group) {
			return k, nil
		}
		names = append(names, own...)
	}
	return kind{}, fmt.Errorf("the simulated cluster has no kind %q%s", word, spell.Suggest(word, names))
}

// definedKind returns the kind that a CustomResourceDefinition brings, in its storage version.
func definedKind(definition object) kind {
	spec := as[struct {
		Spec struct {
			Group string `json:"group"`
			Scope string `json:"scope"`
			Names struct {
				Kind       string   `json:"kind"`
				Plural     string   `json:"plural"`
				ShortNames []string `json:"shortNames"`
			} `json:"names"`
			Versions []struct {
				Name    string `json:"name"`
				Storage bool   `json:"storage"`
			} `json:"versions"`
		} `json:"spec"`
	}](definition).Spec
	version := ""
	for _, v := range spec.Versions {
		if v.Storage || version == "" {
			version = v.Name
		}
	}
	k := newKind(spec.Group+"/"+version, spec.Names.Kind, spec.Scope != "Cluster", spec.Names.ShortNames...)
	k.Name = spec.Names.Plural
	return k
}

// discovery returns the document at a path that describes the server, or nil.
func (c *Cluster) discovery(path string) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch path {
	case "/version":
		return version.Info{Major: "1", Minor: fmt.Sprint(c.minorVersion), GitVersion: fmt.Sprintf("v1.%d.0", c.minorVersion)}
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		var list metav1.APIGroupList
		for _, k := range c.kinds {
			served := metav1.GroupVersionForDiscovery{GroupVersion: k.groupVersion().String(), Version: k.Version}
			switch i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == k.Group }); {
			case k.Group == "":
			case i < 0:
				list.Groups = append(list.Groups, metav1.APIGroup{
					Name: k.Group, Versions: []metav1.GroupVersionForDiscovery{served}, PreferredVersion: served,
				})
			case !slices.Contains(list.Groups[i].Versions, served):
				list.Groups[i].Versions = append(list.Groups[i].Versions, served)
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
