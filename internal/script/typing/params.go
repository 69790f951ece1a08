package typing

import (
	"regexp"
	"strings"
)

// A Param is one of a parameter list, as it is written.
type Param struct {
	// Stars is "*" or "**" for one that takes the rest. A bare * has no Name.
	Stars, Name string
	// Type and Default are empty if it has none.
	Type, Default string
}

// String writes the parameter as in Python.
func (p Param) String() string {
	switch {
	case p.Type == "":
		return strings.TrimSuffix(p.Stars+p.Name+"="+p.Default, "=")
	case p.Default == "":
		return p.Stars + p.Name + ": " + p.Type
	}
	return p.Stars + p.Name + ": " + p.Type + " = " + p.Default
}

var paramToken = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][(){},:=]`)

// ParseParams splits a list such as `target: string, *, check=True`. What is malformed stays so in its parts.
func ParseParams(list string) (params []Param) {
	list += ","
	var current Param
	part, from, depth := &current.Name, 0, 0
	for _, at := range paramToken.FindAllStringIndex(list, -1) {
		token := list[at[0]]
		switch {
		case strings.IndexByte("([{", token) >= 0:
			depth++
		case strings.IndexByte(")]}", token) >= 0:
			depth--
		case depth > 0:
		case token == ',' || token == '=' && part != &current.Default || token == ':' && part == &current.Name:
			*part, from = strings.TrimSpace(list[from:at[0]]), at[1]
			part = map[byte]*string{',': &current.Name, ':': &current.Type, '=': &current.Default}[token]
		}
		if token == ',' && depth == 0 && current != (Param{}) {
			name := strings.TrimLeft(current.Name, "*")
			current.Stars, current.Name = strings.TrimSuffix(current.Name, name), name
			params, current = append(params, current), Param{}
		}
	}
	return params
}

// WithoutTypes returns a parameter list as Starlark would take it.
func WithoutTypes(list string) string {
	if !strings.Contains(list, ":") {
		return list
	}
	var plain []string
	for _, param := range ParseParams(list) {
		param.Type = ""
		plain = append(plain, param.String())
	}
	return strings.Join(plain, ", ")
}
