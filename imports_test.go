package kstar_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/kstar-run/kstar/"
	testOnly := []string{module + "internal/sim", module + "internal/testkit", "k8s.io/kubectl"}
	for pkg, forbidden := range map[string][]string{
		"runtime":      append([]string{"k8s.io/", module + "core", module + "builtins"}, testOnly...),
		"core":         append([]string{"go.starlark.net", module + "runtime", module + "builtins"}, testOnly...),
		"builtins":     append([]string{"github.com/sirupsen/logrus", "github.com/spf13/pflag"}, testOnly...),
		"cmd/kstar":    {module + "internal/testkit", "k8s.io/kubectl"},
		"kstartest":    {module + "internal/testkit", "testing\n"},
		"internal/sim": {"go.starlark.net", module + "core", module + "runtime"},
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, prefix := range forbidden {
			if strings.Contains(string(deps), "\n"+prefix) {
				t.Errorf("%s depends on %s", pkg, prefix)
			}
		}
	}
}

// A package that imports only these has no way to the host's files, processes or network, but for the
// hooks of expand.Config, which the shell sets.
func TestTheSimulatedShellImportsNothingThatReachesTheHost(t *testing.T) {
	allowed := strings.Fields(`bufio bytes cmp context errors fmt io io/fs maps math path regexp slices strconv strings
		sync sync/atomic time unicode/utf8 mvdan.cc/sh/v3/expand mvdan.cc/sh/v3/pattern mvdan.cc/sh/v3/syntax`)
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Imports " "}}`, "./internal/sim/shell").Output()
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(imports)) {
		if !slices.Contains(allowed, pkg) {
			t.Errorf("it imports %s", pkg)
		}
	}
}
