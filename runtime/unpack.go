package runtime

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A signature is a parsed [Builtin.Params].
type signature struct {
	typing.Params
	defaults []starlark.Value // nil for a parameter that has none
}

// signatures, which never change, are evaluated once: that is most of the work of making a runtime.
var signatures sync.Map

// parseSignature has Starlark judge the list and evaluate its defaults, as those of a lambda.
func parseSignature(params string) (*signature, error) {
	known, _ := signatures.Load(params)
	if s, ok := known.(*signature); ok {
		return s, nil
	}
	value, err := starlark.EvalOptions(&syntax.FileOptions{}, &starlark.Thread{}, "Params",
		"lambda "+typing.WithoutTypes(params)+": None", nil)
	if err != nil {
		return nil, err
	}
	value.Freeze()
	if _, isFunction := value.(*starlark.Function); !isFunction {
		return nil, errors.New("its Params are not a parameter list")
	}
	s := &signature{Params: typing.ParseParams(params)}
	s.defaults = make([]starlark.Value, len(s.Params))
	for _, param := range evaluatedParams(value) {
		if i := s.Index(param.Name); i >= 0 {
			s.defaults[i] = param.Default
		}
	}
	signatures.Store(params, s)
	return s, nil
}

// Given reports whether the caller passed an argument, even None, for a declared parameter.
func (c *Call) Given(name string) bool {
	i := c.signature.Index(name)
	return i >= 0 && c.bound.Values[i] != nil
}

// Unpack stores arguments in Go variables. It takes pairs of a declared parameter's name and a pointer. Where the
// default is None, None leaves the variable as it is.
//
// A variable may be a boolean, a number, a string, a [time.Duration] or a [time.Time]; a slice of those, or a map
// with strings for keys; a Starlark value or a [starlark.Unpacker]; or of a type that a [Module] unpacks, as
// core.Target is. Any other is an error.
func (c *Call) Unpack(pairs ...any) error {
	for pair := range slices.Chunk(pairs, 2) {
		name, _ := pair[0].(string)
		i := c.signature.Index(name)
		if i < 0 || len(pair) < 2 {
			return fmt.Errorf("the builtin unpacks %v, which it does not declare or gives no variable", pair[0])
		}
		value, fallback := c.bound.Values[i], c.signature.defaults[i]
		if value == nil {
			value = fallback
		}
		if value == starlark.None && fallback == starlark.None {
			continue
		}
		if err := c.unpack(value, pair[1], 0); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// withArgument returns the Fn of a builtin that has only one parameter to unpack.
func withArgument[T any](name string, fn func(*Call, T) (starlark.Value, error)) builtinFn {
	return func(call *Call) (starlark.Value, error) {
		var argument T
		if err := call.Unpack(name, &argument); err != nil {
			return nil, err
		}
		return fn(call, argument)
	}
}

func (c *Call) unpack(value starlark.Value, pointer any, depth int) error {
	if variable := reflect.ValueOf(pointer); !variable.IsValid() || variable.Kind() == reflect.Pointer &&
		variable.IsNil() {
		return fmt.Errorf("the builtin unpacks it into a nil %T", pointer)
	}
	switch pointer := pointer.(type) {
	case starlark.Unpacker, *string, *bool, *int, *starlark.Value:
		return starlark.UnpackArg(value, pointer)
	case *time.Duration:
		return (*data.Duration)(pointer).Unpack(value)
	case *time.Time:
		return starlark.UnpackArg(value, (*startime.Time)(pointer))
	case *[]byte:
		var text data.Text
		err := text.Unpack(value)
		*pointer = []byte(text)
		return err
	}
	for _, module := range c.run.runtime.modules {
		if module.Unpacker != nil && module.Unpacker(pointer) != nil {
			return module.Unpacker(pointer).Unpack(value)
		}
	}
	if reflect.TypeOf(pointer).Kind() != reflect.Pointer || depth > data.MaxDepth {
		return fmt.Errorf("the builtin unpacks it into a %T, which is no pointer, or nests too deeply", pointer)
	}
	return c.unpackByKind(value, reflect.ValueOf(pointer).Elem(), depth)
}

func (c *Call) unpackByKind(value starlark.Value, variable reflect.Value, depth int) error {
	t := variable.Type()
	switch {
	case t.Implements(reflect.TypeFor[starlark.Value]()):
		return starlark.UnpackArg(value, variable.Addr().Interface())
	case t.Kind() == reflect.Interface && reflect.TypeOf(value).Implements(t):
		variable.Set(reflect.ValueOf(value))
		return nil
	case t.Kind() == reflect.String:
		return unpackAs[string](value, variable)
	case t.Kind() == reflect.Bool:
		return unpackAs[bool](value, variable)
	case variable.CanInt() || variable.CanUint():
		return starlark.AsInt(value, variable.Addr().Interface())
	case variable.CanFloat():
		number, isNumber := starlark.AsFloat(value)
		if !isNumber {
			return fmt.Errorf("got %s, want float or int", value.Type())
		}
		variable.SetFloat(number)
		return nil
	case t.Kind() == reflect.Slice:
		return c.unpackSlice(value, variable, depth)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return c.unpackMap(value, variable, depth)
	}
	return fmt.Errorf("the builtin unpacks it into the Go type %s, which cannot take it", t)
}

// unpackAs fills a variable whose type has T beneath it.
func unpackAs[T any](value starlark.Value, variable reflect.Value) error {
	var plain T
	err := starlark.UnpackArg(value, &plain)
	variable.Set(reflect.ValueOf(plain).Convert(variable.Type()))
	return err
}

func (c *Call) unpackSlice(value starlark.Value, variable reflect.Value, depth int) error {
	if value.Type() != "list" && value.Type() != "tuple" {
		return fmt.Errorf("got %s, want list", value.Type())
	}
	list, _ := value.(starlark.Indexable)
	items := reflect.MakeSlice(variable.Type(), list.Len(), list.Len())
	for i := range list.Len() {
		if err := c.unpack(list.Index(i), items.Index(i).Addr().Interface(), depth+1); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	variable.Set(items)
	return nil
}

func (c *Call) unpackMap(value starlark.Value, variable reflect.Value, depth int) error {
	mapping, isMapping := value.(starlark.IterableMapping)
	if !isMapping {
		return fmt.Errorf("got %s, want dict", value.Type())
	}
	t := variable.Type()
	entries := reflect.MakeMap(t)
	for _, entry := range mapping.Items() {
		key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem())
		if unpackAs[string](entry[0], key) != nil {
			return fmt.Errorf("got a key of type %s, want string", entry[0].Type())
		}
		if err := c.unpack(entry[1], item.Interface(), depth+1); err != nil {
			return fmt.Errorf("%s: %w", entry[0], err)
		}
		entries.SetMapIndex(key, item.Elem())
	}
	variable.Set(entries)
	return nil
}
