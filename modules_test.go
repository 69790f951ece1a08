package kstar_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestTheSwapOfTheImportAddsLittleToAProgram(t *testing.T) {
	before, after := filepath.Join(t.TempDir(), "before"), filepath.Join(t.TempDir(), "after")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", before, "./bench/peer").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testkit.Must(t, testkit.BuildSwapped(t.Context(), "bench/peer/main.go", after))
	sizeOf := func(path string) int64 {
		info, err := os.Stat(path)
		testkit.Must(t, err)
		return info.Size()
	}
	added := sizeOf(after) - sizeOf(before)
	t.Logf("it adds %d bytes", added)
	if added >= 1_500_000 {
		t.Error("that is too much: go build -ldflags=-dumpdep shows what leads to each function")
	}
}

// Whoever imports kstar inherits every line of its go.mod, and one "go get -u" or "go work sync" would raise them.
func TestTheModuleAsksForLittle(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	testkit.Must(t, err)
	for _, wanted := range []string{"go 1.26.0", "k8s.io/api v0.35.0", "k8s.io/apimachinery v0.35.0", "k8s.io/client-go v0.35.0"} {
		if !strings.Contains(string(text), wanted+"\n") {
			t.Errorf("go.mod lacks %q", wanted)
		}
	}
	for _, unwanted := range []string{"cri-client", "go-containerregistry", "grpc", "opentelemetry", "=>", "toolchain"} {
		if strings.Contains(string(text), unwanted) {
			t.Errorf("go.mod has %q", unwanted)
		}
	}
}
