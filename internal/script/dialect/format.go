package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

var (
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{(\w*)(![rs])?(?::([^{}]*))?\}|[{}]`)
	formatSpec  = regexp.MustCompile(`^(?:(.)?([<>^]))?([-+ ])?(0)?(\d{1,4})?(,)?(?:\.(\d{1,3}))?([sdxfe%])?$`)
)

// Format is text.format: a string's format method, with the widths and decimals of Python's.
func Format(template string, args starlark.Tuple, kwargs []starlark.Tuple) (formatted string, err error) {
	next := 0
	formatted = placeholder.ReplaceAllStringFunc(template, func(field string) (text string) {
		parts := placeholder.FindStringSubmatch(field)
		switch {
		case err != nil, field == "{{", field == "}}":
			return field[:1]
		case len(field) == 1:
			err = errors.New("a brace stands alone: double it, or write {name:spec}")
			return ""
		case parts[1] == "":
			parts[1] = strconv.Itoa(next)
			next++
		}
		value := argumentFor(parts[1], args, kwargs)
		if value == nil {
			err = fmt.Errorf("there is no argument for {%s}", parts[1])
			return ""
		}
		if parts[2] != "" {
			value = starlark.String(map[string]string{"!r": value.String(), "!s": data.Str(value)}[parts[2]])
		}
		text, err = formatValue(value, parts[3])
		return text
	})
	return formatted, err
}

func argumentFor(numberOrName string, args starlark.Tuple, kwargs []starlark.Tuple) starlark.Value {
	if index, err := strconv.Atoi(numberOrName); err == nil && index < len(args) {
		return args[index]
	}
	for _, pair := range kwargs {
		if data.Str(pair[0]) == numberOrName {
			return pair[1]
		}
	}
	return nil
}

// A spec is what follows the colon. A part that is left out is empty.
type spec struct{ fill, align, sign, zero, width, comma, precision, verb string }

func formatValue(value starlark.Value, text string) (string, error) {
	parts := formatSpec.FindStringSubmatch(text)
	if parts == nil {
		return "", fmt.Errorf("%q is not [[fill]align][sign][0][width][,][.precision][type]", text)
	}
	s := spec{
		fill: parts[1], align: parts[2], sign: parts[3], zero: parts[4],
		width: parts[5], comma: parts[6], precision: parts[7], verb: parts[8],
	}
	_, isInt := value.(starlark.Int)
	_, isNumber := starlark.AsFloat(value)
	switch {
	case s.zero != "" && s.comma != "":
		return "", fmt.Errorf("%q has both 0 and a comma: pick one", text)
	case isNumber && s.verb != "s" && (isInt || !strings.ContainsAny(s.verb, "dx")) &&
		(s.precision == "" || strings.ContainsAny(s.verb, "fe%")):
		return s.number(value), nil
	case isNumber || s.verb != "" && s.verb != "s" || s.sign+s.comma != "":
		return "", fmt.Errorf("%q does not fit a %s; decimals need the type f", text, value.Type())
	}
	shown := data.Str(value)
	if limit, err := strconv.Atoi(s.precision); err == nil {
		shown = fmt.Sprintf("%.*s", limit, shown)
	}
	return s.pad(shown, "<"), nil
}

func (s spec) number(value starlark.Value) string {
	x, _ := starlark.AsFloat(value)
	precision, _ := strconv.Atoi(cmp.Or(s.precision, "6"))
	shown := value.String()
	switch integer, _ := value.(starlark.Int); s.verb {
	case "":
		if size := math.Abs(x); value.Type() == "float" && size >= 1e6 && size < 1e16 { // str gives these an exponent
			shown = strconv.FormatFloat(x, 'f', -1, 64)
			if !strings.Contains(shown, ".") {
				shown += ".0"
			}
		}
	case "x":
		shown = integer.BigInt().Text(16)
	case "f", "e":
		shown = strconv.FormatFloat(x, s.verb[0], precision, 64)
	case "%":
		shown = strconv.FormatFloat(100*x, 'f', precision, 64) + "%"
	}
	sign, digits := strings.TrimPrefix(s.sign, "-"), strings.ToLower(strings.TrimLeft(shown, "+-"))
	if math.Signbit(x) {
		sign = "-"
	}
	if s.comma != "" {
		for at := len(digits) - len(strings.TrimLeft(digits, "0123456789")) - 3; at > 0; at -= 3 {
			digits = digits[:at] + "," + digits[at:]
		}
	}
	if width, _ := strconv.Atoi(s.width); s.zero != "" && s.align == "" {
		digits = strings.Repeat("0", max(width-len(sign)-len(digits), 0)) + digits
	}
	return s.pad(sign+digits, ">")
}

func (s spec) pad(text, defaultAlign string) string {
	width, _ := strconv.Atoi(s.width)
	room, fill := max(width-utf8.RuneCountInString(text), 0), cmp.Or(s.fill, s.zero, " ")
	before := map[string]int{"<": 0, "^": room / 2, ">": room}[cmp.Or(s.align, defaultAlign)]
	return strings.Repeat(fill, before) + text + strings.Repeat(fill, room-before)
}
