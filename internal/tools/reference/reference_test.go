package reference

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

var update = flag.Bool("update", false, "write the reference anew")

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/builtins.md"
	cluster := builtins.Modules(builtins.Options{})
	modules := slices.Concat(cluster, runtime.New(runtime.Options{}).Modules(), testrun.Modules())
	for _, module := range modules {
		for _, builtin := range module.Builtins {
			if builtin.Doc == "" {
				t.Errorf("%s.%s has no Doc", module.Name, builtin.Name)
			}
		}
	}
	want := Markdown(modules)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is stale (%v): run make docs", path, err)
	}
}
