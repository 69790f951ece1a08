package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

// A match is what re.search returns.
type match struct {
	pattern *regexp.Regexp
	text    string
	spans   []int
}

func (m *match) String() string        { return "<match " + m.group(0, nil).String() + ">" }
func (m *match) Type() string          { return "match" }
func (m *match) Freeze()               {}
func (m *match) Truth() starlark.Bool  { return true }
func (m *match) Hash() (uint32, error) { return 0, errors.New("unhashable type: match") }

func (m *match) AttrNames() (names []string) {
	for _, method := range matchMethods() {
		names = append(names, method.Name)
	}
	return names
}

func matchMethods() []Builtin {
	return []Builtin{
		{Name: "group", Params: "*groups: int | string", Returns: "string | tuple | None"},
		{Name: "groups", Returns: "tuple"},
		{Name: "groupdict", Returns: "dict[string, string | None]"},
		{Name: "start", Params: "group: int | string = 0", Returns: "int"},
		{Name: "end", Params: "group: int | string = 0", Returns: "int"},
	}
}

// group returns a group's text, or absent if it took no part.
func (m *match) group(index int, absent starlark.Value) starlark.Value {
	if m.spans[2*index] < 0 {
		return absent
	}
	return starlark.String(m.text[m.spans[2*index]:m.spans[2*index+1]])
}

func (m *match) groups(absent starlark.Value) starlark.Tuple {
	groups := make(starlark.Tuple, m.pattern.NumSubexp())
	for i := range groups {
		groups[i] = m.group(i+1, absent)
	}
	return groups
}

func (m *match) indexOf(numberOrName string) (int, error) {
	index, err := strconv.Atoi(numberOrName)
	if err != nil {
		index = m.pattern.SubexpIndex(numberOrName)
	}
	if index < 0 || index > m.pattern.NumSubexp() {
		return 0, fmt.Errorf("the pattern has no group %s", numberOrName)
	}
	return index, nil
}

// Attr makes methods that take their arguments by position alone. Those of [Method] would slow down a loop over lines.
func (m *match) Attr(name string) (starlark.Value, error) {
	method := func(maxArgs int, result func(indexes []int) starlark.Value) (starlark.Value, error) {
		return starlark.NewBuiltin(name, func(
			_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
		) (starlark.Value, error) {
			if len(kwargs) > 0 || maxArgs >= 0 && len(args) > maxArgs {
				return nil, fmt.Errorf("%s: got more arguments than it takes, or one by name", name)
			}
			indexes := make([]int, max(len(args), 1))
			for i, arg := range args {
				index, err := m.indexOf(data.Str(arg))
				if err != nil {
					return nil, err
				}
				indexes[i] = index
			}
			return result(indexes), nil
		}), nil
	}
	switch name {
	case "group":
		return method(-1, m.someGroups)
	case "groups":
		return method(0, func([]int) starlark.Value { return m.groups(starlark.None) })
	case "groupdict":
		return method(0, func([]int) starlark.Value { return m.namedGroups() })
	case "start":
		return method(1, func(indexes []int) starlark.Value { return starlark.MakeInt(m.spans[2*indexes[0]]) })
	case "end":
		return method(1, func(indexes []int) starlark.Value { return starlark.MakeInt(m.spans[2*indexes[0]+1]) })
	}
	return nil, data.NoSuchField(m.Type(), name, m.AttrNames())
}

func (m *match) someGroups(indexes []int) starlark.Value {
	groups := make(starlark.Tuple, len(indexes))
	for i, index := range indexes {
		groups[i] = m.group(index, starlark.None)
	}
	if len(groups) == 1 {
		return groups[0]
	}
	return groups
}

func (m *match) namedGroups() starlark.Value {
	dict := new(starlark.Dict)
	for i, name := range m.pattern.SubexpNames() {
		if name != "" {
			_ = dict.SetKey(starlark.String(name), m.group(i, starlark.None)) // a string is hashable
		}
	}
	return dict
}

var templateEscape = regexp.MustCompile(`\\([1-9][0-9]?|g<\w+>|[a-zA-Z0\\])`)

// replace returns what takes the match's place in sub.
func (m *match) replace(t *task, replacement starlark.Value) (text string, err error) {
	if _, ok := replacement.(starlark.Callable); ok {
		value, failure := t.call(replacement, starlark.Tuple{m}, nil)
		if failure != nil {
			return "", failure
		}
		if err := starlark.UnpackArg(value, &text); err != nil {
			return "", fmt.Errorf("the result of repl: %w", err)
		}
		return text, nil
	}
	if err := starlark.UnpackArg(replacement, &text); err != nil {
		return "", fmt.Errorf("repl: %w", err)
	}
	return templateEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if char, known := map[string]string{`\\`: `\`, `\n`: "\n", `\r`: "\r", `\t`: "\t"}[escape]; known {
			return char
		}
		if escape == `\0` { // which in Python is a NUL
			err = errors.New(`repl: write \g<0> for the whole match`)
		}
		index, badGroup := m.indexOf(strings.TrimSuffix(strings.TrimPrefix(escape[1:], "g<"), ">"))
		err = cmp.Or(err, badGroup)
		return data.Str(m.group(index, starlark.String("")))
	}), err
}
