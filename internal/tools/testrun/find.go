package testrun

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/runtime"
)

const fileSuffix, namePrefix = "_test.star", "test_"

// A Test is one function of a file. A file that cannot be used is one test with no name, which fails.
type Test struct {
	File, Name string
	program    *runtime.Program // the file, compiled once for all of its tests and their faults
	unusable   error
}

func (t Test) String() string { return strings.TrimSuffix(t.File+"::"+t.Name, "::") }

// Find returns the tests in files, and in folders and those below them, less names that begin with a dot.
// They may use the modules too.
func Find(paths []string, modules ...runtime.Module) (tests []Test, err error) {
	rt := (&stage{}).compiler(append(Modules(), modules...)...)
	found, err := files.Find(paths, fileSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Mistake, "%w", err).
			WithHint("give files or folders, which are searched to any depth, and pick tests with --run")
	} else if err != nil {
		return nil, err
	}
	for _, file := range found {
		if !strings.HasSuffix(file, fileSuffix) {
			return nil, fault.New(fault.Mistake, "%s is not a test file", file).
				WithHint("its tests belong in %s", strings.TrimSuffix(file, filepath.Ext(file))+fileSuffix)
		}
		tests = append(tests, testsIn(rt, file)...)
	}
	return tests, nil
}

// Modules returns the declarations of what only tests see.
func Modules() []runtime.Module { return []runtime.Module{Assert(), (&stage{}).module()} }

var hiddenTest = regexp.MustCompile(`(?m)^(?:[ \t]+def (test_\w+)\(|(test_\w+) *= *lambda\b)`)

func testsIn(rt *runtime.Runtime, file string) (tests []Test) {
	program, err := rt.Compile(runtime.File(file))
	if err != nil {
		return []Test{{File: file, unusable: err}}
	}
	for _, name := range program.Functions() {
		test := Test{File: file, Name: name, program: program}
		if i := slices.IndexFunc(tests, func(other Test) bool { return other.Name == name }); i >= 0 {
			tests[i].unusable = fault.New(fault.Mistake, "%s is defined twice, so one of the two would never run", name).
				WithHint("rename one")
		} else if strings.HasPrefix(name, namePrefix) {
			tests = append(tests, test)
		}
	}
	text, _ := os.ReadFile(file) //nolint:gosec // it has just been compiled
	for _, match := range hiddenTest.FindAllSubmatch(text, -1) {
		name := string(match[1]) + string(match[2])
		tests = append(tests, Test{File: file, Name: name, unusable: fault.New(fault.Mistake, "it would never run").
			WithHint("a test is a def at the top level; name anything else without %s", namePrefix)})
	}
	if len(tests) == 0 {
		return []Test{{File: file, unusable: fault.New(fault.Mistake, "the file has no tests").
			WithHint("a test is a def at the top level whose name begins with %s", namePrefix)}}
	}
	return tests
}
