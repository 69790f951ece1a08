package write

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// Beside [api.FieldManager], whose applies and patches the server keeps apart, these managers matter to an apply.
const (
	createManager  = "kstar-create"
	kubectlManager = "kubectl-client-side-apply"
)

// handedOver returns the managedFields with which the next apply removes what its manifest has dropped, or nil
// if the object has those already. The server removes only a field that the applier alone owns. So:
//
//   - What kstar's create has set becomes the applier's, as that was an earlier manifest.
//   - What kstar has applied stops being shared with its own patches, and with kubectl apply.
//   - A Secret's stringData that has been applied stands for those keys of its data.
//
// What only a patch or kubectl has set stays theirs: a manifest may be meant for just a part of an object.
func handedOver(object *api.Object) []metav1.ManagedFieldsEntry {
	applier := metav1.ManagedFieldsEntry{
		Manager: api.FieldManager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: object.APIVersion, FieldsType: "FieldsV1",
	}
	applied, changed := fieldpath.NewSet(), false
	var others []metav1.ManagedFieldsEntry
	for _, entry := range object.Metadata().ManagedFields {
		isApplier := entry.Manager == applier.Manager && entry.Operation == applier.Operation && entry.Subresource == ""
		switch sameVersion := entry.APIVersion == object.APIVersion && entry.Subresource == ""; {
		case isApplier && !sameVersion: // fields have other names in another version
			return nil
		case isApplier, entry.Manager == createManager && sameVersion:
			applied, applier.Time, changed = applied.Union(fieldsOf(entry)), entry.Time, changed || !isApplier
		default:
			others = append(others, entry)
		}
	}
	if object.Is(api.Secrets) {
		moved := asData(applied)
		applied, changed = moved, changed || !moved.Equals(applied)
	}
	for i, entry := range others {
		mayShare := (entry.Manager == api.FieldManager || entry.Manager == kubectlManager) &&
			entry.APIVersion == object.APIVersion
		if owned := fieldsOf(entry); mayShare && !owned.Intersection(applied).Empty() {
			others[i], changed = withFields(entry, owned.Difference(applied)), true
		}
	}
	if !changed {
		return nil
	}
	return append(others, withFields(applier, applied))
}

// isApplied reports whether, in what handedOver has returned, the applier owns the field that a conflict names.
func isApplied(owners []metav1.ManagedFieldsEntry, field string) (applied bool) {
	fieldsOf(owners[len(owners)-1]).Iterate(func(path fieldpath.Path) { applied = applied || path.String() == field })
	return applied
}

func asData(fields *fieldpath.Set) *fieldpath.Set {
	moved := fieldpath.NewSet()
	for path := range fields.All() {
		path = path.Copy()
		if path[0].FieldName != nil && *path[0].FieldName == "stringData" {
			path[0].FieldName = new("data")
		}
		moved.Insert(path)
	}
	return moved
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(bytes.NewReader(api.Encode(entry.FieldsV1))) // the server has written it
	}
	return fields
}

func withFields(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	encoded, _ := fields.ToJSON() // it has come from JSON
	entry.FieldsV1 = &metav1.FieldsV1{}
	_ = entry.FieldsV1.UnmarshalJSON(encoded) // which only copies it
	return entry
}

// droppedFields returns what the applier would own after the hand-over, and no one would own after the apply.
func droppedFields(owners []metav1.ManagedFieldsEntry, applied *api.Object) (dropped []fieldpath.Path) {
	kept := fieldpath.NewSet()
	for _, entry := range owners[:len(owners)-1] {
		kept = kept.Union(fieldsOf(entry))
	}
	for _, entry := range applied.Metadata().ManagedFields {
		if entry.Manager == api.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			kept = kept.Union(fieldsOf(entry))
		}
	}
	for path := range fieldsOf(owners[len(owners)-1]).All() {
		below := kept
		for _, step := range path {
			below = below.WithPrefix(step)
		}
		if !kept.Has(path) && below.Empty() {
			dropped = append(dropped, path.Copy())
		}
	}
	return dropped
}

// removeField returns decoded JSON without what is at path. It changes a map in place.
func removeField(from any, path fieldpath.Path) any {
	step, rest := path[0], path[1:]
	switch from := from.(type) {
	case map[string]any:
		switch {
		case step.FieldName == nil || from[*step.FieldName] == nil:
		case len(rest) == 0:
			delete(from, *step.FieldName)
		default:
			from[*step.FieldName] = removeField(from[*step.FieldName], rest)
		}
	case []any:
		i := slices.IndexFunc(from, func(item any) bool { return isItem(step, item) })
		if i >= 0 && len(rest) == 0 {
			return slices.Delete(from, i, i+1)
		} else if i >= 0 {
			from[i] = removeField(from[i], rest)
		}
	}
	return from
}

// isItem reports whether a step of a path means this item of a list.
func isItem(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}
