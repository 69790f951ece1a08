package runtime

import (
	"errors"
	"sync"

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

// bind checks a call's arguments, and stores them in call.
func (s *signature) bind(call *Call, args starlark.Tuple, kwargs []starlark.Tuple) error {
	bound, err := typing.Bind(s.Params, args, kwargs, func(kwarg starlark.Tuple) (string, starlark.Value) {
		return data.Str(kwarg[0]), kwarg[1]
	})
	call.values, call.args, call.kwargs = bound.Values, bound.Args, bound.Kwargs
	return err
}
