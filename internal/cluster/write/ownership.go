package write

import (
	"bytes"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// The server keeps the applies and the patches of [api.FieldManager] apart. kstar's other writes that state a whole
// object or template have managers of their own, so that a later apply can tell what they have set.
const (
	createManager = "kstar-create"
	undoManager   = "kstar-undo"
)

var (
	dataPath     = fieldpath.MakePathOrDie("data")
	selectorPath = fieldpath.MakePathOrDie("spec", "selector")
	templatePath = fieldpath.MakePathOrDie("spec", "template")
)

// An owner is an entry of managedFields, with its fields decoded.
type owner struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

func newOwner(entry metav1.ManagedFieldsEntry) owner {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(bytes.NewReader(api.Encode(entry.FieldsV1))) // the server has written it
	}
	return owner{ManagedFieldsEntry: entry, fields: fields}
}

func (o owner) entry() metav1.ManagedFieldsEntry {
	encoded, _ := o.fields.ToJSON() // it has come from JSON
	entry := o.ManagedFieldsEntry
	entry.FieldsV1 = &metav1.FieldsV1{}
	_ = entry.FieldsV1.UnmarshalJSON(encoded) // which only copies it
	return entry
}

func (o owner) applies() bool { return o.Operation == metav1.ManagedFieldsOperationApply }

// An ownership compares an object, and who owns its fields, with a manifest that is about to be applied.
type ownership struct {
	live     map[string]any
	manifest *manifest
	applier  owner // has no fields before its first apply
	others   []owner
	owned    *fieldpath.Set // by anyone
}

func newOwnership(
	current *api.Object, entries []metav1.ManagedFieldsEntry, m *manifest, manager string,
) (*ownership, error) {
	o := &ownership{manifest: m, owned: fieldpath.NewSet(), applier: newOwner(metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: current.APIVersion, FieldsType: "FieldsV1",
	})}
	for _, entry := range entries {
		next := newOwner(entry)
		o.owned = o.owned.Union(o.fieldsOf(next))
		if next.Manager == manager && next.applies() && next.Subresource == "" {
			o.applier = next
		} else {
			o.others = append(o.others, next)
		}
	}
	return o, current.Decode(&o.live)
}

func (o *ownership) manifestHas(path fieldpath.Path) bool {
	return valueAt(o.manifest.Object, path) != nil
}

// lacking returns those of the fields that the object has and the manifest lacks.
func (o *ownership) lacking(fields *fieldpath.Set) *fieldpath.Set {
	return filter(fields, func(path fieldpath.Path) bool {
		return !isField(path[0], "status") && !o.manifestHas(path) && valueAt(o.live, path) != nil
	})
}

// hasWholeTemplate reports whether the manifest is a whole workload. A part of one has no need of the selector.
func (o *ownership) hasWholeTemplate() bool {
	return o.manifestHas(selectorPath) && o.manifestHas(templatePath)
}

// superseded returns the fields that the manifest does away with although the applier does not own them: those of
// an earlier manifest that came by another way than an apply, and the defaults that would contradict this one.
func (o *ownership) superseded() *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, other := range o.others {
		if o.applier.Manager == api.FieldManager &&
			(other.Manager == createManager || other.Manager == undoManager && o.hasWholeTemplate()) {
			fields = fields.Union(other.fields)
		}
	}
	fields = fields.Union(o.fieldsOf(o.applier).Difference(o.applier.fields))
	fields = fields.Union(o.forbiddenByStrategy())
	if o.isSecretOfDefaultManager() && (o.changesData() || o.dropsData(fields)) {
		fields.Insert(lastAppliedPath) // which would keep the old value for anyone to read
	}
	return o.lacking(fields)
}

// forgetCopiedAnnotation takes kubectl's annotation out of the manifest of a Secret that was read and then changed.
func (o *ownership) forgetCopiedAnnotation() {
	if !o.isSecretOfDefaultManager() {
		return
	}
	copied, _ := valueAt(o.manifest.Object, lastAppliedPath).(string)
	if copied == valueAt(o.live, lastAppliedPath) && !reflect.DeepEqual(o.manifest.Object["data"], o.live["data"]) {
		removeAt(o.manifest.Object, lastAppliedPath)
	}
}

