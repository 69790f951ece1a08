package sim

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A kind is a resource that the cluster serves, in one version.
type kind = kinds.Resource

func keyOf(k kind, o object) key { return newKey(k.GroupResource(), o.GetNamespace(), o.GetName()) }

// imitates reports whether a subresource of the kind, or with "" the kind itself, is imitated.
func imitates(k kind, subresource string) bool {
	switch subresource {
	case "ephemeralcontainers", "eviction":
		return k.GroupResource() == podResource
	case "scale":
		return k.Group == "apps" && k.Kind != "DaemonSet"
	}
	return subresource == "" || subresource == "status"
}

func hasGoType(k kind) bool { return scheme.Scheme.Recognizes(k.GroupVersionKind()) }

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

// servedKinds are what a cluster serves. The slice is replaced, never changed.
type servedKinds []kind

func (ks servedKinds) with(added kind) servedKinds {
	return append(ks.without(added.GroupResource()), added)
}

func (ks servedKinds) without(removed schema.GroupResource) servedKinds {
	return slices.DeleteFunc(slices.Clone(ks), func(k kind) bool { return k.GroupResource() == removed })
}

func (ks servedKinds) find(matches func(kind) bool) (kind, bool) {
	if i := slices.IndexFunc(ks, matches); i >= 0 {
		return ks[i], true
	}
	return kind{}, false
}

// named returns the kind that kubectl would take a word for.
func (ks servedKinds) named(word string) (kind, error) {
	if found, isServed := kinds.Find(ks, word); isServed {
		return found, nil
	}
	var names []string
	for _, k := range ks {
		names = slices.Concat(names, []string{k.Resource, k.Singular()}, k.ShortNames)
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
	k := kinds.New(spec.Group+"/"+version, spec.Names.Kind, spec.Scope != "Cluster", spec.Names.ShortNames...)
	k.Resource = spec.Names.Plural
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
			served := metav1.GroupVersionForDiscovery{GroupVersion: k.GroupVersion().String(), Version: k.Version}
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
		if k.Prefix() == path {
			list.GroupVersion = k.GroupVersion().String()
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: k.Resource, SingularName: k.Singular(), Kind: k.Kind, Namespaced: k.Namespaced, ShortNames: k.ShortNames,
				Verbs: []string{"create", "delete", "get", "list", "patch", "update", "watch"},
			})
		}
	}
	if list.GroupVersion == "" {
		return nil
	}
	return list
}
