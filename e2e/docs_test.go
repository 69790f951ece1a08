//go:build !e2e

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestEveryLineOfThePageOnKubectlRuns(t *testing.T) {
	t.Parallel()
	testkit.Must(t, buildPrograms())
	page, err := os.ReadFile("../docs/from-kubectl.md")
	testkit.Must(t, err)
	rows, folder := regexp.MustCompile("(?m)\\| `([^`]+)` \\|$").FindAllSubmatch(page, -1), t.TempDir()
	wantEqual(t, len(rows) > 30, true)
	for _, row := range rows {
		cmd := exec.CommandContext(bounded.Context(t), filepath.Join(binDir, "kstar"), "run", "--sim", "--allow-local", "-e", string(row[1]))
		cmd.Dir = folder
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", row[1], err, out)
		}
	}
}

// snippets returns the code blocks of a language in the pages that are written by hand.
func snippets(t *testing.T, language string) (blocks []string) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(pages, "../README.md") {
		page, err := os.ReadFile(path)
		testkit.Must(t, err)
		for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllSubmatch(page, -1) {
			if filepath.Base(path) != "builtins.md" {
				blocks = append(blocks, string(block[1]))
			}
		}
	}
	wantEqual(t, len(blocks) > 0, true)
	return blocks
}

func TestEverySnippetOfTheDocsRuns(t *testing.T) {
	t.Parallel()
	c, folder := newCluster(t), t.TempDir()
	testkit.Must(t, errors.Join(c.Sim.LoadDemo(c.Namespace), os.CopyFS(folder+"/examples", os.DirFS("../examples"))))
	run := func(line, file, content string) {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, file), []byte(content), 0o600))
		cmd := exec.CommandContext(bounded.Context(t), "sh", "-c", line)
		cmd.Dir, cmd.Env = folder, slices.Concat(command(t, c, c.Config, "kstar").Env,
			[]string{"PATH=" + binDir + ":" + os.Getenv("PATH")})
		want := min(strings.Count(line, "exits with 1"), 1)
		if out, err := cmd.CombinedOutput(); exitStatus(err) != want {
			t.Errorf("%s: got %v, want status %d\n%s\n%s", line, err, want, content, out)
		}
	}
	done := map[string]bool{}
	for line := range strings.Lines(strings.Join(snippets(t, "sh"), "")) {
		line = strings.TrimPrefix(line, "go run ./cmd/")
		words, _, _ := strings.Cut(line, "  # ")
		if words = strings.TrimSpace(words); strings.HasPrefix(line, "kstar ") && !done[words] {
			done[words] = true
			run(line, "shop.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}")
		}
	}
	for _, script := range snippets(t, "python") {
		if strings.HasPrefix(script, "def test_") {
			run("kstar test examples/snippet_test.star", "examples/snippet_test.star", script)
		} else {
			run("kstar check snippet.star && kstar run --sim snippet.star", "snippet.star", script)
		}
	}
	for _, manifests := range snippets(t, "yaml") {
		run("kstar run --sim=snippet.yaml -e 'pod.list()'", "snippet.yaml", manifests)
	}
}

func TestTheGoSnippetsCompileButForWhatTheyLeaveUnused(t *testing.T) {
	t.Parallel()
	source := `package main
		import ("context"; "errors"; "fmt"; "io"; "testing"; "testing/synctest"; "time"; "k8s.io/client-go/rest"
			"github.com/kstar-run/kstar/builtins"; "github.com/kstar-run/kstar/core"; "github.com/kstar-run/kstar/kstartest"; "github.com/kstar-run/kstar/runtime"
			"github.com/kstar-run/kstar/remotecommand")
		var (ctx context.Context; restConfig *rest.Config; w io.Writer; t *testing.T; executor remotecommand.Executor)
		var (user, team, ticket, requestID string; audit *core.Audit; args map[string]any; rt *runtime.Runtime; program *runtime.Program)
		func main() {{` + strings.Join(snippets(t, "go"), "}\n{") + "}}"
	path := filepath.Join(t.TempDir(), "main.go")
	testkit.Must(t, os.WriteFile(path, []byte(source), 0o600))
	out, _ := exec.CommandContext(bounded.Context(t), "go", "build", "-gcflags=-e", "-o", os.DevNull, path).CombinedOutput()
	wantEqual(t, regexp.MustCompile(`(?m)^(#.*|.*declared and not used.*)\n`).ReplaceAllString(string(out), ""), "")
}
