package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// matcher returns the test for whether an object, which may be nil, is one that r asks for.
func (r call) matcher() (func(key, object) bool, error) {
	byLabel, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	for _, term := range byField.Requirements() {
		if !slices.Contains(selectableFields(r.kind), term.Field) {
			return nil, fmt.Errorf("field label not supported: %s", term.Field)
		}
	}
	return func(k key, o object) bool {
		if o == nil || k.resource != r.kind.GroupResource() || r.namespace != "" && k.namespace != r.namespace {
			return false
		}
		values := fields.Set{}
		for _, term := range byField.Requirements() {
			if value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(term.Field, ".")...); value != nil {
				values[term.Field] = fmt.Sprint(value)
			} else if term.Field == "spec.unschedulable" || term.Field == "spec.hostNetwork" {
				values[term.Field] = "false"
			}
		}
		return byField.Matches(values) && byLabel.Matches(labels.Set(o.GetLabels()))
	}, nil
}

// selectableFields returns those by which the real server selects, as far as they are plain paths.
func selectableFields(k kind) []string {
	return append(map[string][]string{
		"pods": {
			"spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName", "spec.hostNetwork",
			"status.phase", "status.podIP", "status.nominatedNodeName",
		},
		"events": {
			"involvedObject.kind", "involvedObject.namespace", "involvedObject.name", "involvedObject.uid",
			"involvedObject.apiVersion",
			"involvedObject.resourceVersion", "involvedObject.fieldPath", "reason", "reportingComponent", "type",
		},
		"secrets":    {"type"},
		"services":   {"spec.clusterIP", "spec.type"},
		"namespaces": {"status.phase"},
		"nodes":      {"spec.unschedulable"},
	}[k.GroupResource().String()], "metadata.name", "metadata.namespace")
}

func (c *Cluster) list(r call) (any, error) {
	matches, err := r.matcher()
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	version, offset := c.version(), 0
	if query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact) {
		version, err = strconv.Atoi(query.Get("resourceVersion"))
	} else if query.Has("continue") {
		_, err = fmt.Sscan(query.Get("continue"), &version, &offset)
	}
	if err != nil {
		return nil, err
	}
	objects, err := c.at(version)
	if err != nil {
		return nil, err
	}

	if r.kind.GroupResource() == metricsResource {
		objects = c.withSamples(objects)
	}
	items := selected(objects, matches)
	items = items[min(offset, len(items)):]
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && limit < len(items) {
		items, meta.Continue = items[:limit], fmt.Sprint(version, offset+limit)
	}
	return map[string]any{
		"apiVersion": r.kind.GroupVersion().String(), "kind": r.kind.Kind + "List", "metadata": meta, "items": items,
	}, nil
}

// selected returns the objects that match, in order.
func selected(objects map[key]object, matches func(key, object) bool) []object {
	keys := keysWhere(objects, matches)
	items := make([]object, len(keys))
	for i, k := range keys {
		items[i] = objects[k]
	}
	return items
}
