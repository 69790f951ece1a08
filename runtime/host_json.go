package runtime

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

// JSON returns the run's value as "kstar run -o json" prints it, on one line. A value that has no JSON, such as a
// function or a secret, is an error.
func (r Result) JSON() ([]byte, error) {
	if r.Value == nil {
		return []byte("null"), nil
	}
	return data.EncodeJSON(r.Value, "")
}

// ArgsFromJSON returns the members of a JSON object as [RunOptions.Args] for one run. They are what json.decode gives
// a script: integers keep all of their digits, and dicts their order.
func ArgsFromJSON(object []byte) (map[string]any, error) {
	decoded, err := data.DecodeJSON(string(object))
	if err != nil {
		return nil, err
	}
	members, isObject := decoded.(*starlark.Dict)
	if !isObject {
		return nil, fmt.Errorf("the arguments are a %s, and must be a JSON object", decoded.Type())
	}
	args := map[string]any{}
	for name, value := range members.Entries() {
		args[data.Str(name)] = value
	}
	return args, nil
}
