package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kstar-run/kstar/internal/fault"
)

// EncodeJSON returns v as JSON, with keys in their own order, on one line if indent is empty.
func EncodeJSON(v starlark.Value, indent string) ([]byte, error) {
	tree, err := reducer{}.reduce(v, 0)
	if err != nil {
		return nil, err
	}
	var compact, indented bytes.Buffer
	quoter := json.NewEncoder(&compact)
	quoter.SetEscapeHTML(false)
	writeJSON(&compact, quoter, tree)
	if indent == "" {
		return compact.Bytes(), nil
	}
	err = json.Indent(&indented, compact.Bytes(), "", indent)
	return indented.Bytes(), err
}

func writeJSON(out *bytes.Buffer, quoter *json.Encoder, tree any) {
	switch tree := tree.(type) {
	case starlark.NoneType:
		out.WriteString("null")
	case starlark.Value:
		out.WriteString(strings.ToLower(tree.String()))
	case string:
		_ = quoter.Encode(tree)     // a string always encodes
		out.Truncate(out.Len() - 1) // its newline
	case []any:
		out.WriteByte('[')
		for i, item := range tree {
			if i > 0 {
				out.WriteByte(',')
			}
			writeJSON(out, quoter, item)
		}
		out.WriteByte(']')
	case []entry:
		out.WriteByte('{')
		for i, entry := range tree {
			if i > 0 {
				out.WriteByte(',')
			}
			writeJSON(out, quoter, entry.key)
			out.WriteByte(':')
			writeJSON(out, quoter, entry.value)
		}
		out.WriteByte('}')
	}
}

// DecodeText drops a byte order mark, and turns UTF-16 that has one into UTF-8.
// Any other bytes are left as they are.
func DecodeText(text string) (string, error) {
	if rest, marked := strings.CutPrefix(text, "\uFEFF"); marked { // which saves the copies of a text that may be large
		return rest, nil
	}
	decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	return decoded, err
}

// Position returns the line and column, both from 1, of a byte offset in text.
func Position(text string, offset int) (line, column int) {
	before := text[:min(max(offset, 0), len(text))]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// InvalidUTF8 returns the offset of the first byte of text that is not UTF-8, or -1.
func InvalidUTF8(text string) int {
	for offset, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[offset:], "\uFFFD") {
			return offset
		}
	}
	return -1
}

// DecodeJSON returns the one value in text, with keys in their own order.
func DecodeJSON(text string) (starlark.Value, error) {
	text, err := DecodeText(text)
	if err != nil {
		return nil, fault.New(fault.Invalid, "not JSON: %w", err)
	}
	invalidAt := func(offset int, err error) error {
		line, column := Position(text, offset)
		return fault.New(fault.Invalid, "not JSON: line %d, column %d: %w", line, column, err)
	}
	if offset := InvalidUTF8(text); offset >= 0 {
		return nil, invalidAt(offset, errors.New("the text is not UTF-8"))
	}

	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	value, err := readJSON(decoder, 0)
	switch rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"); {
	case fault.KindOf(err) == fault.Limit:
		return nil, err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, invalidAt(len(text), errors.New("the text ends too soon"))
	case err != nil:
		return nil, invalidAt(int(decoder.InputOffset()), err)
	case rest != "":
		return nil, invalidAt(len(text)-len(rest), errors.New("there is more after the value"))
	}
	return value, nil
}

func readJSON(decoder *json.Decoder, depth int) (starlark.Value, error) {
	if depth > MaxDepth {
		return nil, tooDeep()
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	if _, isBracket := token.(json.Delim); !isBracket {
		return FromGo(token)
	}

	var container starlark.Value
	if token == json.Delim('[') {
		container, err = readJSONArray(decoder, depth)
	} else {
		container, err = readJSONObject(decoder, depth)
	}
	if err != nil {
		return nil, err
	}
	_, err = decoder.Token() // the closing bracket
	return container, err
}

func readJSONArray(decoder *json.Decoder, depth int) (starlark.Value, error) {
	var items []starlark.Value
	for decoder.More() {
		item, err := readJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return starlark.NewList(items), nil
}

func readJSONObject(decoder *json.Decoder, depth int) (starlark.Value, error) {
	dict := new(starlark.Dict)
	for decoder.More() {
		key, err := readJSON(decoder, depth)
		if err != nil {
			return nil, err
		}
		if _, duplicate, _ := dict.Get(key); duplicate {
			return nil, fmt.Errorf("the key %s appears twice", key)
		}
		value, err := readJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		_ = dict.SetKey(key, value) // the decoder has seen to it that the key is a string
	}
	return dict, nil
}

// MaxDigits is the longest integer that is read from text. The time for one grows with its square.
const MaxDigits = 4300

func jsonNumber(number json.Number) (starlark.Value, error) {
	if len(number) > MaxDigits {
		return nil, fault.New(fault.Limit, "a number has more than %d digits", MaxDigits)
	}
	if integer, ok := new(big.Int).SetString(number.String(), 10); ok {
		return starlark.MakeBigInt(integer), nil
	}
	float, err := number.Float64()
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", number)
	}
	return starlark.Float(float), nil
}
