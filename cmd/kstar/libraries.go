package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/runtime"
)

// libraries are the folders that --lib names, by their names.
type libraries map[string]string

func (l libraries) addTo(flags *pflag.FlagSet) {
	flags.Var(valueOf("NAME=FOLDER", l.add), "lib",
		`let scripts load("@NAME/x.star") from this folder; may be repeated`)
}

func (l libraries) add(text string) error {
	name, folder, _ := strings.Cut(text, "=")
	info, err := os.Stat(folder)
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
