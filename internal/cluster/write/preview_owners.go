package write

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// withOwners returns a state that kstar has worked out with the managedFields that the write would have given it, so
// that a later apply removes what it would. Those that the state comes with only tell which paths there are. before may
// be nil.
func withOwners(l api.Location, before, after *api.Object, r api.Request) (*api.Object, error) {
	earlier, next := &manifest{}, &manifest{}
	if err := after.Decode(&next.Object); err != nil {
		return nil, err
	}
	if before != nil {
		if err := before.Decode(&earlier.Object); err != nil {
			return nil, err
		}
	}
	paths := fieldpath.NewSet()
	for _, entry := range append(earlier.GetManagedFields(), next.GetManagedFields()...) {
		paths = paths.Union(newOwner(entry).fields)
	}
	changed := filter(paths.Leaves(), func(path fieldpath.Path) bool {
		return !reflect.DeepEqual(valueAt(earlier.Object, path), valueAt(next.Object, path))
	})

	writer := newOwner(metav1.ManagedFieldsEntry{
		Manager: r.Query.Get("fieldManager"), Operation: metav1.ManagedFieldsOperationUpdate,
		APIVersion: after.APIVersion, FieldsType: "FieldsV1", Subresource: r.Subresource,
	})
	isNew := func(path fieldpath.Path) bool { return valueAt(earlier.Object, path) == nil }
	writer.fields = changed.Union(filter(paths, isNew))
	sent, err := parseManifest(r.Body, true)
	if err == nil && r.PatchType == types.ApplyPatchType {
		writer.Operation = metav1.ManagedFieldsOperationApply
		writer.fields = filter(paths, func(path fieldpath.Path) bool { return valueAt(sent.Object, path) != nil })
	}

	var entries []metav1.ManagedFieldsEntry
	remains := func(path fieldpath.Path) bool { return valueAt(next.Object, path) != nil }
	for _, entry := range earlier.GetManagedFields() {
		other := newOwner(entry)
		other.fields = filter(other.fields.Difference(changed), remains)
		switch isWriter := other.Manager == writer.Manager && other.Operation == writer.Operation &&
			other.Subresource == writer.Subresource; {
		case !isWriter:
			entries = append(entries, other.entry())
		case !writer.applies():
			writer.fields = writer.fields.Union(other.fields)
		}
	}
	writer.fields = filter(writer.fields, remains)
	next.SetManagedFields(append(entries, writer.entry()))
	return api.NewObject(l.Resource, api.Encode(next.Object))
}
