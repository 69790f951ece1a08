package write

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kstar-run/kstar/internal/run/secret"
)

// The functions of this file change the two sides of a diff in place. Either side may be nil.

// maskSecret takes the values out of a Secret, and each annotation in which a tool may have kept a copy of them.
func maskSecret(before, after map[string]any) {
	oldData, nextData := mapAt(before, "data"), mapAt(after, "data")
	annotations := sets.New[string]()
	for _, side := range []map[string]any{before, after} {
		for name, value := range mapAt(side, "metadata", "annotations") {
			text, _ := value.(string)
			if secret.MayHoldValue(name, text, oldData) || secret.MayHoldValue(name, text, nextData) {
				annotations.Insert(name)
			}
		}
	}
	for name := range annotations {
		maskValue(before, after, "metadata", "annotations", name)
	}
	for _, field := range []string{"data", "stringData"} {
		for key := range sets.KeySet(mapAt(before, field)).Union(sets.KeySet(mapAt(after, field))) {
			maskValue(before, after, field, key)
		}
	}
}

// mapAt returns the map at path, or nil.
func mapAt(side map[string]any, path ...string) map[string]any {
	found, _, _ := unstructured.NestedFieldNoCopy(side, path...)
	entries, _ := found.(map[string]any)
	return entries
}

// maskValue leaves nothing of a value but whether it changes, in the words of kubectl diff.
func maskValue(before, after map[string]any, path ...string) {
	old, hadOne, _ := unstructured.NestedFieldNoCopy(before, path...)
	next, hasOne, _ := unstructured.NestedFieldNoCopy(after, path...)
	masks := [2]string{"***", "***"}
	if hadOne && hasOne && !reflect.DeepEqual(old, next) {
		masks = [2]string{"*** (before)", "*** (after)"}
	}
	if hadOne {
		_ = unstructured.SetNestedField(before, masks[0], path...) // its parents are maps
	}
	if hasOne {
		_ = unstructured.SetNestedField(after, masks[1], path...)
	}
}

// hideSecrets returns two values without the secrets in their texts. Texts that differed still do.
func hideSecrets(before, after any, secrets *secret.Set) (_, _ any) {
	old, hadText := before.(string)
	next, hasText := after.(string)
	if hadText && hasText && old != next && secrets.Hide(old) == secrets.Hide(next) {
		return secrets.Hide(old) + " (before)", secrets.Hide(next) + " (after)"
	}
	if hadText {
		before = secrets.Hide(old)
	}
	if hasText {
		after = secrets.Hide(next)
	}

	oldFields, _ := before.(map[string]any)
	nextFields, _ := after.(map[string]any)
	for key := range sets.KeySet(oldFields).Union(sets.KeySet(nextFields)) {
		oldField, nextField := hideSecrets(oldFields[key], nextFields[key], secrets)
		if oldField != nil {
			oldFields[key] = oldField
		}
		if nextField != nil {
			nextFields[key] = nextField
		}
	}

	oldItems, _ := before.([]any)
	nextItems, _ := after.([]any)
	for i := range max(len(oldItems), len(nextItems)) {
		switch {
		case i >= len(nextItems):
			oldItems[i], _ = hideSecrets(oldItems[i], nil, secrets)
		case i >= len(oldItems):
			_, nextItems[i] = hideSecrets(nil, nextItems[i], secrets)
		default:
			oldItems[i], nextItems[i] = hideSecrets(oldItems[i], nextItems[i], secrets)
		}
	}
	return before, after
}
