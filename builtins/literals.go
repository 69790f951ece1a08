package builtins

import (
	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/core"
)

// literals checks the arguments that mean the same in all of these modules, where a script has them written out.
func literals() map[string]func(starlark.Value) error {
	positive := func(v starlark.Value) error { return new(timeoutArg).Unpack(v) }
	return map[string]func(starlark.Value) error{
		"timeout": positive, "ttl": positive,
		"since": func(v starlark.Value) error { return sinceArg{&core.LogRange{}}.Unpack(v) },
		"selector": func(v starlark.Value) error {
			var selector selectorArg
			err := selector.Unpack(v)
			if err == nil {
				_, err = labels.Parse(selector.text)
			}
			return err
		},
		"fields": func(v starlark.Value) error {
			var filter filterArg
			err := filter.Unpack(v)
			if err == nil {
				_, err = fields.ParseSelector(string(filter))
			}
			return err
		},
	}
}

func eventFields() map[string][]string {
	return map[string][]string{
		"type": {string(core.Added), string(core.Modified), string(core.Unmatched), string(core.Deleted)},
	}
}
