package builtins

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

// refParams begin the parameters of a builtin that works on one object.
const refParams = "kind: string | object | status | event, name: string = None"

// ref unpacks refParams, and where the object is. If the first argument names the object by itself, the
// second is for the required parameter that follows, whose name and variable next gives.
func (h host) ref(call *runtime.Call, next ...any) (ref core.Ref, c cluster, err error) {
	var first, second, third starlark.Value
	if err := call.Unpack("kind", &first, "name", &second); err != nil {
		return ref, c, err
	}
	var given location
	word, isText := first.(starlark.String)
	kind, name, qualified := strings.Cut(string(word), "/")
	switch o := wholeObject(first); {
	case o != nil:
		gvk := schema.FromAPIVersionAndKind(o.source.APIVersion, o.source.Kind)
		ref, given, third = core.Ref{Kind: kindOf(gvk), Name: o.source.Name, UID: o.source.UID}, o.location(), second
	case first == nil:
		return ref, c, errors.New("kind: got None, want a string, or an object that kstar returned")
	case !isText:
		return ref, c, fmt.Errorf("kind: got %s, want a string, or an object that kstar returned", first.Type())
	case qualified:
		ref, third = core.Ref{Kind: kind, Name: name}, second
	case second == nil:
		return ref, c, missingName(kind)
	default:
		ref.Kind = kind
		if err := call.Unpack("name", &ref.Name); err != nil {
			return ref, c, err
		}
	}
	if err := unpackNext(call, third, next); err != nil {
		return ref, c, err
	}
	c, err = h.cluster(call, &given)
	ref.Namespace = c.namespace
	return ref, c, err
}

// checkRef finds the missing arguments that ref would, where next is the required parameter after refParams, or empty.
func checkRef(next string) func(map[string]starlark.Value) error {
	return func(given map[string]starlark.Value) error {
		_, hasName := given["name"]
		_, hasNext := given[next]
		kind, isText := given["kind"].(starlark.String)
		switch onlyKind := isText && !strings.Contains(string(kind), "/"); {
		case onlyKind && !hasName && !selects(given):
			return missingName(string(kind))
		case next != "" && !hasNext && (onlyKind || !hasName):
			return fmt.Errorf("missing argument for %s", next)
		}
		return nil
	}
}

// selects reports whether a call has been given a selector of either sort.
func selects(given map[string]starlark.Value) bool {
	_, byLabels := given["selector"]
	_, byFields := given["fields"]
	return byLabels || byFields
}

func missingName(kind string) error {
	return fault.New(fault.Mistake, "missing argument for name").
		WithHint(`%q was taken for a kind: write "KIND/NAME", as in "deploy/web"`, kind)
}

// unpackNext stores a parameter's own argument, or else the one that was shifted into its place.
func unpackNext(call *runtime.Call, shifted starlark.Value, next []any) error {
	var own starlark.Value
	if len(next) > 0 {
		if err := call.Unpack(next[0], &own); err != nil {
			return err
		}
	}
	switch {
	case shifted != nil && (own != nil || len(next) == 0):
		return errors.New("got a name, but the first argument names the object already")
	case len(next) == 0:
		return nil
	case own != nil:
		return call.Unpack(next...)
	case shifted == nil:
		return fmt.Errorf("missing argument for %s", next[0])
	}
	if err := starlark.UnpackArg(shifted, next[1]); err != nil {
		return fmt.Errorf("%s: %w", next[0], err)
	}
	return nil
}
