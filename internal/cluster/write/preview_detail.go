package write

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// describeChange returns the diff of a write for a preview's list, and one line in its place if that will do.
func describeChange(
	ctx context.Context, c *api.Client, l api.Location, before, after []byte, r api.Request,
) (detail, diff string, _ error) {
	sides, err := maskedSides(ctx, c, l, before, after)
	if err != nil {
		return "", "", err
	}
	if r.Subresource != "status" { // a controller may have written it between the two readings
		delete(sides[0], "status")
		delete(sides[1], "status")
	}
	const maxDetail = 120
	if changed := changedValues("", sides[0], sides[1]); len(changed) == 1 && len(changed[0]) <= maxDetail {
		detail = strings.TrimPrefix(strings.TrimPrefix(changed[0], "."), "spec.")
	}
	return detail, unified(l, sides), nil
}

// changedValues returns "PATH: OLD -> NEW" for each value that differs.
func changedValues(path string, before, after any) (changed []string) {
	oldFields, wasMap := before.(map[string]any)
	nextFields, isMap := after.(map[string]any)
	oldItems, wasList := before.([]any)
	nextItems, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case (wasMap || before == nil) && (isMap || after == nil) && len(oldFields)+len(nextFields) > 0:
		for key := range sets.KeySet(oldFields).Union(sets.KeySet(nextFields)) {
			changed = append(changed, changedValues(path+"."+key, oldFields[key], nextFields[key])...)
		}
	case wasList && isList && len(oldItems) == len(nextItems):
		for i := range oldItems {
			changed = append(changed, changedValues(fmt.Sprintf("%s[%d]", path, i), oldItems[i], nextItems[i])...)
		}
	default:
		changed = []string{fmt.Sprintf("%s: %s -> %s", path, inline(before), inline(after))}
	}
	return changed
}

func inline(value any) string {
	text, isText := value.(string)
	switch {
	case value == nil:
		return "(none)"
	case isText && text != "" && !strings.ContainsAny(text, "\n\r\t") && strings.TrimSpace(text) == text:
		return text
	}
	return string(api.Encode(value))
}
