package data

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
)

// FromGo converts nil, a boolean, number, string, time or duration, or slices and string-keyed maps
// of them. A Starlark value passes as it is.
func FromGo(v any) (starlark.Value, error) {
	switch v := v.(type) {
	case nil:
		return starlark.None, nil
	case starlark.Value:
		return v, nil
	case []byte:
		return starlark.Bytes(v), nil
	case json.Number:
		return jsonNumber(v)
	case time.Time:
		return startime.Time(v), nil
	case time.Duration:
		return startime.Duration(v), nil
	}
	switch value := reflect.ValueOf(v); {
	case value.Kind() == reflect.Bool:
		return starlark.Bool(value.Bool()), nil
	case value.Kind() == reflect.String:
		return starlark.String(value.String()), nil
	case value.CanInt():
		return starlark.MakeInt64(value.Int()), nil
	case value.CanUint():
		return starlark.MakeUint64(value.Uint()), nil
	case value.CanFloat():
		return starlark.Float(value.Float()), nil
	case value.Kind() == reflect.Slice:
		items := make([]starlark.Value, value.Len())
		for i := range items {
			item, err := FromGo(value.Index(i).Interface())
			if err != nil {
				return nil, err
			}
			items[i] = item
		}
		return starlark.NewList(items), nil
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		dict := starlark.NewDict(len(keys))
		for _, key := range keys {
			item, err := FromGo(value.MapIndex(key).Interface())
			if err != nil {
				return nil, err
			}
			_ = dict.SetKey(starlark.String(key.String()), item) // a string is hashable
		}
		return dict, nil
	}
	return nil, fmt.Errorf("a Go %T has no Starlark value", v)
}

// A Duration unpacks from text such as "1h30m" or "7d", a number of seconds, or a time.duration.
type Duration time.Duration

// Unpack implements [starlark.Unpacker].
func (d *Duration) Unpack(v starlark.Value) (err error) {
	var parsed time.Duration
	switch v := v.(type) {
	case startime.Duration:
		parsed = time.Duration(v)
	case starlark.String:
		parsed, err = ParseDuration(string(v))
	case starlark.Int, starlark.Float:
		seconds, _ := starlark.AsFloat(v)
		parsed, err = fromSeconds(seconds)
	default:
		err = fmt.Errorf("got %s, want duration", v.Type())
	}
	*d = Duration(parsed)
	return err
}

func fromSeconds(seconds float64) (time.Duration, error) {
	nanoseconds := math.Round(seconds * float64(time.Second))
	if math.IsNaN(nanoseconds) || math.Abs(nanoseconds) >= math.MaxInt64 {
		return 0, fault.New(fault.Invalid, "%g seconds is out of a duration's range", seconds)
	}
	return time.Duration(nanoseconds), nil
}

var (
	days        = regexp.MustCompile(`[0-9]*\.?[0-9]+d`)
	bareSeconds = regexp.MustCompile(`^-?[0-9]*\.?[0-9]+$`)
)

// ParseDuration reads Go's syntax with d for days, or a bare number of seconds, as a flag gives it.
func ParseDuration(text string) (time.Duration, error) {
	spelt := days.ReplaceAllStringFunc(text, func(match string) string {
		count, _ := strconv.ParseFloat(strings.TrimSuffix(match, "d"), 64) // too large is caught below
		return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
	})
	if bareSeconds.MatchString(text) {
		spelt += "s"
	}
	d, err := time.ParseDuration(spelt)
	if err != nil {
		return 0, fault.New(fault.Invalid, "%.40q is not a duration", text).WithHint(`write it as "90s", "1h30m" or "7d"`)
	}
	return d, nil
}

// A Text unpacks from a string or bytes.
type Text string

// Unpack implements [starlark.Unpacker].
func (t *Text) Unpack(v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		*t = Text(v)
	case starlark.Bytes:
		*t = Text(v)
	default:
		return fmt.Errorf("got %s, want string or bytes", v.Type())
	}
	return nil
}
