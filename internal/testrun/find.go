package testrun

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

const fileSuffix, namePrefix = "_test.star", "test_"

// A Test is one function of a file. A file that cannot be used is one test with no name, which fails.
type Test struct {
	File, Name string
	unusable   error
}

func (t Test) String() string { return strings.TrimSuffix(t.File+"::"+t.Name, "::") }

// Find returns the tests in files, and in folders and those below them, less names that begin with a dot.
func Find(paths []string) (tests []Test, err error) {
	rt := (&stage{}).runtime(nil, Modules()...) // it only compiles
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := filesAt(filepath.Clean(path))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if !seen[file] {
				seen[file], tests = true, append(tests, testsIn(rt, file)...)
			}
		}
	}
	return tests, nil
}

// Modules returns the declarations of what only tests see.
func Modules() []runtime.Module { return []runtime.Module{Assert(), (&stage{}).module()} }

func filesAt(path string) (files []string, err error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, fault.New(fault.Mistake, "cannot read %s: %w", path, errors.Unwrap(err)).
			WithHint("give files or folders, which are searched to any depth, and pick tests with --run")
	case !info.IsDir() && !strings.HasSuffix(path, fileSuffix):
		return nil, fault.New(fault.Mistake, "%s is not a test file", path).
			WithHint("its tests belong in %s", strings.TrimSuffix(path, filepath.Ext(path))+fileSuffix)
	case !info.IsDir():
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("cannot search %s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && strings.HasSuffix(name, fileSuffix):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

var hiddenTest = regexp.MustCompile(`(?m)^(?:[ \t]+def (test_\w+)\(|(test_\w+) *= *lambda\b)`)

func testsIn(rt *runtime.Runtime, file string) (tests []Test) {
	program, err := rt.Compile(runtime.File(file))
	if err != nil {
		return []Test{{File: file, unusable: err}}
	}
	for _, name := range program.Functions() {
		test := Test{File: file, Name: name}
		if i := slices.IndexFunc(tests, func(other Test) bool { return other.Name == name }); i >= 0 {
			tests[i].unusable = fault.New(fault.Mistake, "%s is defined twice, so one of the two would never run", name).WithHint("rename one")
		} else if strings.HasPrefix(name, namePrefix) {
			tests = append(tests, test)
		}
	}
	text, _ := os.ReadFile(file) //nolint:gosec // it has just been compiled
	for _, match := range hiddenTest.FindAllSubmatch(text, -1) {
		tests = append(tests, Test{File: file, Name: string(match[1]) + string(match[2]), unusable: fault.New(fault.Mistake, "it would never run").
			WithHint("a test is a def at the top level; name anything else without %s", namePrefix)})
	}
	if len(tests) == 0 {
		return []Test{{File: file, unusable: fault.New(fault.Mistake, "the file has no tests").
			WithHint("a test is a def at the top level whose name begins with %s", namePrefix)}}
	}
	return tests
}
