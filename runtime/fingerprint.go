package runtime

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"iter"
	"maps"
	"math"
	"slices"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// An extent says how many parts of a value a fingerprint looks at, and how many bytes of each text.
type extent struct{ parts, bytes int }

var (
	ofDeferredCall = extent{parts: 2000, bytes: 4096} // which is looked at again before each change
	ofArgument     = extent{parts: 100_000, bytes: math.MaxInt}
)

// fingerprint returns a text by which another attempt at a run can know a value again. Plain data counts, and so do the
// variables that a function uses. Of what differs each time that it is read, such as a pod or the time, only the type
// and the name do. Records have digests of these texts, so a change here is one of their format.
func (r *execution) fingerprint(v starlark.Value, upTo extent) string {
	f := fingerprinter{Hash: sha256.New(), run: r, maxText: upTo.bytes}
	f.add(v, upTo.parts)
	return string(f.Sum(nil))
}

// itemOf returns what takes the fingerprint of the item for which a scope or parallel calls fn. It leaves out what may
// hold the results of steps, since a later attempt would lack those, and fn's code, which may be mended.
func (t *task) itemOf(fn starlark.Callable, args starlark.Tuple, kwargs []starlark.Tuple) func() string {
	within := t.within()
	return func() string {
		item, values := withPlace(starlark.Tuple{starlark.String(fn.Name())}, within), slices.Clone(args)
		for _, pair := range kwargs {
			values = append(values, pair[1])
		}
		for _, value := range values {
			switch value := value.(type) {
			case *starlark.List, *starlark.Set, starlark.Callable:
			case *starlark.Dict:
				if name, hasName, _ := value.Get(starlark.String("name")); hasName {
					item = append(item, name)
				}
			default:
				item = append(item, value)
			}
		}
		return t.run.fingerprint(item, ofDeferredCall)
	}
}

type fingerprinter struct {
	hash.Hash
	run     *execution
	maxText int
}

// A sharedValue is a list or a dict, with the budget that it has been given.
type sharedValue struct {
	value  starlark.Value
	budget int
}

type sharedFingerprint struct {
	sum   []byte
	spent int
}

// add looks at no more than budget parts of v, which it shares among them, and returns how many it has.
func (f fingerprinter) add(v starlark.Value, budget int) (spent int) {
	switch v.(type) {
	case *starlark.List, *starlark.Dict:
	case *data.Opaque: // a preview's record is never stored
		return 0
	default:
		return f.addParts(v, budget)
	}
	shared := sharedValue{value: v, budget: budget}
	found, isKnown := f.run.fingerprinted[shared]
	if !isKnown {
		inner := fingerprinter{Hash: sha256.New(), run: f.run, maxText: f.maxText}
		found.spent = inner.addParts(v, budget)
		found.sum = inner.Sum(nil)
	}
	if f.run.fingerprinted != nil {
		f.run.fingerprinted[shared] = found
	}
	f.Write(found.sum)
	return found.spent
}

func (f fingerprinter) addParts(v starlark.Value, budget int) (spent int) {
	label, parts, count := f.open(v)
	fmt.Fprintf(f, "%s %d %q %d;", v.Type(), len(label), label[:min(len(label), f.maxText)], count)
	for part := range parts {
		if spent >= budget {
			break
		}
		spent += 1 + f.add(part, (budget-spent-1)/max(count, 1))
		count--
	}
	return spent
}

// open returns what stands for a value itself, and the values within it.
func (f fingerprinter) open(v starlark.Value) (label string, parts iter.Seq[starlark.Value], count int) {
	var within []starlark.Value
	switch v := v.(type) {
	case starlark.String:
		label = string(v)
	case starlark.Bytes:
		label = string(v)
	case starlark.Bool, starlark.Int, starlark.Float, startime.Duration:
		label = v.String()
	case *starlark.Function:
		label, within = f.run.sourceOf(v).label, f.run.variablesOf(v, map[*starlark.Function]bool{})
	case starlark.Callable:
		label = v.Name()
		if method, ok := v.(*starlark.Builtin); ok && method.Receiver() != nil {
			within = []starlark.Value{method.Receiver()}
		}
	case starlark.IterableMapping:
		if metadata, _, _ := v.Get(starlark.String("metadata")); v.Type() == "object" && metadata != nil {
			within = slices.Concat(attributes(v, "kind"), attributes(metadata, "namespace", "name"))
		}
		if len(within) == 0 || !within[len(within)-1].Truth() {
			return "", entriesOf(v), starlark.Len(v)
		}
	case starlark.Sequence:
		return "", starlark.Elements(v), v.Len()
	case *data.Record:
		within = attributes(v, "namespace", "name", "exit_code", "stdout", "text")
		if v.TypeName == "struct" {
			within = attributes(v, v.AttrNames()...)
		}
	default:
		within = attributes(v, "namespace", "name", "pod", "id")
	}
	return label, slices.Values(within), len(within)
}

