// Package runtime runs kstar's dialect of Starlark. It knows nothing of Kubernetes: package
// builtins brings that as modules, and a host may add its own beside them.
//
//	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
//	program, err := rt.Compile(runtime.File("ops.star"))
//	result, err := rt.Run(ctx, program, runtime.RunOptions{Stdout: os.Stdout})
//
// A Runtime and a Program serve any number of runs at once. A script gets nothing of the host that
// the host does not grant, but its memory cannot be capped: this is no sandbox for hostile scripts.
//
// go.starlark.net refuses == on values nested more than [starlark.CompareLimit] deep, which by
// default is less than a Deployment. The setting is process-wide, so it is the host's to raise.
package runtime

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
)

const defaultMaxCallDepth = 1000

// Options configure a [Runtime]. The zero value gives the standard modules alone.
type Options struct {
	// Modules are added to the standard ones.
	Modules []Module
	// LookupEnv serves env.get; [os.LookupEnv] will do. If nil, the environment is denied.
	LookupEnv func(name string) (string, bool)
	// MaxSteps caps the interpreter's steps in a run, and again in its deferred calls.
	// Zero means no cap.
	MaxSteps uint64
	// MaxCallDepth caps recursion, through parallel too. Zero means 1,000.
	MaxCallDepth int
	// OnStatement, if not nil, is called before each statement outside the libraries, as for measuring coverage.
	// It is called from many runs at once, and only for programs that a runtime with this option has compiled.
	OnStatement func(file string, line int)
}

// A Module is a named set of builtins.
type Module struct {
	// Name is what scripts call it. If it is empty, its members are globals.
	Name string
	// Doc is Markdown.
	Doc      string
	Builtins []Builtin
	// Hideable lets any other module declare the name of one of its global Builtins, which is then left out. It is for
	// names that are added to a module when its users may already have them.
	Hideable bool
	// Values are further members. All runs share them, so they are frozen.
	Values starlark.StringDict
	// Files, if not nil, make it a library and no global: scripts load them as "@Name/file.star".
	Files fs.FS
	// Literals check, by a parameter's name, the arguments that a script has written out, when it is compiled.
	Literals map[string]func(starlark.Value) error
	// Types are those that the declarations of any module can name.
	Types []Type
	// Describe, if not nil, returns further ones on demand, or nil for a name that is not the module's.
	Describe func(name string) *Type
	// Unpacker, if not nil, lets [Call.Unpack] fill Go types of the module's own, in any builtin of the runtime.
	// It returns nil for a pointer to any other type.
	Unpacker func(pointer any) starlark.Unpacker
}

// A Builtin declares a Go function that scripts can call.
type Builtin struct {
	Name string
	// Params is a parameter list as in a def, with constant defaults: "target, *, check=True".
	// Calls are checked against it before Fn sees them. A parameter may have a [Type], as in
	// "title: string, labels: list[string] = None". One that has none has that of its default.
	Params string
	// Returns is the result's [Type]. Empty means that it is not known.
	Returns string
	// Refine, if not nil, says what the types T and U are in one call. It gets the arguments as Check does, except that of
	// some that are not written out it gets a value whose Type is right. It may also map a parameter to another,
	// whose argument it has got.
	Refine func(given map[string]starlark.Value) map[string]string
	// Doc is Markdown.
	Doc string
	// Yields has, for fields of the items that its result yields, all the strings that each can be.
	// A comparison with any other is refused when the script is compiled.
	Yields map[string][]string
	// Effect says how far it reaches beyond the script. If it is zero, nothing is checked.
	Effect Effect
	// UsesOnlyCore says that it makes all of its changes through package core, which tells the run's lock of each. Without
	// that, a call of one that declares changes counts as a change as a whole.
	UsesOnlyCore bool
	// Check, if not nil, judges a call when the script is compiled. It gets the arguments that are given, with nil for
	// each that is not written out.
	Check func(given map[string]starlark.Value) error
	// Fn runs with the run's interpreter lock held, so it must wait only inside [Block].
	// A nil value means None.
	//
	// A script can catch an error from [Errorf], or any that has a method Kind() string. Any other error is taken
	// for a mistake in the script. Also honoured are Hint() string, for the remedy; ExitCode() int, for
	// [Result.ExitCode]; and Result() starlark.Value, for the caught error's .result.
	Fn func(*Call) (starlark.Value, error)
}

