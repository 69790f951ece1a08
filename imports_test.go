package kstar_test

import (
	"os/exec"
	"path"
	"regexp"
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

func TestNoPackageDependsOnWhatItMustNotKnow(t *testing.T) {
	forTools := []string{"k8s.io/kubectl", "github.com/sirupsen/logrus", "github.com/spf13/pflag"}
	kubernetes, starlark := append([]string{"k8s.io/"}, forTools...), append([]string{"go.starlark.net"}, forTools...)
	discovery := []string{module + "internal/cluster/discovery", "k8s.io/client-go/discovery"}
	for pkg, forbidden := range map[string][]string{
		"runtime":                  kubernetes,
		"internal/effect":          slices.Concat(kubernetes, starlark),
		"internal/preview":         slices.Concat(kubernetes, starlark),
		"internal/journal":         slices.Concat(kubernetes, starlark),
		"core":                     starlark,
		"remotecommand":            slices.Concat(starlark, discovery),
		"internal/cluster/command": discovery,
		"builtins":                 forTools,
		"cmd/kstar":                {module + "internal/testkit", "k8s.io/kubectl"},
		"kstartest":                {module + "internal/testkit", "github.com/sirupsen/logrus", "github.com/spf13/pflag"},
		"internal/sim":             {"go.starlark.net", module + "core", module + "internal/cluster/api"},
	} {
		deps := goList(t, "-deps", module+pkg)
		for _, prefix := range forbidden {
			if strings.Contains(deps, "\n"+prefix) {
				t.Errorf("%s depends on %s", pkg, prefix)
			}
		}
	}
}

// order has the folders of the product, from the bottom up. A package belongs to the longest that holds it, and may
// import only from that one and from those before it.
var order = strings.Fields(`
	internal/fault internal/run internal/preview internal/effect internal/journal internal/local internal/script
	internal/kube internal/cluster/memo internal/cluster/wire internal/cluster/api internal/cluster/discovery
	internal/cluster/lookup internal/cluster/read internal/cluster/watch internal/cluster/wait
	internal/cluster/lease internal/cluster/command/scripts internal/cluster/command
	internal/cluster/write internal/cluster/forward internal/cluster/logs internal/cluster/transfer internal/cluster/debug
	remotecommand core runtime stdlib builtins docs internal/sim internal/tools kstartest cmd/kstar`)

// placeOf returns -1 for a package that is in none of the folders.
func placeOf(pkg string) int {
	for folder := strings.TrimPrefix(pkg, module); folder != "."; folder = path.Dir(folder) {
		if place := slices.Index(order, folder); place >= 0 {
			return place
		}
	}
	return -1
}

func TestImportsRunDownward(t *testing.T) {
	outsideTheProduct := regexp.MustCompile(`^` + module + `(e2e|bench|examples|release|internal/testkit)\b`)
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")) {
		paths := strings.Fields(line)
		pkg, place := paths[0], placeOf(paths[0])
		if len(paths) == 1 || outsideTheProduct.MatchString(pkg) {
			continue
		}
		if place < 0 {
			t.Errorf("%s has no place in the order", pkg)
		}
		for _, imported := range paths[1:] {
			switch {
			case !strings.HasPrefix(imported, module):
			case placeOf(imported) > place || placeOf(imported) < 0:
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			case strings.HasPrefix(imported, module+"internal/cluster/") && slices.Contains(usersOfCore, pkg):
				t.Errorf("%s reaches past core, to %s", pkg, imported)
			}
		}
	}
}

var usersOfCore = []string{module + "builtins", module + "cmd/kstar"}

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