func entriesOf(mapping starlark.IterableMapping) iter.Seq[starlark.Value] {
	return func(yield func(starlark.Value) bool) {
		for key, value := range starlark.Entries(mapping) {
			if !yield(starlark.Tuple{key, value}) {
				return
			}
		}
	}
}

// attributes returns those of these that a value has.
func attributes(v starlark.Value, names ...string) (found []starlark.Value) {
	if v, hasAttrs := v.(starlark.HasAttrs); hasAttrs {
		for _, name := range names {
			if value, _ := v.Attr(name); value != nil {
				found = append(found, value)
			}
		}
	}
	return found
}

// variablesOf returns the values of a function's defaults, and of the variables that it or a function which it calls
// takes from outside. It leaves out those functions themselves, so that the script's code can be mended. Only of one
// in a local variable does it give the name, as that variable may come to hold another.
func (r *execution) variablesOf(fn *starlark.Function, seen map[*starlark.Function]bool) (values []starlark.Value) {
	if seen[fn] {
		return nil
	}
	seen[fn] = true
	var used []starlark.Value
	for i := range fn.NumParams() {
		used = append(used, fn.ParamDefault(i))
	}
	for i := range fn.NumFreeVars() {
		_, captured := fn.FreeVar(i)
		if held, isFunction := captured.(*starlark.Function); isFunction {
			used = append(used, starlark.String(r.sourceOf(held).label))
		}
		used = append(used, captured)
	}
	globals := fn.Globals()
	for _, name := range r.sourceOf(fn).globals {
		used = append(used, globals[name])
	}
	for _, value := range used {
		switch value := value.(type) {
		case nil, libraryFunction:
		case *starlark.Function:
			values = append(values, r.variablesOf(value, seen)...)
		default:
			values = append(values, value)
		}
	}
	return values
}

// A functionSource is what the text of a function says of it.
type functionSource struct {
	label   string // its name, or for a lambda its first line
	globals []string
}

// sourceOf needs the interpreter lock, which guards what it has worked out.
func (r *execution) sourceOf(fn *starlark.Function) functionSource {
	at := fn.Position()
	if source, isKnown := r.functionSources[at]; isKnown {
		return source
	}
	source, globals := functionSource{label: fn.Name()}, map[string]bool{}
	if file := r.program.modules[at.Filename()]; file != nil && !file.InLibrary {
		syntax.Walk(file.Syntax, func(node syntax.Node) bool {
			function := dialect.Resolved(node)
			if function == nil || function.Pos.Line != at.Line || function.Pos.Col != at.Col {
				return true
			}
			if _, isLambda := node.(*syntax.LambdaExpr); isLambda {
				source.label = lambdaText(file.Line(int(at.Line)), node)
			}
			syntax.Walk(node, func(node syntax.Node) bool {
				if name, ok := node.(*syntax.Ident); ok && dialect.ScopeOf(name) == resolve.Global {
					globals[name.Name] = true
				}
				return true
			})
			return false
		})
	}
	source.globals = slices.Sorted(maps.Keys(globals))
	r.functionSources[at] = source
	return source
}

// lambdaText returns as much of a lambda as is on its first line.
func lambdaText(line string, lambda syntax.Node) string {
	start, end := lambda.Span()
	runes := []rune(line)
	if end.Line == start.Line {
		runes = runes[:min(len(runes), int(end.Col)-1)]
	}
	return string(runes[min(len(runes), int(start.Col)-1):])
}