// A Type declares a name for the types in [Builtin.Params] and [Builtin.Returns]. Types serve [Runtime.Check] and
// editors, and change nothing in a run.
//
// These need no declaration: None, bool, int, float, string, bytes, time.time, time.duration, any, list[T], set[T],
// dict[K, V], tuple[A, B], iterable[T], and function[RESULT, ARGUMENT]. A type may also be a string in quotes, or
// several with | between them. T and U stand for whatever the arguments of a call make them.
type Type struct {
	Name string
	// Doc is Markdown.
	Doc string
	// Is, if set, makes the name stand for that type.
	Is string
	// Fields and Methods are all the attributes that its values have. If there are none, they are not known.
	// A last field called * stands for any other name. A method needs no Fn.
	Fields  []Field
	Methods []Builtin
	// Yields is the type of the items that a loop over it gets.
	Yields string
	// Sample, if not nil, is a value on which the checker tries operators. If kstar has made it, it also gives the Fields.
	Sample starlark.Value
	// Check, if not nil, judges an argument of this type whose text is known, or the start of it.
	Check func(starlark.Value) error
}

// A Field is an attribute of a [Type].
type Field struct{ Name, Type string }

// A Runtime compiles and runs scripts. It is safe for concurrent use.
type Runtime struct {
	options     Options
	modules     []Module
	predeclared starlark.StringDict
	world       func() *typing.World // made at the first use, as many runtimes only run
	err         error                // of a declaration
}

// New returns a runtime. A faulty declaration, such as a name used twice, is reported by Compile.
func New(options Options) *Runtime {
	options.MaxCallDepth = cmp.Or(options.MaxCallDepth, defaultMaxCallDepth)
	rt := &Runtime{options: options, predeclared: starlark.StringDict{}}
	rt.modules = slices.Concat(standardModules(options), options.Modules)
	for i, module := range rt.modules {
		if module.Hideable && module.Name == "" {
			others := slices.Concat(rt.modules[:i], rt.modules[i+1:])
			rt.modules[i].Builtins = unlessDeclared(slices.Clone(module.Builtins), others)
		}
	}
	rt.world = sync.OnceValue(func() *typing.World { return typing.NewWorld(rt.modules) })
	for _, module := range rt.modules {
		if err := rt.declare(module); err != nil {
			rt.err = fmt.Errorf("declaring module %q: %w", module.Name, err)
			break
		}
	}
	if options.OnStatement != nil {
		rt.predeclared[statementHook] = starlark.NewBuiltin(statementHook, rt.onStatement)
	}
	rt.predeclared.Freeze()
	return rt
}

// Modules returns the declarations of all that scripts see, the standard modules first.
func (rt *Runtime) Modules() []Module { return slices.Clone(rt.modules) }

func (rt *Runtime) declare(module Module) error {
	if module.Files != nil {
		return nil
	}
	members, prefix := rt.predeclared, ""
	if module.Name != "" {
		members, prefix = starlark.StringDict{}, module.Name+"."
		if err := define(rt.predeclared, module.Name,
			&namespace{starlarkstruct.Module{Name: module.Name, Members: members}}); err != nil {
			return err
		}
	}
	for _, builtin := range module.Builtins {
		function, err := newFunction(prefix+builtin.Name, builtin)
		if err != nil {
			return fmt.Errorf("%s: %w", builtin.Name, err)
		}
		if err := define(members, builtin.Name, function); err != nil {
			return err
		}
	}
	for _, name := range module.Values.Keys() {
		if err := define(members, name, module.Values[name]); err != nil {
			return err
		}
	}
	return nil
}

// A namespace is a module as scripts see it.
type namespace struct{ starlarkstruct.Module }

func (n *namespace) Attr(name string) (starlark.Value, error) {
	if member := n.Members[name]; member != nil {
		return member, nil
	}
	return nil, data.NoSuchField("the "+n.Name+" module", name, n.AttrNames())
}

func define(members starlark.StringDict, name string, value starlark.Value) error {
	if members.Has(name) {
		return fmt.Errorf("%s is declared twice", name)
	}
	members[name] = value
	return nil
}
