package runtime

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A signature is a parsed [Builtin.Params].
type signature struct {
	names           []string
	defaults        []starlark.Value // nil where the argument is required
	positional      int              // how many of names may be given by position
	varargs, kwargs bool
}

// signatures, which never change, are parsed once: that is most of the work of making a runtime.
var signatures sync.Map

// parseSignature has Starlark itself read the parameters, as those of a lambda.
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
	function, ok := value.(*starlark.Function)
	if !ok {
		return nil, errors.New("its Params are not a parameter list")
	}
	s := &signature{varargs: function.HasVarargs(), kwargs: function.HasKwargs()}
	named := function.NumParams()
	for _, starred := range []bool{s.varargs, s.kwargs} {
		if starred {
			named--
		}
	}
	s.positional = named - function.NumKwonlyParams()
	for i := range named {
		name, _ := function.Param(i)
		s.names, s.defaults = append(s.names, name), append(s.defaults, function.ParamDefault(i))
	}
	signatures.Store(params, s)
	return s, nil
}

// bind checks a call's arguments, and stores them in call.
func (s *signature) bind(call *Call, args starlark.Tuple, kwargs []starlark.Tuple) error {
	call.values = make([]starlark.Value, len(s.names))
	call.args = args[copy(call.values[:s.positional], args):]
	if len(call.args) > 0 && !s.varargs {
		if s.positional < len(s.names) {
			return fmt.Errorf("got %d positional arguments, want at most %d (give the others by name, as in %s=)",
				len(args), s.positional, s.names[s.positional])
		}
		return fmt.Errorf("got %d arguments, want at most %d", len(args), s.positional)
	}
	for _, pair := range kwargs {
		name, _ := starlark.AsString(pair[0])
		switch i := slices.Index(s.names, name); {
		case i >= 0 && call.values[i] == nil:
			call.values[i] = pair[1]
		case s.kwargs: // so that catch(f, fn=g) passes fn on
			call.kwargs = append(call.kwargs, pair)
		case i >= 0:
			return fmt.Errorf("got two values for %s", name)
		default:
			err := fault.New(fault.Mistake, "unexpected keyword argument %s%s", name, spell.Suggest(name, s.names))
			return err.WithHint("its parameters are: %s", strings.Join(s.names, ", "))
		}
	}
	for i, value := range call.values {
		if value == nil && s.defaults[i] == nil {
			return fmt.Errorf("missing argument for %s", s.names[i])
		}
	}
	return nil
}
