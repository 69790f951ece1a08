package write

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

const (
	kubectlApply = "kubectl-client-side-apply"
	// kubectlItself applies for `kubectl apply --server-side`, and patches for `kubectl rollout undo`.
	kubectlItself = "kubectl"
	// unknownManager is the server's name for whoever made an object that has no managedFields.
	unknownManager = "before-first-apply"
)

// kubectlCreators are the managers of the other commands that state a whole object.
var kubectlCreators = []string{
	"kubectl-create", "kubectl-replace", "kubectl-run", "kubectl-expose", "kubectl-autoscale",
}

var lastAppliedPath = fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation)

// isKubectlItself knows that an undo names no manager, so that the server takes the name of the program's file.
func isKubectlItself(manager string) bool {
	return strings.TrimSuffix(manager, ".exe") == kubectlItself
}

// statesWholeObjects reports whether a manager's values are those of an earlier manifest, which a new one replaces.
func statesWholeObjects(manager string, applies bool) bool {
	return manager == kubectlApply || manager == kubectlItself && applies || manager == unknownManager ||
		slices.Contains(kubectlCreators, manager)
}

// isKubectl reports whether the owner is kubectl with a manifest or a revision. A client-side apply under another
// name is known by its annotation, as in client-go's csaupgrade.
func (o owner) isKubectl() bool {
	return statesWholeObjects(o.Manager, o.applies()) || isKubectlItself(o.Manager) ||
		!o.applies() && o.fields.Has(lastAppliedPath)
}

// leftovers are the fields that kubectl has set and a manifest lacks. The manifest may have dropped them, or may be
// meant for only a part of the object.
type leftovers struct {
	applied  *fieldpath.Set // by kubectl apply, whoever has changed them since
	created  *fieldpath.Set // by kubectl create or its like, and with them the server's defaults
	restored *fieldpath.Set // by kubectl rollout undo, likewise
	// unclear are those whose absence from the manifest is no sign that it has dropped them.
	unclear *fieldpath.Set
}

func (l leftovers) all() *fieldpath.Set {
	return l.applied.Union(l.created).Union(l.restored).Union(l.unclear)
}

func (o *ownership) leftovers() leftovers {
	none := fieldpath.NewSet()
	l := leftovers{applied: none, created: none, restored: none, unclear: none}
	lastApplied := o.lastApplied()
	for _, other := range o.others {
		if other.Subresource != "" || other.applies() && !other.isKubectl() {
			continue
		}
		fields := o.lacking(o.fieldsOf(other)).Difference(fieldpath.NewSet(lastAppliedPath))
		applied := filter(fields, func(path fieldpath.Path) bool {
			return other.applies() || valueAt(lastApplied, path) != nil ||
				other.Manager == kubectlApply && o.outlivesKubectlApply(path)
		})
		l.applied, fields = l.applied.Union(applied), fields.Difference(applied)

		switch {
		case !other.isKubectl(): // the rest is a patch's
		case lastApplied != nil && other.fields.Has(lastAppliedPath): // the rest is defaults
		case other.Manager == unknownManager:
			l.unclear = l.unclear.Union(filter(fields, func(path fieldpath.Path) bool {
				return !isField(path[0], "metadata") || passesThrough(path, "labels") // and so no controller's finalizer
			}))
		case isKubectlItself(other.Manager) && o.hasWholeTemplate():
			l.restored = l.restored.Union(below(fields, templatePath))
		case isKubectlItself(other.Manager):
		case o.restatesAnyOf(other.fields):
			l.created = l.created.Union(fields)
		default:
			l.unclear = l.unclear.Union(fields)
		}
	}
	// Tools keep their notes in annotations, which no manifest is expected to have.
	l.unclear = l.unclear.Union(filter(l.created.Union(l.restored), func(path fieldpath.Path) bool {
		return passesThrough(path, "annotations")
	}))
	return l
}

// outlivesKubectlApply reports whether a field is one that kubectl apply drops from its annotation and yet fails to
// remove: a key of a Secret's stringData, or a service account. Neither is ever a default.
func (o *ownership) outlivesKubectlApply(path fieldpath.Path) bool {
	return o.manifest.is(kinds.Secrets) && isField(path[0], "data") || o.isAccountName(path)
}

// lastApplied returns the manifest that kubectl apply has kept in its annotation, or nil.
func (o *ownership) lastApplied() map[string]any {
	text, _ := valueAt(o.live, lastAppliedPath).(string)
	if m, err := parseManifest([]byte(text), true); err == nil {
		return m.Object
	}
	return nil
}

// restatesAnyOf reports whether the manifest has a value for one of the fields. If not, it only adds to them.
func (o *ownership) restatesAnyOf(fields *fieldpath.Set) bool {
	return !filter(o.values(fields), func(path fieldpath.Path) bool {
		return !isField(path[0], "metadata") && !isKey(path) && o.manifestHas(path)
	}).Empty()
}

// values returns those of the fields that hold no others.
func (o *ownership) values(fields *fieldpath.Set) *fieldpath.Set {
	return fields.Intersection(o.owned.Leaves())
}

// outermost puts in place of each field the outermost item of a list that holds it and that the manifest lacks.
func (o *ownership) outermost(fields *fieldpath.Set) *fieldpath.Set {
	roots := fieldpath.NewSet()
	for path := range fields.All() {
		end := 1
		for end < len(path) && (path[end-1].FieldName != nil || o.manifestHas(path[:end])) {
			end++
		}
		roots.Insert(path[:end].Copy())
	}
	return roots
}

// releasedBeside returns what kubectl gives up if the kept values stay: all else that the manifest lacks, which is
// defaults and what the applier has dropped. An item of a list that holds a kept value stays whole.
func (o *ownership) releasedBeside(kept *fieldpath.Set) *fieldpath.Set {
	roots := o.outermost(kept)
	roots.Insert(lastAppliedPath)
	return filter(o.lacking(o.owned), func(path fieldpath.Path) bool { return !isWithin(path, roots) })
}
