package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/runtime"
)

// libraryVariable holds values of --lib, separated as the folders of PATH are.
const libraryVariable = "KSTAR_LIB"

// libraries are the folders that --lib names, by their names.
type libraries map[string]string

func (l libraries) addTo(flags *pflag.FlagSet) {
	flags.Var(valueOf("NAME=FOLDER", l.add), "lib",
		`let scripts load("@NAME/x.star") from this folder; may be repeated, and adds to $`+libraryVariable)
}

func (l libraries) add(text string) error {
	name, folder, _ := strings.Cut(text, "=")
	info, err := os.Stat(folder) //nolint:gosec // the user's choice
	switch earlier, isTaken := l[name]; {
	case folder == "" || !regexp.MustCompile(`^\w[\w-]*$`).MatchString(name):
		return errors.New("want NAME=FOLDER, where the name has only letters, digits, dashes and underscores")
	case name == "std" || isTaken && earlier != folder:
		return fmt.Errorf("the name %s is taken", name)
	case err != nil || !info.IsDir():
		return fmt.Errorf("%s is not a folder", folder)
	}
	l[name] = folder
	return nil
}

// withInherited returns the libraries together with those of the environment that have other names.
func (l libraries) withInherited() (libraries, error) {
	all := maps.Clone(l)
	for _, text := range filepath.SplitList(os.Getenv(libraryVariable)) {
		if name, _, _ := strings.Cut(text, "="); text == "" || l[name] != "" {
			continue
		}
		if err := all.add(text); err != nil {
			return nil, usageError("%s has %q: %w", libraryVariable, text, err).
				WithHint("correct or unset it; it holds NAME=FOLDER, or several with %q between them", os.PathListSeparator)
		}
	}
	return all, nil
}

// inheritLibraries adds those of the environment, once every --lib has been read.
func (s *settings) inheritLibraries() (err error) {
	s.libraries, err = s.libraries.withInherited()
	return err
}

// takeFrom sets those that stand among a script's arguments, and reports whether there were any.
func (l libraries) takeFrom(args []string) bool {
	flags := newFlagSet()
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "")
	l.addTo(flags)
	return flags.Parse(args) == nil && flags.Changed("lib")
}

func (l libraries) modules() (modules []runtime.Module) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		modules = append(modules, runtime.Module{Name: name, Files: os.DirFS(l[name])})
	}
	return modules
}
