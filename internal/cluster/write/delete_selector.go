package write

import (
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
)

// checkNarrows refuses a selection that leaves nothing out, as one does that was built from an empty variable:
// " ", "," or "version!=". A selector that does not parse is left for the list to refuse.
func checkNarrows(s api.Selection) error {
	byLabel, labelErr := labels.ParseToRequirements(s.Labels)
	byField, fieldErr := fields.ParseSelector(s.Fields)
	switch isWellFormed := labelErr == nil && fieldErr == nil; {
	case s.Workload != "", !isWellFormed, slices.ContainsFunc(byLabel, narrowsByLabel),
		slices.ContainsFunc(byField.Requirements(), narrowsByField):
		return nil
	case len(byLabel) == 0 && byField.Empty():
		return fault.New(fault.Invalid, "a deletion without a selector would take every object of its kind")
	}
	return fault.New(fault.Invalid, "the selector excludes only an empty value, so it would delete every object").
		WithHint("look for a variable that is empty; to delete all, list the objects and delete each")
}

func narrowsByLabel(term labels.Requirement) bool {
	excludes := term.Operator() == selection.NotEquals || term.Operator() == selection.NotIn
	return !excludes || slices.ContainsFunc(term.ValuesUnsorted(), func(value string) bool { return value != "" })
}

// narrowsByField knows that a name is never empty. Other fields can be: "spec.nodeName!=" means the scheduled pods.
func narrowsByField(term fields.Requirement) bool {
	return term.Operator != selection.NotEquals || term.Value != "" ||
		term.Field != "metadata.name" && term.Field != "metadata.namespace"
}
