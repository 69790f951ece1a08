package write

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/caller"
	"github.com/kstar-run/kstar/internal/fault"
)

// maxNamed is how many fields a message names.
const maxNamed = 20

// plan decides what the apply is to remove, and returns the handover for that. It does not guess whether a manifest
// that lacks kubectl's fields is whole or a part.
func (a *application) plan(ctx context.Context) (*handover, error) {
	o := a.ownership
	own := o.superseded()
	if a.options.Manager != "" {
		return o.handOver(own, fieldpath.NewSet()), nil
	}
	left := o.leftovers()
	if a.options.TakeOver {
		taken := own.Union(left.all()).Union(o.lacking(fieldpath.NewSet(lastAppliedPath)))
		return o.handOver(taken, o.lacking(o.owned)), nil
	}
	kept := filter(o.values(left.all()).Difference(own).Difference(o.applier.fields), func(path fieldpath.Path) bool {
		// The default of imagePullPolicy changes with the image, so a dry run cannot tell it from a value that was given.
		return left.applied.Has(path) || !passesThrough(path, "imagePullPolicy")
	})
	asPart := o.handOver(own, o.releasedBeside(kept))
	suspects := kept.Difference(left.unclear)
	if suspects.Empty() {
		return asPart, nil
	}
	asWhole := o.handOver(own.Union(suspects).Union(o.outermost(suspects)), o.releasedBeside(kept.Difference(suspects)))
	lacking, err := a.changedBy(ctx, asWhole, suspects)
	switch {
	case isRefusal(err): // the manifest cannot stand alone, so the server does not tell which are defaults
		lacking = filter(suspects.Intersection(left.applied), func(path fieldpath.Path) bool {
			return !isEmpty(valueAt(o.live, path))
		})
	case err != nil:
		return nil, err
	case lacking.Empty():
		return asWhole, nil
	}
	return asPart, a.reportLacking(ctx, lacking, left)
}

// changedBy returns those of the fields that an apply would change after a handover. The rest are defaults.
func (a *application) changedBy(ctx context.Context, h *handover, fields *fieldpath.Set) (*fieldpath.Set, error) {
	raw, err := a.preview(ctx, h, true)
	if err != nil {
		return nil, err
	}
	after, err := a.decode(raw)
	return filter(fields, func(path fieldpath.Path) bool {
		return !reflect.DeepEqual(valueAt(a.ownership.live, path), valueAt(after, path))
	}), err
}

// reportLacking returns the conflict for the fields of kubectl that the manifest lacks. It only prepares a warning
// where the caller has shown that they may stay: by an earlier apply, or by forcing values on what kubectl has not
// applied.
func (a *application) reportLacking(ctx context.Context, lacking *fieldpath.Set, left leftovers) error {
	if lacking.Empty() {
		return nil
	}
	var names []string
	for path := range a.ownership.outermost(lacking).All() {
		names = append(names, path.String())
	}
	slices.Sort(names)
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	problem := "the manifest lacks fields that kubectl has set: " + strings.Join(names, ", ")
	remedy := fmt.Sprintf("if the manifest is the whole object, remove them with %s; if it is a part, leave them with %s",
		caller.Words{Go: "TakeOver", Script: "take_over=True"}.For(ctx),
		caller.Words{Go: "a Manager", Script: `manager="a-name"`}.For(ctx))

	includes := func(fields *fieldpath.Set) bool { return !lacking.Intersection(fields).Empty() }
	isFirst, isForced := a.ownership.applier.fields.Empty(), a.options.Force
	if isFirst && includes(left.applied) || !isForced && (isFirst || includes(left.restored)) {
		return fault.New(fault.Conflict, "%s", problem).WithHint("%s", remedy)
	}
	a.warning = fmt.Sprintf("%s: %s. They stay: %s", a.target, problem, remedy)
	return nil
}
