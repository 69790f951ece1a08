// Package awaited reads what a wait for an object is for, in kstar's words or in those of kubectl wait --for.
package awaited

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

// The states that are neither a condition nor a field.
const (
	Created = "created"
	Deleted = "deleted"
)

// ConditionPrefix stands before a condition in kubectl's words.
const ConditionPrefix = "condition="

// A State is what an object is to reach.
type State struct {
	// Name is Created, Deleted, the TYPE or TYPE=STATUS of a condition, or the text of Field.
	Name string
	// Field is set if the state is a JSONPath.
	Field *Field
}

// Parse takes a State's Name, or kubectl's create, delete, condition=TYPE[=STATUS] or jsonpath=PATH[=VALUE].
func Parse(text string) (State, error) {
	if expression, isField := strings.CutPrefix(text, "jsonpath="); isField {
		field, err := parseField(expression)
		if err != nil {
			return State{}, err
		}
		return State{Name: field.String(), Field: field}, nil
	}
	condition, isCondition := strings.CutPrefix(text, ConditionPrefix)
	switch {
	case text == "delete":
		return State{Name: Deleted}, nil
	case text == "create":
		return State{Name: Created}, nil
	case isCondition && (condition == "" || condition[0] == '='):
		return State{}, fault.New(fault.Invalid, "%q names no condition", text)
	case isCondition && strings.HasSuffix(condition, "="): // as with an unset variable
		return State{}, fault.New(fault.Invalid, "%q has no status after its last =", text)
	case isCondition && (condition == Created || condition == Deleted): // whose case does not matter
		condition = strings.ToUpper(condition[:1]) + condition[1:]
	}
	return State{Name: condition}, nil
}

// Condition returns the type and the status of a State that is a condition.
func (s State) Condition() (conditionType, status string) {
	conditionType, status, _ = strings.Cut(s.Name, "=")
	return conditionType, cmp.Or(status, "True")
}

// endConditions are those that an object gets on its way out.
var endConditions = regexp.MustCompile(
	`^(?i:(\w*Ready\w*|Available)=False|(Terminating|Deleting|DisruptionTarget|Namespace\w+)=\w+)$`)

// TellsOfTheEnd reports whether a wait for the state can be meant for an object that is being deleted.
func (s State) TellsOfTheEnd() bool {
	if s.Field != nil {
		return strings.Contains(s.Field.path, ".deletion") || s.Field.value == "Terminating" || s.Field.value == "False"
	}
	conditionType, status := s.Condition()
	return endConditions.MatchString(conditionType + "=" + status)
}
