package runstate

import (
	"context"
	"reflect"
)

// Value returns the run's one variable of type T, which begins as the zero value. As for a context's keys, T is a type
// of the caller's own. The caller guards the variable against concurrent use.
func Value[T any](ctx context.Context) *T {
	stored, _ := From(ctx).values.LoadOrStore(reflect.TypeFor[T](), new(T))
	variable, _ := stored.(*T) // nothing else has that key
	return variable
}
