package typing

import (
	"slices"
	"strings"
	"sync"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
)

// go.starlark.net declares no types, so those of its functions are here. A line is NAMES(PARAMS) RESULT.

const standardGlobals = `
len(x: string | bytes | iterable) int
str repr(x) string
type(x) string
chr(i: int) string
ord hash(s: string | bytes) int
int(x: string | int | float | bool, base: int = 10) int
float(x: string | int | float | bool) float
bool(x: truth) bool
bytes(x) bytes
any all(items: iterable[truth]) bool
hasattr(x, name: string) bool
dir(x) list[string]
range(start_or_stop: int, stop: int = None, step: int = 1) range
list reversed(items: iterable[T]) list[T]
set(items: iterable[T]) set[T]
tuple(items: iterable) tuple
dict(pairs=None, **entries) dict
sorted(items: iterable[T], key: function[any, T] = None, reverse=False) list[T]
enumerate(items: iterable[T], start=0) list[tuple[int, T]]
min max(*items, key=None) any
zip(*iterables: iterable) list[tuple]
print(*values, sep=" ") None
time.now() time.time
time.parse_time(text: string, format: string = None, location: string = None) time.time
time.from_timestamp(seconds: int, nanoseconds: int = 0) time.time
time.parse_duration(text) time.duration`

const stringMethods = `
capitalize lower upper title() string
strip lstrip rstrip(characters: string = None) string
removeprefix removesuffix(text: string) string
replace(old: string, new: string, count: int = None) string
format(*args, **kwargs) string
join(items: iterable[string]) string
split rsplit(separator: string = None, count: int = None) list[string]
splitlines(keepends=False) list[string]
partition rpartition(separator: string) tuple[string, string, string]
count find rfind index rindex(text: string, start: int = None, end: int = None) int
startswith endswith(text: string | tuple, start: int = None, end: int = None) bool
isalnum isalpha isdigit islower isspace istitle isupper() bool
elems codepoints() iterable[string]`

const listMethods = `
append remove(x) None
extend(items: iterable) None
insert(index: int, x) None
clear() None
pop(index: int = None) T
index(x, start: int = None, end: int = None) int`

const dictMethods = `
keys() list[T]
values() list[U]
items() list[tuple[T, U]]
get pop setdefault(key, default=None) any
update(pairs=None, **entries) None
clear() None`

func standardBuiltins(lines string) (builtins []*Function) {
	for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
		names, rest, _ := strings.Cut(line, "(")
		params, returns, _ := strings.Cut(rest, ") ")
		for name := range strings.FieldsSeq(names) {
			builtins = append(builtins, &Function{Name: name, Params: ParseParams(params), Returns: returns, isStandard: true})
		}
	}
	return builtins
}

var standardFunctions = sync.OnceValue(func() []*Function { return standardBuiltins(standardGlobals) })

var standardTypes = sync.OnceValue(func() map[string]*Declaration {
	oneItem, _ := starlark.Call(&starlark.Thread{}, starlark.Universe["range"], starlark.Tuple{starlark.MakeInt(1)}, nil)
	all := map[string]*Declaration{}
	for _, declared := range []*Declaration{
		{Name: nameNone, Sample: starlark.None},
		{Name: nameBool, Sample: starlark.True},
		{Name: nameInt, Sample: starlark.MakeInt(1)},
		{Name: nameFloat, Sample: starlark.Float(1)},
		{Name: nameString, Sample: starlark.String("a"), Methods: standardBuiltins(stringMethods)},
		{Name: nameBytes, Sample: starlark.Bytes("a")},
		{Name: nameList, Sample: frozen(starlark.NewList(nil)), Yields: "T", Methods: standardBuiltins(listMethods)},
		{Name: nameDict, Sample: frozen(new(starlark.Dict)), Yields: "T", Methods: standardBuiltins(dictMethods)},
		{Name: nameSet, Sample: frozen(new(starlark.Set)), Yields: "T"},
		{Name: nameTuple, Sample: starlark.Tuple{}},
		{Name: "range", Sample: oneItem, Yields: nameInt},
		{Name: nameFunction, Sample: starlark.Universe["len"]},
		{Name: "time.time", Sample: startime.Time{}, Fields: fieldsOf(startime.Time{})},
		{Name: "time.duration", Sample: startime.Duration(1), Fields: fieldsOf(startime.Duration(1))},
		{Name: nameIterable, Yields: "T"}, {Name: nameTruth}, {Name: nameStruct}, {Name: nameModule},
	} {
		all[declared.Name] = declared
	}
	return all
})

func frozen(v starlark.Value) starlark.Value {
	v.Freeze()
	return v
}

// fieldsOf returns the attributes of a value that are numbers.
func fieldsOf(sample starlark.HasAttrs) (fields []Field) {
	for _, name := range sample.AttrNames() {
		if value, _ := sample.Attr(name); value.Type() == nameInt || value.Type() == nameFloat {
			fields = append(fields, Field{Name: name, Type: value.Type()})
		}
	}
	return fields
}

// isStandardType reports whether the library's own methods are all that a type has.
func isStandardType(name string) bool {
	return slices.Contains([]string{nameString, nameBytes, nameList, nameDict, nameSet, "time.time", "time.duration"},
		name)
}
