package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

// scriptFlags are the flags that main's parameters make.
type scriptFlags struct {
	program *runtime.Program
	flags   *pflag.FlagSet
	values  map[string]func() any // by parameter
	words   []string              // what follows --, for main's *args
}

func flagName(param string) string { return strings.ReplaceAll(param, "_", "-") }

// isShared reports whether a parameter and kstar's flag of that name are one setting.
func isShared(name string) bool {
	return name == "namespace" || name == "context" || name == "read-only"
}

// isReserved reports whether a flag of that name picks the cluster or guards it, or is kept for
// that purpose. If a script could take it over, a user who passed it would be misled.
func (s *settings) isReserved(name string) bool {
	return !isShared(name) && (s.connection.Lookup(name) != nil ||
		slices.Contains([]string{"sim", "audit", "allow-namespace", "help"}, name))
}

func newScriptFlags(program *runtime.Program, s *settings) (*scriptFlags, error) {
	sf := &scriptFlags{program: program, flags: newFlagSet(), values: map[string]func() any{}}
	for _, param := range program.Params() {
		name := flagName(param.Name)
		switch {
		case s.isReserved(name):
			return nil, usageError("main's parameter %s would take over kstar's own --%s", param.Name, name).
				WithHint("give it another name, such as app_%s", param.Name)
		case name == "read-only":
			if err := sf.shareReadOnly(param, s); err != nil {
				return nil, err
			}
		case isShared(name):
			if err := sf.share(param, s.connection.Lookup(name)); err != nil {
				return nil, err
			}
		default:
			sf.values[param.Name] = sf.define(name, param)
		}
	}
	return sf, nil
}

// share makes one of kstar's flags serve a parameter too, with the parameter's default.
func (sf *scriptFlags) share(param runtime.Param, flag *pflag.Flag) error {
	text, isText := param.Default.(starlark.String)
	if !param.Required && !isText && param.Default != starlark.None {
		return usageError("the default of main's %s must be a string literal or None", param.Name).
			WithHint("it is kstar's --%s too, which is settled before the script runs", flag.Name)
	}
	flag.DefValue = string(text)
	sf.flags.AddFlag(flag)
	sf.values[param.Name] = func() any { return flag.Value.String() }
	return nil
}

// shareReadOnly does the same for --read-only.
func (sf *scriptFlags) shareReadOnly(param runtime.Param, s *settings) error {
	fallback, isSwitch := param.Default.(starlark.Bool)
	if !isSwitch {
		return usageError("the default of main's read_only must be True or False").
			WithHint("it is kstar's --read-only too, which is settled before the script runs")
	}
	flag := s.general.Lookup("read-only")
	sf.flags.AddFlag(flag)
	if !flag.Changed {
		s.readOnly = bool(fallback)
	}
	sf.values[param.Name] = valueAt(&s.readOnly)
	return nil
}

// define adds a flag of the type of the parameter's default, and returns the way to its value.
func (sf *scriptFlags) define(name string, param runtime.Param) func() any {
	switch fallback := param.Default.(type) {
	case starlark.Bool:
		return valueAt(sf.flags.Bool(name, bool(fallback), ""))
	case starlark.Int, starlark.Float:
		number := &numberValue{Value: fallback}
		sf.flags.Var(number, name, "")
		return valueAt(&number.Value)
	case *starlark.List:
		list := &listValue{fallback: fallback}
		sf.flags.Var(list, name, "")
		return valueAt(&list.items)
	case starlark.String:
		return valueAt(sf.flags.String(name, string(fallback), ""))
	}
	return valueAt(sf.flags.String(name, "", ""))
}

func valueAt[T any](variable *T) func() any { return func() any { return *variable } }

