package builtins

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

const formattingHint = `%, .format and str turn a secret into that text: ` +
	`join it with +, as in "password=" + secret, or use its .reveal()`

// checkFormattedSecrets makes each builtin of a module that sends something away look for the placeholder of a
// secret in its arguments. A command or a cluster would take that for the secret, so it is refused. A local
// file or a request may be a report that is meant to be redacted, and gets a warning.
func checkFormattedSecrets(module runtime.Module) {
	onlyWarns := module.Name == "fs" || module.Name == "http"
	for i, builtin := range module.Builtins {
		if sends := strings.Contains(builtin.Params, "timeout:") || module.Name == "fs" && builtin.Name == "write"; !sends {
			continue
		}
		module.Builtins[i].Fn = func(call *runtime.Call) (starlark.Value, error) {
			switch param := paramWithPlaceholder(call, builtin.Params); {
			case param != "" && onlyWarns:
				call.Logger().WarnContext(call.Context(),
					module.Name+"."+builtin.Name+": "+param+" has the text "+secret.Placeholder+"; "+formattingHint)
			case param != "":
				return nil, fault.New(fault.Invalid, "%s has the text %s, and this run has formatted a secret",
					param, secret.Placeholder).
					WithHint("%s", formattingHint)
			}
			return builtin.Fn(call)
		}
	}
}

// paramWithPlaceholder returns "" if there is none.
func paramWithPlaceholder(call *runtime.Call, params string) string {
	search := placeholderSearch{run.From(call.Context()).Secrets, map[starlark.Value]bool{}}
	if !search.secrets.AnyFormatted() {
		return ""
	}
	for _, param := range typing.ParseParams(params) {
		var value starlark.Value
		if call.Unpack(param.Name, &value) == nil && search.finds(value, 0) {
			return param.Name
		}
	}
	return ""
}

type placeholderSearch struct {
	secrets *secret.Set
	seen    map[starlark.Value]bool // lists and dicts, which may hold themselves
}

func (s placeholderSearch) finds(v starlark.Value, depth int) bool {
	var parts []starlark.Value
	switch v := revealed(v).(type) {
	case starlark.String:
		return s.secrets.HasPlaceholder(string(v))
	case starlark.Bytes:
		return s.secrets.HasPlaceholder(string(v))
	case starlark.Tuple:
		parts = v
	case *data.Record:
		for _, field := range v.Fields {
			if v.TypeName == "struct" { // any other is kstar's own
				parts = append(parts, field.Value)
			}
		}
	case *starlark.List:
		if s.isNew(v) {
			parts, _ = data.Collect(v) // one that is too long is refused later
		}
	case *starlark.Dict:
		if s.isNew(v) {
			for _, item := range v.Items() {
				parts = append(parts, item...)
			}
		}
	}
	for _, part := range parts {
		if depth < data.MaxDepth && s.finds(part, depth+1) {
			return true
		}
	}
	return false
}

func (s placeholderSearch) isNew(container starlark.Value) bool {
	seen := s.seen[container]
	s.seen[container] = true
	return !seen
}
