package kstar_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kstar-run/kstar/"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s found nothing: %v", args, err)
	}
	return string(out)
}

func TestImportsRunOneWay(t *testing.T) {
	aboveBuiltins := []string{
		module + "internal/tools", module + "internal/sim", module + "internal/testkit",
		"k8s.io/kubectl", "github.com/sirupsen/logrus", "github.com/spf13/pflag",
	}
	language := append([]string{"k8s.io/", module + "core", module + "internal/cluster"}, aboveBuiltins...)
	cluster := append([]string{"go.starlark.net", module + "internal/script"}, aboveBuiltins...)
	for pkg, forbidden := range map[string][]string{
		"runtime":              language,
		"internal/script/...":  append([]string{module + "runtime"}, language...),
		"core":                 cluster,
		"internal/cluster/...": append([]string{module + "core"}, cluster...),
		"builtins":             aboveBuiltins,
		"cmd/kstar":            {module + "internal/testkit", "k8s.io/kubectl"},
		"kstartest":            {module + "internal/testkit", "github.com/sirupsen/logrus", "github.com/spf13/pflag"},
		"internal/sim":         {"go.starlark.net", module + "core", module + "internal/cluster/api"},
	} {
		deps := goList(t, "-deps", module+pkg)
		for _, prefix := range forbidden {
			if strings.Contains(deps, "\n"+prefix) {
				t.Errorf("%s depends on %s", pkg, prefix)
			}
		}
	}
}

// Each package may import only those that come before it.
func TestTheClusterPackagesImportDownward(t *testing.T) {
	const prefix = module + "internal/cluster/"
	order := strings.Fields(`memo status wire api discovery lookup read watch wait command/scripts command
		write forward logs transfer debug`)
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, prefix+"...")) {
		paths := strings.Fields(line)
		place := slices.Index(order, strings.TrimPrefix(paths[0], prefix))
		if place < 0 {
			t.Errorf("%s has no place in the order", paths[0])
			continue
		}
		for _, imported := range paths[1:] {
			if name, ok := strings.CutPrefix(imported, prefix); ok && !slices.Contains(order[:place], name) {
				t.Errorf("%s imports %s, which comes after it", paths[0], name)
			}
		}
	}
}

// A package that imports only these has no way to the host's files, processes or network, but for the
// hooks of expand.Config, which the shell sets.
func TestTheSimulatedShellImportsNothingThatReachesTheHost(t *testing.T) {
	allowed := strings.Fields(`bufio bytes cmp context errors fmt io io/fs maps math path regexp slices strconv strings
		sync sync/atomic time unicode/utf8 mvdan.cc/sh/v3/expand mvdan.cc/sh/v3/pattern mvdan.cc/sh/v3/syntax`)
	for pkg := range strings.FieldsSeq(goList(t, "-f", `{{join .Imports " "}}`, "./internal/sim/shell")) {
		if !slices.Contains(allowed, pkg) {
			t.Errorf("it imports %s", pkg)
		}
	}
}