// parse reads what follows the script's name, where its flags hide kstar's of the same name.
// It returns the arguments for main that were given.
func (sf *scriptFlags) parse(s *settings, args []string) (map[string]any, error) {
	flags := newFlagSet()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(flagName(name))
	})
	flags.AddFlagSet(sf.flags)
	flags.AddFlagSet(s.connection)
	s.general.VisitAll(func(ours *pflag.Flag) {
		if theirs := flags.Lookup(ours.Name); theirs != nil && theirs != ours { // its letter is still ours
			ours = &pflag.Flag{
				Name: "kstar-" + ours.Name, Shorthand: ours.Shorthand, Value: ours.Value, NoOptDefVal: ours.NoOptDefVal,
			}
		}
		if ours.Shorthand != "e" && flags.Lookup(ours.Name) == nil {
			flags.AddFlag(ours)
		}
	})
	variadic := sf.program.Variadic()
	if dashes := slices.Index(args, "--"); dashes >= 0 && variadic != "" {
		args, sf.words = args[:dashes], args[dashes+1:]
	}
	if err := parseRunFlags(flags, args); err != nil || s.help {
		return nil, err
	}
	if flags.NArg() > 0 && variadic != "" {
		return nil, usageError("unexpected argument %q", flags.Arg(0)).WithHint("the words for *%s go after --", variadic)
	}
	if flags.NArg() > 0 {
		return nil, usageError("unexpected argument %q", flags.Arg(0)).
			WithHint("a script takes flags only, and a switch is turned off with --name=false; see its --help")
	}

	given := map[string]any{}
	for _, param := range sf.program.Params() {
		switch name := flagName(param.Name); {
		case isShared(name) && !param.Required && flags.Lookup(name).Value.String() == "":
			// As for kubectl, an empty value counts as not given.
			if err := flags.Set(name, flags.Lookup(name).DefValue); err != nil {
				return nil, err
			}
		case flags.Changed(name):
			given[param.Name] = sf.values[param.Name]()
		case param.Required:
			return nil, usageError("the script needs --%s", name).WithHint("its --help lists its flags")
		}
	}
	return given, nil
}

func (sf *scriptFlags) usage(script string) string {
	var out strings.Builder
	if doc := sf.program.Doc(); doc != "" {
		out.WriteString(doc + "\n\n")
	}
	out.WriteString("Usage:\n  kstar run " + script + " [flags]")
	if variadic := sf.program.Variadic(); variadic != "" {
		out.WriteString(" -- " + strings.ToUpper(variadic) + " ...")
	}
	out.WriteString("\n\n")
	if sf.flags.HasFlags() {
		out.WriteString("Flags:\n")
		table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
		for _, param := range sf.program.Params() {
			flag := sf.flags.Lookup(flagName(param.Name))
			fmt.Fprintf(table, "  --%s %s\t%s\n", flag.Name, strings.TrimPrefix(flag.Value.Type(), "bool"), describe(param))
		}
		_ = table.Flush() // to memory
		out.WriteString("\n")
	}
	return out.String() + "kstar's own flags work too: see \"kstar run --help\".\n"
}

func describe(param runtime.Param) string {
	switch fallback := param.Default.(type) {
	case nil, starlark.NoneType:
		if param.Required {
			return "required"
		}
		return "optional"
	case starlark.Bool:
		if fallback {
			return fmt.Sprintf("on, unless --%s=false", flagName(param.Name))
		}
		return "off, unless given"
	case *starlark.List:
		return "may be repeated; default " + fallback.String()
	}
	return "default " + param.Default.String()
}

// parseLike reads text as a value of the type of example: an int, a float, or else a string.
func parseLike(example starlark.Value, text string) (starlark.Value, error) {
	switch example.(type) {
	case starlark.Int, starlark.Float:
		number, err := starlark.Call(&starlark.Thread{}, starlark.Universe[example.Type()],
			starlark.Tuple{starlark.String(text)}, nil)
		if err != nil {
			return nil, fmt.Errorf("want a number of type %s", example.Type())
		}
		return number, nil
	}
	return starlark.String(text), nil
}

// A numberValue is a flag read as the script's int or float would read it, so that 010 is ten.
type numberValue struct{ starlark.Value }

func (n *numberValue) Set(text string) error {
	number, err := parseLike(n.Value, text)
	if err == nil {
		n.Value = number
	}
	return err
}

// A listValue is a flag that repeats. What is given replaces the default, and commas mean nothing.
type listValue struct {
	fallback *starlark.List
	items    []starlark.Value
}

func (l *listValue) example() starlark.Value {
	if l.fallback.Len() > 0 {
		switch first := l.fallback.Index(0); first.(type) {
		case starlark.Int, starlark.Float:
			return first
		}
	}
	return starlark.String("")
}

func (l *listValue) Type() string   { return l.example().Type() }
func (l *listValue) String() string { return starlark.Tuple(l.items).String() }

func (l *listValue) Set(text string) error {
	item, err := parseLike(l.example(), text)
	l.items = append(l.items, item)
	return err
}
