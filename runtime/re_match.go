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
	for _, method := range m.methods() {
		names = append(names, method.Name)
	}
	return names
}

func (m *match) Attr(name string) (starlark.Value, error) {
	for _, method := range m.methods() {
		if method.Name == name {
			return Method(method)
		}
	}
	return nil, data.NoSuchField(m.Type(), name, m.AttrNames())
}

func (m *match) methods() []Builtin {
	allGroups := func(*Call) (starlark.Value, error) { return m.groups(starlark.None), nil }
	return []Builtin{
		{Name: "group", Params: "*groups: int | string", Returns: "string | tuple | None", Fn: m.someGroups},
		{Name: "groups", Returns: "tuple", Fn: allGroups},
		{Name: "groupdict", Returns: "dict[string, string | None]", Fn: m.namedGroups},
		{Name: "start", Params: "group: int | string = 0", Returns: "int", Fn: m.position(0)},
		{Name: "end", Params: "group: int | string = 0", Returns: "int", Fn: m.position(1)},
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

// position returns the method that gives where a group starts, for side 0, or where it ends, for side 1.
func (m *match) position(side int) func(*Call) (starlark.Value, error) {
	return func(call *Call) (starlark.Value, error) {
		var group starlark.Value
		if err := call.Unpack("group", &group); err != nil {
			return nil, err
		}
		index, err := m.indexOf(data.Str(group))
		return starlark.MakeInt(m.spans[2*index+side]), err
	}
}

func (m *match) someGroups(call *Call) (starlark.Value, error) {
	var groups starlark.Tuple
	for _, group := range call.args {
		index, err := m.indexOf(data.Str(group))
		if err != nil {
			return nil, err
		}
		groups = append(groups, m.group(index, starlark.None))
	}
	switch len(groups) {
	case 0:
		return m.group(0, starlark.None), nil
	case 1:
		return groups[0], nil
	}
	return groups, nil
}

func (m *match) namedGroups(*Call) (starlark.Value, error) {
	dict := new(starlark.Dict)
	for i, name := range m.pattern.SubexpNames() {
		if name != "" {
			_ = dict.SetKey(starlark.String(name), m.group(i, starlark.None)) // a string is hashable
		}
	}
	return dict, nil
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
