package write

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// The functions of this file follow the paths of managedFields through decoded JSON. They need no schema, because
// a path names the keys of each list that it passes through.

// valueAt returns what is at path, or nil.
func valueAt(in any, path fieldpath.Path) any {
	for _, step := range path {
		fields, _ := in.(map[string]any)
		items, _ := in.([]any)
		if step.FieldName != nil {
			in = fields[*step.FieldName]
		} else if i := slices.IndexFunc(items, isItem(step)); i >= 0 {
			in = items[i]
		} else {
			return nil
		}
	}
	return in
}

// isItem returns a test for the items of a list that a step of a path means. An item may leave a key to its default.
// That of a port's protocol is known, and any other is taken to match.
func isItem(step fieldpath.PathElement) func(item any) bool {
	return func(item any) bool {
		if step.Value != nil {
			return value.Equals(*step.Value, value.NewValueInterface(item))
		}
		fields, isMap := item.(map[string]any)
		return isMap && step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
			given := fields[key.Name]
			if given == nil && key.Name == "protocol" {
				given = string(corev1.ProtocolTCP)
			}
			return given != nil && !value.Equals(key.Value, value.NewValueInterface(given))
		})
	}
}

// removeAt returns from without what is at path. It changes maps and lists in place.
func removeAt(from any, path fieldpath.Path) any {
	step, rest := path[0], path[1:]
	switch from := from.(type) {
	case map[string]any:
		switch {
		case step.FieldName == nil || from[*step.FieldName] == nil:
		case len(rest) == 0:
			delete(from, *step.FieldName)
		default:
			from[*step.FieldName] = removeAt(from[*step.FieldName], rest)
		}
	case []any:
		if len(rest) == 0 {
			return slices.DeleteFunc(from, isItem(step))
		}
		if i := slices.IndexFunc(from, isItem(step)); i >= 0 {
			from[i] = removeAt(from[i], rest)
		}
	}
	return from
}

// merged returns given merged into live, as server-side apply would. known are the paths that have owners. They tell
// which lists have keys, and which maps are replaced as a whole. It changes the maps of live in place.
func merged(live, given any, known *fieldpath.Set) any {
	switch given := given.(type) {
	case map[string]any:
		if fields, isMap := live.(map[string]any); isMap {
			for name, field := range given {
				fields[name] = mergedAt(fieldpath.FieldNameElement(name), fields[name], field, known)
			}
			return fields
		}
	case []any:
		if items, isList := live.([]any); isList && !known.Empty() {
			return mergedItems(items, given, known)
		}
	}
	return given
}

func mergedAt(step fieldpath.PathElement, live, given any, known *fieldpath.Set) any {
	inner := known.WithPrefix(step)
	if inner.Empty() && known.Members.Has(step) {
		return given
	}
	return merged(live, given, inner)
}

// mergedItems keeps the order of given. An item that only live has stays behind the one that it follows there.
func mergedItems(live, given []any, known *fieldpath.Set) []any {
	steps := slices.AppendSeq(slices.Collect(known.Members.All()), known.Children.All())
	items, next := slices.Clone(given), 0
	for _, item := range live {
		s := slices.IndexFunc(steps, func(step fieldpath.PathElement) bool { return isItem(step)(item) })
		if s >= 0 && slices.ContainsFunc(given, isItem(steps[s])) {
			next = slices.IndexFunc(items, isItem(steps[s]))
			items[next] = mergedAt(steps[s], item, items[next], known)
		} else {
			items = slices.Insert(items, next, item)
		}
		next++
	}
	return items
}

// isEmpty reports whether a value is null, or a map or a list with nothing in it.
func isEmpty(v any) bool {
	fields, isMap := v.(map[string]any)
	items, isList := v.([]any)
	return v == nil || isMap && len(fields) == 0 || isList && len(items) == 0
}

// filter returns the paths of a set that keep accepts.
func filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range set.All() {
		if keep(path) {
			kept.Insert(path.Copy())
		}
	}
	return kept
}

// below returns the paths of a set that are root, or lie below it.
func below(set *fieldpath.Set, root fieldpath.Path) *fieldpath.Set {
	roots := fieldpath.NewSet(root)
	return filter(set, func(path fieldpath.Path) bool { return isWithin(path, roots) })
}

// reaches reports whether a set has path, or anything below it.
func reaches(set *fieldpath.Set, path fieldpath.Path) bool {
	inner := set
	for _, step := range path {
		inner = inner.WithPrefix(step)
	}
	return set.Has(path) || !inner.Empty()
}

// isWithin reports whether path is one of roots, or lies below one.
func isWithin(path fieldpath.Path, roots *fieldpath.Set) bool {
	for i := range path {
		if roots.Has(path[:i+1]) {
			return true
		}
	}
	return false
}

// isField reports whether a step is the field of that name.
func isField(step fieldpath.PathElement, name string) bool {
	return step.FieldName != nil && *step.FieldName == name
}

// passesThrough reports whether a path has a field of that name.
func passesThrough(path fieldpath.Path, name string) bool {
	return slices.ContainsFunc(path, func(step fieldpath.PathElement) bool { return isField(step, name) })
}

// isKey reports whether path ends in a field that identifies an item of a list.
func isKey(path fieldpath.Path) bool {
	last := len(path) - 1
	return last > 0 && path[last-1].Key != nil &&
		slices.ContainsFunc(*path[last-1].Key, func(key value.Field) bool { return isField(path[last], key.Name) })
}