func (o *ownership) isSecretOfDefaultManager() bool {
	return o.manifest.is(kinds.Secrets) && o.applier.Manager == api.FieldManager
}

// dropsData reports whether the manifest lacks a key of the object's data that is the applier's, or is superseded.
func (o *ownership) dropsData(superseded *fieldpath.Set) bool {
	return reaches(o.lacking(superseded.Union(o.applier.fields)), dataPath)
}

// changesData reports whether the manifest has another value for a key of the object's data.
func (o *ownership) changesData() bool {
	live := mapAt(o.live, "data")
	for key, value := range mapAt(o.manifest.Object, "data") {
		if old, exists := live[key]; exists && old != value {
			return true
		}
	}
	return false
}

// fieldsOf returns an owner's fields, and the keys of a Secret's data for which those of its stringData stand.
// The server notes the owner of an applied key before it moves that.
func (o *ownership) fieldsOf(owner owner) *fieldpath.Set {
	data := fieldpath.NewSet()
	for path := range owner.fields.All() {
		if isField(path[0], "stringData") && o.manifest.is(kinds.Secrets) {
			data.Insert(append(fieldpath.MakePathOrDie("data"), path[1:]...))
		}
	}
	return owner.fields.Union(data)
}

// A handover is a change of managedFields that prepares an apply. The server removes a field that a manifest lacks
// only if the applier alone owns it.
type handover struct {
	entries []metav1.ManagedFieldsEntry
	removed *fieldpath.Set // by the apply that follows
	// withContent has the handover make the manifest's changes too, so that the apply only records their owner.
	withContent bool
}

// handOver returns the handover after which the apply removes the taken fields, and whatever the applier has set
// and the manifest lacks. kubectl gives up the released ones, which would otherwise keep some of those in place.
// It is nil if the apply needs none.
func (o *ownership) handOver(taken, released *fieldpath.Set) *handover {
	dropped := o.lacking(o.applier.fields)
	taken = taken.Union(o.goingWith(taken.Union(dropped)))
	applier, others := o.applier, slices.Clone(o.others)
	applier.fields = applier.fields.Union(taken)
	var entries []metav1.ManagedFieldsEntry
	for i := range others {
		other := &others[i]
		switch {
		case other.Subresource != "":
		case other.isKubectl():
			other.fields = other.fields.Difference(taken.Union(released))
		case other.applies():
		case other.Manager == api.FieldManager:
			other.fields = other.fields.Difference(taken.Union(dropped))
		default:
			other.fields = other.fields.Difference(taken)
		}
		if !other.fields.Empty() {
			entries = append(entries, other.entry())
		}
	}
	removed := o.removedWith(applier, others)
	withContent := !o.manifest.isBuiltIn() && o.leavesEmpty(removed)
	if !withContent && removed.Equals(o.removedWith(o.applier, o.others)) {
		return nil
	}
	return &handover{entries: append(entries, applier.entry()), removed: removed, withContent: withContent}
}

// leavesEmpty reports whether a map or a list is to lose all that it holds. Server-side apply makes that null, which
// the schema of a custom resource refuses.
func (o *ownership) leavesEmpty(removed *fieldpath.Set) bool {
	after := unversioned(o.live)
	for path := range removed.All() {
		removeAt(after, path)
	}
	return !filter(removed, func(path fieldpath.Path) bool {
		parent := path[:len(path)-1]
		return isEmpty(valueAt(after, parent)) && isEmpty(valueAt(o.manifest.Object, parent))
	}).Empty()
}

// removedWith returns what the server removes under these owners: the outermost part of each dropped field that no
// one else holds. An item of a list is held only by its own owners, and a map also by those of anything in it.
func (o *ownership) removedWith(applier owner, others []owner) *fieldpath.Set {
	held, removed := fieldpath.NewSet(), fieldpath.NewSet()
	for _, other := range others {
		held = held.Union(other.fields)
	}
	for path := range o.lacking(applier.fields).All() {
		for i, step := range path {
			part := path[:i+1]
			isFree := applier.fields.Has(part) && !held.Has(part)
			if step.FieldName != nil {
				isFree = !reaches(held, part)
			}
			if isFree && !o.manifestHas(part) {
				removed.Insert(part.Copy())
				break
			}
		}
	}
	return removed
}
