package core

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// Most option types convert to their internal twins, so the compiler keeps them in step. Go cannot convert one that
// holds another type of this package, so those are copied field by field, and this test does the compiler's part.
func TestEveryOptionReachesItsInternalTwin(t *testing.T) {
	t.Parallel()
	checkCopy(t, func(o ExecOptions) any { return o.request(Target{}) })
	checkCopy(t, func(o StartOptions) any { return o.request(Target{}) }, "ID")
	checkCopy(t, func(o DebugOptions) any { return o.internal() }, "KeepPod")
	checkCopy(t, func(o LogOptions) any { return o.internal() })
	checkCopy(t, func(o FollowOptions) any { return o.internal() })
	checkCopy(t, func(s Selection) any { return s.internal() })
	checkCopy(t, func(f File) any { return f.internal() })
}

// Results are copied the other way. Each field of the internal twin must arrive, and none of the public may stay empty.
func TestEveryResultComesFromItsInternalTwin(t *testing.T) {
	t.Parallel()
	checkResult(t, newReport)
	checkResult(t, newUsage)
	checkResult(t, minorVersion(0).newEvent, "Pod", "Midway")
	checkResult(t, func(o api.Object) Object { return *newObject(&o) }, "JSON", "Protobuf")
	checkCopy(t, func(o Object) any { return *o.internal() })
}

func checkResult[From, To any](t *testing.T, convert func(From) To, usedHere ...string) {
	t.Helper()
	checkCopy(t, func(from From) any { return convert(from) }, usedHere...)
	var from From
	fill(reflect.ValueOf(&from).Elem())
	checkFilled(t, reflect.ValueOf(convert(from)))
}

// checkFilled looks at each field of a struct of this package, and of those within it.
func checkFilled(t *testing.T, v reflect.Value) {
	t.Helper()
	for field, value := range v.Fields() {
		if value.IsZero() {
			t.Errorf("%s.%s is not filled in", v.Type(), field.Name)
		} else if value.Kind() == reflect.Struct && field.Type.PkgPath() == v.Type().PkgPath() {
			checkFilled(t, value)
		}
	}
}

// checkCopy sets each field alone, but for those that this package uses itself, and looks for it in the copy.
func checkCopy[T any](t *testing.T, convert func(T) any, usedHere ...string) {
	t.Helper()
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if field.Anonymous || !field.IsExported() || slices.Contains(usedHere, field.Name) {
			continue
		}
		var options T
		fill(reflect.ValueOf(&options).Elem().FieldByIndex(field.Index))
		if !hasSet(reflect.ValueOf(convert(options)), field.Name) {
			t.Errorf("%T.%s is not passed on", options, field.Name)
		}
	}
}

// fill gives v a value other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("set")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Interface:
		v.Set(reflect.ValueOf(&bytes.Buffer{}))
	case reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), func([]reflect.Value) []reflect.Value { return nil }))
	case reflect.Struct:
		if at, isTime := reflect.TypeAssert[*time.Time](v.Addr()); isTime {
			*at = time.Now()
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	default:
		v.SetInt(1)
	}
}

// hasSet reports whether v, or a struct within it, has a field of that name that is not zero.
func hasSet(v reflect.Value, name string) bool {
	if v.Kind() != reflect.Struct {
		return false
	}
	for field, value := range v.Fields() {
		if field.Name == name && !value.IsZero() || hasSet(value, name) {
			return true
		}
	}
	return false
}
