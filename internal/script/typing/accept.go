package typing

import (
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// expanded returns the alternatives of a parameter's type, with each other name for a type replaced by what it is.
func (w *World) expanded(wanted *Type) (all []*Type) {
	for _, alternative := range wanted.alternatives() {
		if declared := w.declarationOf(alternative); declared != nil && declared.Is != "" {
			meaning := w.parse(declared.Is, nil)
			if meaning == nil {
				return []*Type{nil}
			}
			all = append(all, meaning.alternatives()...)
		} else {
			all = append(all, alternative)
		}
	}
	return all
}

// accepts reports whether a value of the given type may do for a parameter.
func (w *World) accepts(wanted, given *Type) bool {
	if wanted == nil {
		return true
	}
	alternatives := w.expanded(wanted)
	_, fits := forEach(given, func(member *Type) (*Type, bool) {
		return nil, slices.ContainsFunc(alternatives, func(t *Type) bool { return w.matches(t, member) })
	})
	return fits
}

// matches is accepts for two types that are no unions.
func (w *World) matches(wanted, given *Type) bool {
	if wanted == nil {
		return true
	}
	sample := w.sampleOf(given)
	switch text, isText := given.text(); {
	case isVariable(wanted.Name) || wanted.Name == nameTruth || w.declarationOf(given) == nil:
		return true
	case wanted.Name == nameIterable:
		return (sample == nil && given.fields == nil || implements[starlark.Iterable](sample)) &&
			w.wrongItem(wanted, given) == nil
	case wanted.Name == nameFunction:
		return implements[starlark.Callable](sample)
	case wanted.Name != given.Name:
		return sample != nil && sample.Type() == wanted.Name || given.Name == nameIterable && wanted.Name != nameString
	case wanted.Choices != nil && !wanted.Open && isText:
		return slices.Contains(wanted.Choices, text)
	}
	return w.wrongItem(wanted, given) == nil
}

// wrongItem returns the type of an item that a container must not have, or nil.
func (w *World) wrongItem(wanted, given *Type) *Type {
	wantedItem, items := wanted.arg(0), given.items
	switch {
	case wanted.Name == nameDict:
		wantedItem = wanted.arg(1)
		items = append(slices.Clip(items), given.arg(1))
	case wanted.Name != nameList && wanted.Name != nameIterable:
		return nil
	case items == nil || given.Name == nameDict:
		items = []*Type{w.itemOf(given)}
	}
	if i := slices.IndexFunc(items, func(item *Type) bool { return !w.accepts(wantedItem, item) }); i >= 0 {
		return items[i]
	}
	return nil
}

// describeGiven says what an argument is that is not accepted.
func (w *World) describeGiven(wanted, given *Type) string {
	for _, alternative := range w.expanded(wanted) {
		if text, isText := given.text(); isText && alternative.Choices != nil {
			return strconv.Quote(text)
		}
		if alternative.Name == given.Name || alternative.Name == nameIterable {
			if item := w.wrongItem(alternative, given); item != nil {
				return "a " + given.Name + " with an item of the type " + item.String()
			}
		}
	}
	return given.String()
}

// describeWanted says what a parameter takes.
func (w *World) describeWanted(wanted *Type) string {
	var names []string
	for _, alternative := range w.expanded(wanted) {
		if len(alternative.Args) > 0 && alternative.Args[0] != nil &&
			(isVariable(alternative.Args[0].Name) || alternative.Args[0].is(nameTruth)) {
			names = append(names, alternative.Name)
		} else {
			names = append(names, alternative.String())
		}
	}
	return strings.Join(names, " | ")
}
