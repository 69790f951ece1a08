package fieldtype

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An object is a decoded JSON object.
type object = map[string]any

// InDefinition returns the Lookup of a kind from a CustomResourceDefinition, or nil if that defines another.
func InDefinition(definition object, kind schema.GroupVersionKind) Lookup {
	if at(definition, "kind") != "CustomResourceDefinition" ||
		at(definition, "spec", "group") != kind.Group || at(definition, "spec", "names", "kind") != kind.Kind {
		return nil
	}
	versions, _ := at(definition, "spec", "versions").([]any)
	for _, version := range versions {
		if at(version, "name") == kind.Version {
			return ofSchema(at(version, "schema", "openAPIV3Schema"), nil)
		}
	}
	return nil
}

// InOpenAPI returns the Lookup of a kind from the OpenAPI v3 document of its group and version, or nil.
func InOpenAPI(document object, kind schema.GroupVersionKind) Lookup {
	schemas, _ := at(document, "components", "schemas").(object)
	for _, candidate := range schemas {
		kinds, _ := at(candidate, "x-kubernetes-group-version-kind").([]any)
		if slices.ContainsFunc(kinds, func(k any) bool {
			return at(k, "group") == kind.Group && at(k, "kind") == kind.Kind
		}) {
			return ofSchema(candidate, schemas)
		}
	}
	return nil
}

// ofSchema follows references into named.
func ofSchema(root any, named object) Lookup {
	resolve := func(node any) any {
		if all, _ := at(node, "allOf").([]any); len(all) == 1 && at(all[0], "$ref") != nil {
			// A reference that has a description is wrapped in an allOf.
			node = all[0]
		}
		if reference, ok := at(node, "$ref").(string); ok {
			return named[strings.TrimPrefix(reference, "#/components/schemas/")]
		}
		return node
	}
	return func(path ...string) string {
		node := root
		for _, step := range path {
			for _, next := range []any{at(node, "properties", step), at(node, "additionalProperties"), at(node, "items"), nil} {
				node = resolve(next)
				if node != nil {
					break
				}
			}
		}
		held := Other
		if at(node, "format") == Bytes {
			held = Bytes
		} else if at(node, "type") == Text || at(node, "x-kubernetes-int-or-string") == true {
			held = Text
		}
		return cmp.Or(held, Unknown(path...))
	}
}

// at returns the value at a path of keys, or nil.
func at(value any, path ...string) any {
	fields, _ := value.(object)
	found, _, _ := unstructured.NestedFieldNoCopy(fields, path...) // what has another shape has no such value
	return found
}
