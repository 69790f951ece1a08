package runtime

import (
	"fmt"
	"math"
	"strconv"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
)

func valueBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "duration", Returns: "time.duration", Params: "x: duration",
			Doc: "Returns a `time.duration`, to compare with: `p.age > duration(\"7d\")`.",
			Fn: withArgument("x", func(_ *Call, d data.Duration) (starlark.Value, error) {
				return startime.Duration(d), nil
			}),
		},
		{
			Name: "struct", Returns: "struct", Params: "**fields",
			Doc: "Returns an immutable value with the given fields.",
			Fn: func(call *Call) (starlark.Value, error) {
				record := &data.Record{TypeName: "struct"}
				for _, pair := range call.bound.Kwargs {
					record.Fields = append(record.Fields, data.Field{Name: data.Str(pair[0]), Value: pair[1]})
				}
				return record, nil
			},
		},
		{Name: "sum", Returns: "any", Params: "items: iterable, start: any = 0", Fn: sum, Doc: "Adds the items to `start`."},
		{
			Name: "round", Returns: "int | float", Params: "number: int | float, ndigits: int = None", Fn: round,
			Doc: "Rounds as Python does, halves to even: to an int, or to `ndigits` decimals.",
		},
	}
}

func sum(call *Call) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value
	if err := call.Unpack("items", &items, "start", &total); err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		if ctx := call.run.current.ctx; ctx.Err() != nil {
			return nil, stoppedBy(ctx, nil)
		}
		if _, isDuration := item.(startime.Duration); isDuration && total == starlark.MakeInt(0) {
			total = startime.Duration(0)
		}
		var err error
		total, err = starlark.Binary(syntax.PLUS, total, item)
		if err != nil {
			return nil, err
		}
	}
	return total, nil
}

func round(call *Call) (starlark.Value, error) {
	var number starlark.Value
	digits := math.MinInt
	if err := call.Unpack("number", &number, "ndigits", &digits); err != nil {
		return nil, err
	}
	x, ok := starlark.AsFloat(number)
	_, isInt := number.(starlark.Int)
	switch {
	case !ok:
		return nil, fmt.Errorf("number: got %s, want int or float", number.Type())
	case isInt && (digits >= 0 || digits == math.MinInt):
		return number, nil
	case digits == math.MinInt:
		return starlark.NumberToInt(starlark.Float(math.RoundToEven(x)))
	case digits >= 0:
		const exactDigits = 1074 // no float has more decimals
		rounded, err := strconv.ParseFloat(strconv.FormatFloat(x, 'f', min(digits, exactDigits), 64), 64)
		return starlark.Float(rounded), err
	}
	unit := math.Pow10(min(-digits, 308))
	rounded := starlark.Float(math.RoundToEven(x/unit) * unit)
	if isInt {
		return starlark.NumberToInt(rounded)
	}
	return rounded, nil
}
