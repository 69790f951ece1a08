package data

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// EncodeText returns v for people to read, ending in a newline unless it is empty.
// None is nothing, a list of dicts or records is a table, another list is an item to a line,
// and a dict or record is YAML.
func EncodeText(v starlark.Value) ([]byte, error) { return EncodeTextWith(v, time.Duration.String) }

// EncodeTextWith is [EncodeText] with the caller's words for the durations in a table.
func EncodeTextWith(v starlark.Value, duration func(time.Duration) string) ([]byte, error) {
	switch v := v.(type) {
	case starlark.NoneType:
		return nil, nil
	case starlark.Bytes:
		return []byte(v), nil
	case *Record:
		if v.Columns != nil {
			return table([]starlark.Value{v}, duration), nil
		}
		return EncodeYAML(&Record{Fields: cells(v)})
	case starlark.IterableMapping:
		return EncodeYAML(v)
	case starlark.Sequence:
		items, err := Collect(v)
		if err != nil {
			return nil, err
		}
		if areRows(items) {
			return table(items, duration), nil
		}
		var out []byte
		for _, item := range items {
			out = append(out, line(Str(item))...)
		}
		return out, nil
	}
	return []byte(line(Str(v))), nil
}

// HasLayout reports whether [EncodeText] would give v as YAML or as a table.
func HasLayout(v starlark.Value) bool {
	switch v := v.(type) {
	case *Record, starlark.IterableMapping:
		return true
	case *starlark.List:
		return v.Len() > 0 && areRows(slices.Collect(v.Elements()))
	}
	return false
}

func line(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

func areRows(items []starlark.Value) bool {
	return !slices.ContainsFunc(items, func(item starlark.Value) bool { return cells(item) == nil })
}

// cells returns v as a row, or nil if it cannot be one.
func cells(v starlark.Value) []Field {
	switch v := v.(type) {
	case *Record:
		if v.Columns != nil {
			return v.Columns()
		}
		return slices.DeleteFunc(slices.Clone(v.Fields), func(f Field) bool { return f.Quiet })
	case *starlark.Dict:
		var row []Field
		for key, value := range v.Entries() {
			row = append(row, Field{Name: Str(key), Value: value})
		}
		return row
	}
	return nil
}

func table(items []starlark.Value, duration func(time.Duration) string) []byte {
	if len(items) == 0 {
		return nil
	}
	var header []string
	column := map[string]int{}
	rows := make([]map[int]string, len(items))
	for i, item := range items {
		rows[i] = map[int]string{}
		for _, field := range cells(item) {
			if _, seen := column[field.Name]; !seen {
				column[field.Name] = len(header)
				header = append(header, cell(strings.ToUpper(field.Name)))
			}
			switch value := field.get().(type) {
			case starlark.NoneType:
			case startime.Time:
				rows[i][column[field.Name]] = time.Time(value).Format(time.RFC3339)
			case startime.Duration:
				rows[i][column[field.Name]] = duration(time.Duration(value))
			default:
				rows[i][column[field.Name]] = cell(Str(value))
			}
		}
	}

	texts := [][]string{header}
	for _, row := range rows {
		filled := slices.Repeat([]string{"-"}, len(header))
		for i, text := range row {
			filled[i] = text
		}
		texts = append(texts, filled)
	}
	return Align(texts)
}

// Align returns rows of cells as a table. It goes by their width on a screen, where some characters take two columns.
func Align(rows [][]string) []byte {
	const gap = 3
	var widths []int
	shown := make([][]string, len(rows))
	for r, row := range rows {
		shown[r] = slices.Clone(row)
		for i, text := range row {
			if text != "" {
				shown[r][i] = cell(text)
			}
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], uniseg.StringWidth(shown[r][i]))
		}
	}
	var out bytes.Buffer
	for _, row := range shown {
		for i, text := range row {
			out.WriteString(text)
			if i < len(row)-1 {
				out.WriteString(strings.Repeat(" ", widths[i]-uniseg.StringWidth(text)+gap))
			}
		}
		out.WriteByte('\n')
	}
	return out.Bytes()
}

// cell keeps text, which a pod may have written, on its line and away from the terminal's controls.
func cell(text string) string {
	text = strings.ToValidUTF8(strings.TrimRight(text, "\r\n"), "\uFFFD")
	if text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
