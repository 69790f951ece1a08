package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	// These are what has been given: main's arguments by name, and the words after -- for its *args.
	args  map[string]any
	words []string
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
	sf := &scriptFlags{program: program, flags: newFlagSet(), args: map[string]any{}}
	for _, param := range program.Params() {
		var err error
		switch name := flagName(param.Name); {
		case s.isReserved(name):
			err = usageError("main's parameter %s would take over kstar's own --%s", param.Name, name).
				WithHint("give it another name, such as app_%s", param.Name)
		case name == "read-only":
			err = sf.shareReadOnly(param, s)
		case isShared(name):
			err = sf.share(param, s.connection.Lookup(name))
		default:
			sf.define(name, param)
		}
		if err != nil {
			return nil, err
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
	return nil
}

// define adds the flag of a parameter. That of a list may be repeated: what is given replaces the default, and commas
// mean nothing.
func (sf *scriptFlags) define(name string, param runtime.Param) {
	typeName := flagType(param.Default)
	var items []any
	set := func(text string) error {
		value, err := parseAs(typeName, text)
		if err != nil {
			return err
		}
		if _, isList := param.Default.(*starlark.List); isList {
			items = append(items, value)
			value = items
		}
		sf.args[param.Name] = value
		return nil
	}
	flag := sf.flags.VarPF(valueOf(typeName, set), name, "", "")
	if typeName == "bool" {
		flag.NoOptDefVal = "true"
	}
}

// flagType returns the type of the values that a parameter with this default takes.
func flagType(fallback starlark.Value) string {
	switch fallback := fallback.(type) {
	case starlark.Bool, starlark.Int, starlark.Float:
		return fallback.Type()
	case *starlark.List:
		if fallback.Len() > 0 && slices.Contains([]string{"int", "float"}, fallback.Index(0).Type()) {
			return fallback.Index(0).Type()
		}
	}
	return "string"
}

// parseAs reads a number as the script's int or float would, so that 010 is ten.
func parseAs(typeName, text string) (any, error) {
	switch typeName {
	case "string":
		return text, nil
	case "bool":
		isOn, err := strconv.ParseBool(text)
		if err != nil {
			return nil, errors.New("must be true or false")
		}
		return isOn, nil
	}
	number, err := starlark.Call(&starlark.Thread{}, starlark.Universe[typeName],
		starlark.Tuple{starlark.String(text)}, nil)
	if err != nil {
		return nil, fmt.Errorf("want a number of type %s", typeName)
	}
	return number, nil
}

// parse reads what follows the script's name, where its flags hide kstar's of the same name.
func (sf *scriptFlags) parse(s *settings, args []string) error {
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
	if err := parseFlags(flags, args, runFlagsHint); err != nil || s.help {
		return err
	}
	if flags.NArg() > 0 && variadic != "" {
		return usageError("unexpected argument %q", flags.Arg(0)).WithHint("the words for *%s go after --", variadic)
	}
	if flags.NArg() > 0 {
		return usageError("unexpected argument %q", flags.Arg(0)).
			WithHint("a script takes flags only, and a switch is turned off with --name=false; see its --help")
	}

	for _, param := range sf.program.Params() {
		switch name := flagName(param.Name); {
		case isShared(name) && !param.Required && flags.Lookup(name).Value.String() == "":
			// As for kubectl, an empty value counts as not given.
			if err := flags.Set(name, flags.Lookup(name).DefValue); err != nil {
				return err
			}
		case param.Required && !flags.Changed(name):
			return usageError("the script needs --%s", name).WithHint("its --help lists its flags")
		case name == "read-only" && flags.Changed(name):
			sf.args[param.Name] = s.readOnly
		case isShared(name) && flags.Changed(name):
			sf.args[param.Name] = flags.Lookup(name).Value.String()
		}
	}
	return nil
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
