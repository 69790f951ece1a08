package builtins

import (
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/stream"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

const (
	phaseType = `"Pending" | "Running" | "Succeeded" | "Failed" | "Unknown"`
	eventType = `"` + string(core.Added) + `" | "` + string(core.Modified) + `" | "` + string(core.Unmatched) + `" | "` +
		string(core.Deleted) + `"`
	// A runtime may give any reason. These are the usual ones, so that one in the wrong case is noticed.
	usualReasons = `"Completed" | "Error" | "OOMKilled" | "ContainerCreating" | "PodInitializing" | ` +
		`"CrashLoopBackOff" | "ErrImagePull" | "ImagePullBackOff" | "CreateContainerConfigError"`
	reasonType = usualReasons + " | string | None"
	statusType = usualReasons + ` | "Pending" | "Running" | "Terminating" | "Evicted" | string`
)

// sharedTypes are those that the builtins take and return. They are frozen, so all runtimes can have the same. A
// result's fields are those of a sample that the builtin's own code makes, so the two cannot differ.
var sharedTypes = sync.OnceValue(func() []runtime.Type {
	object := &core.Object{}
	types := []runtime.Type{
		{Name: "target", Is: "string | status | event | object | session"},
		{Name: "selector", Is: "string | dict | object"},
		{Name: "command", Is: "string | list[string | int] | tuple", Check: checkWords},
		{Name: "input", Is: "string | bytes | secret | file | stream | bool"},
		{Name: "manifest", Is: "string | dict | object | list | tuple | struct"},
		{Name: "echo", Is: `bool | "prefix"`},

		{Name: "result", Sample: resultValue(&core.Result{}, "")},
		{Name: "status", Sample: statusValue(&core.Status{Object: object}, newObject(nil, object), "")},
		{Name: "container", Sample: containerValue(core.Container{})},
		{Name: "event", Sample: eventValue(nil, "", &core.Event{Object: object})},
		{Name: "report", Sample: cluster{}.reportValue(core.Report{Object: object}, true)},
		{Name: "usage", Sample: usageValue(core.Usage{})},
		{Name: "container_usage", Sample: containerUsageValue(core.ContainerUsage{})},
		{Name: "log_line", Sample: logLineValue(core.LogLine{})},
		{Name: "log_gap", Sample: logGapValue(core.LogGap{})},
		{Name: "output_line", Sample: outputLineValue(stream.Line{})},
		{Name: "forward", Sample: forwardValue(netip.AddrPort{}, starlark.None)},
		{Name: "current", Sample: currentValue("", "")},
		{Name: "response", Sample: new(exchange).responseValue()},
		{Name: "file", Sample: localFile{}},
		handleType("watch", &watch{}, "event[T]"),
		handleType("logs", &followedLogs{}, "log_line"),
		handleType("stream", &streamValue{}, "output_line"),
		handleType("process", &process{}, ""),
		handleType("session", &session{}, ""),
	}
	for _, t := range types {
		if record, isRecord := t.Sample.(*data.Record); isRecord {
			record.Freeze()
		}
	}
	return types
})

func handleType(name string, sample handle, yields string) runtime.Type {
	fields, methods := sample.members()
	t := runtime.Type{Name: name, Sample: sample, Methods: methods, Yields: yields}
	for _, field := range fields {
		t.Fields = append(t.Fields, runtime.Field{Name: field.Name, Type: field.Type})
	}
	return t
}

// checkWords finds a whole command line where the name of a program belongs. A path may have spaces in it.
func checkWords(command starlark.Value) error {
	if words, isList := command.(*starlark.List); isList && words.Len() == 1 &&
		regexp.MustCompile(`^[^/\s]+\s|\s[-/]`).MatchString(data.Str(words.Index(0))) {
		return fault.New(fault.Mistake, "its one word has spaces, and would be taken for the name of a program").
			WithHint("give each word as an item, or the whole as a string for sh")
	}
	return nil
}

// refineBySelector is for a builtin whose result depends on whether it gets a target or a selector.
func refineBySelector(ofTarget, ofSelector string) func(map[string]starlark.Value) map[string]string {
	return func(given map[string]starlark.Value) map[string]string {
		switch _, hasTarget := given["target"]; {
		case hasTarget == selects(given):
			return nil
		case hasTarget:
			return map[string]string{"T": ofTarget}
		}
		return map[string]string{"T": ofSelector}
	}
}

func refineStatusOf(given map[string]starlark.Value) map[string]string {
	if obj := given["obj"]; obj == nil || obj.Type() == "dict" { // whose .object may have any field
		return nil
	}
	return map[string]string{"T": "status"}
}

func refineBinary(given map[string]starlark.Value) map[string]string {
	switch binary, isGiven := given["binary"]; {
	case !isGiven || binary == starlark.False:
		return map[string]string{"T": "string"}
	case binary == starlark.True:
		return map[string]string{"T": "bytes"}
	}
	return nil
}

// refineManifest knows that text and lists give a list. A dict gives one object, unless it is a List.
func refineManifest(given map[string]starlark.Value) map[string]string {
	switch manifest := given["manifest"]; {
	case manifest == nil:
		return nil
	case manifest.Type() == "string" || manifest.Type() == "list":
		return map[string]string{"T": "list[object]"}
	case strings.Contains(manifest.Type(), "."):
		return map[string]string{"T": manifest.Type()}
	}
	return map[string]string{"T": "object | list[object]"}
}

// refineKind is for a builtin whose first parameter names a kind or an object. next is as for [checkRef].
func refineKind(next string) func(map[string]starlark.Value) map[string]string {
	return func(given map[string]starlark.Value) map[string]string {
		refined := map[string]string{"T": anyObject}
		switch kind := given["kind"]; {
		case kind == nil:
		case kind.Type() == "status":
			refined["T"] = typeNameOfKind("pod")
		case strings.Contains(kind.Type(), "."):
			refined["T"] = kind.Type()
		default:
			if text, isKnown := kind.(starlark.String); isKnown {
				spelling, _, _ := strings.Cut(string(text), "/")
				refined["T"] = typeNameOfKind(spelling)
			}
		}
		if _, hasNext := given[next]; next != "" && !hasNext {
			refined["name"] = next
		}
		return refined
	}
}

// refineWait is refineKind for k8s.wait, whose result U is a list for a selector.
func refineWait(given map[string]starlark.Value) map[string]string {
	refined := refineKind("until")(given)
	refined["U"] = refined["T"]
	if selects(given) {
		refined["U"] = "list[" + refined["T"] + "]"
	}
	return refined
}

// literals checks the arguments that mean the same in all of these modules, where a script has them written out.
func literals() map[string]func(starlark.Value) error {
	positive := func(v starlark.Value) error { return new(timeoutArg).Unpack(v) }
	return map[string]func(starlark.Value) error{
		"timeout": positive, "ttl": positive,
		"since": func(v starlark.Value) error { return sinceArg{&core.LogRange{}}.Unpack(v) },
		"selector": func(v starlark.Value) error {
			var selector selectorArg
			err := selector.Unpack(v)
			if err == nil {
				_, err = labels.Parse(selector.text)
			}
			return err
		},
		"fields": func(v starlark.Value) error {
			var filter filterArg
			err := filter.Unpack(v)
			if err == nil {
				_, err = fields.ParseSelector(string(filter))
			}
			return err
		},
	}
}

func eventFields() map[string][]string {
	return map[string][]string{
		"type": {string(core.Added), string(core.Modified), string(core.Unmatched), string(core.Deleted)},
	}
}
