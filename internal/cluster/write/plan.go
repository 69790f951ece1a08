package write

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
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
	standsAlone := err == nil
	if isRefusal(err) { // so the server does not tell which of them are defaults
		lacking = filter(suspects.Intersection(left.applied), func(path fieldpath.Path) bool {
			return !isEmpty(valueAt(o.live, path))
		})
	} else if err != nil {
		return nil, err
	}
	switch {
	case lacking.Empty() && standsAlone:
		return asWhole, nil
	case lacking.Empty():
		return asPart, nil
	}
	conflict := a.lackingError(ctx, lacking)
	if !a.mayLeave(lacking, left) {
		return nil, conflict
	}
	if standsAlone { // What would stay may contradict the manifest, as two ports of one name do.
		if _, err := a.dryRun(ctx, asPart, true); fault.Is(err, fault.Invalid) {
			return nil, conflict
		}
	}
	a.warnings = append(a.warnings, fmt.Sprintf("%s: %s. They stay: %s", a.target, conflict.Error(), conflict.Hint()))
	return asPart, nil
}

// changedBy returns those of the fields that an apply would change after a handover. The rest are defaults.
func (a *application) changedBy(ctx context.Context, h *handover, fields *fieldpath.Set) (*fieldpath.Set, error) {
	raw, err := a.dryRun(ctx, h, true)
	if err != nil {
		return nil, err
	}
	after, err := a.decode(raw)
	return filter(fields, func(path fieldpath.Path) bool {
		return !reflect.DeepEqual(valueAt(a.ownership.live, path), valueAt(after, path))
	}), err
}

// mayLeave reports whether the caller has shown that the fields which the manifest lacks may stay: by an earlier apply,
// or by forcing values on what kubectl has not applied.
func (a *application) mayLeave(lacking *fieldpath.Set, left leftovers) bool {
	includes := func(fields *fieldpath.Set) bool { return !lacking.Intersection(fields).Empty() }
	if isFirstApply := a.ownership.applier.fields.Empty(); isFirstApply {
		return a.options.Force && !includes(left.applied)
	}
	return a.options.Force || !includes(left.restored)
}

func (a *application) lackingError(ctx context.Context, lacking *fieldpath.Set) *fault.Error {
	var names []string
	for path := range a.ownership.outermost(lacking).All() {
		names = append(names, path.String())
	}
	slices.Sort(names)
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return fault.New(fault.Conflict, "the manifest lacks fields that kubectl has set: %s", strings.Join(names, ", ")).
		WithHint("if the manifest is the whole object, remove them with %s; if it is a part, leave them with %s",
			caller.Words{Go: "TakeOver", Script: "take_over=True"}.For(ctx),
			caller.Words{Go: "a Manager", Script: `manager="a-name"`}.For(ctx))
}
