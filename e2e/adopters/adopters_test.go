//go:build adopters

package adopters

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// An adopter is a project, the file in which it imports client-go's executor, and the folder of its test module.
type adopter struct{ module, file, folder string }

var adopters = []adopter{
	{"sigs.k8s.io/e2e-framework", "klient/k8s/resources/resources.go", "framework"},
	{"github.com/cloudnative-pg/cloudnative-pg", "pkg/utils/exec.go", "cloudnativepg"},
}

// run runs the go command in the test module.
func (a adopter) run(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = a.folder, append(os.Environ(), "GOWORK=off"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

func (a adopter) download(t *testing.T) (folder string) {
	var downloaded struct{ Dir string }
	testkit.Must(t, json.Unmarshal([]byte(a.run(t, "mod", "download", "-json", a.module)), &downloaded))
	return downloaded.Dir
}

func TestKstarRaisesFewOfAProjectsModules(t *testing.T) {
	for _, a := range adopters {
		t.Run(a.folder, func(t *testing.T) {
			var own struct {
				Require []struct{ Path, Version string }
			}
			testkit.Must(t, json.Unmarshal([]byte(a.run(t, "mod", "edit", "-json", filepath.Join(a.download(t), "go.mod"))), &own))
			withKstar := strings.Split(a.run(t, "list", "-m", "-e", "all"), "\n")
			var raised []string
			for _, required := range own.Require {
				if !slices.Contains(withKstar, required.Path+" "+required.Version) {
					raised = append(raised, required.Path)
				}
			}
			t.Logf("%d of %d are raised: %s", len(raised), len(own.Require), raised)
			if len(own.Require) == 0 || len(raised) > 10 {
				t.Error("want at most 10")
			}
			for _, kept := range []string{"k8s.io/api", "k8s.io/apimachinery", "k8s.io/client-go", "sigs.k8s.io/controller-runtime"} {
				if slices.Contains(raised, kept) {
					t.Errorf("%s is raised", kept)
				}
			}
		})
	}
}

// build returns the program of the test module, with the project's import swapped.
func (a adopter) build(t *testing.T) (binary string) {
	work := t.TempDir()
	project, modFile := filepath.Join(work, "project"), filepath.Join(work, "go.mod")
	testkit.Must(t, os.CopyFS(project, os.DirFS(a.download(t))))
	source, err := os.ReadFile(filepath.Join(project, a.file))
	testkit.Must(t, err)
	swapped, err := testkit.SwapImport(source)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(project, a.file), swapped, 0o600))
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(a.folder, name))
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(filepath.Join(work, name), content, 0o600))
	}
	a.run(t, "mod", "edit", "-replace", a.module+"="+project, modFile)
	a.run(t, "build", "-modfile", modFile, "-o", filepath.Join(work, "program"))
	return filepath.Join(work, "program")
}

// newCluster returns that of KSTAR_E2E_KUBECONFIG, or else the simulator.
func newCluster(t *testing.T) *testkit.Cluster {
	if kubeconfig := os.Getenv("KSTAR_E2E_KUBECONFIG"); kubeconfig != "" {
		return testkit.Real(t, kubeconfig, testkit.Images{Image: os.Getenv("KSTAR_E2E_IMAGE")})
	}
	return testkit.Simulated(t)
}

func TestBeneathAProjectACutIsNoSuccessAndRunsNothingTwice(t *testing.T) {
	for _, a := range adopters {
		t.Run(a.folder, func(t *testing.T) {
			binary, c := a.build(t), newCluster(t)
			c.StartShellPod("bb")
			shell := func(via *rest.Config, script string) string {
				kubeconfig := testkit.WriteKubeconfig(t, c.Kubeconfig(via))
				out, err := exec.CommandContext(bounded.Context(t), binary, kubeconfig, c.Namespace, "bb", "sh", "-c", script).Output()
				if err != nil {
					return err.Error()
				}
				return string(out)
			}
			want := func(got, want string) {
				t.Helper()
				if got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
			want(shell(c.Config, "printf out; printf err >&2; exit 7"), `"out" "err" code 7`)

			for _, fault := range []testkit.Fault{testkit.Close, testkit.Reset} {
				network, ended := testkit.NewNetwork(t, c.Config), make(chan string, 1)
				marks := "/tmp/" + string(fault)
				go func() { // a second run would succeed at once
					ended <- shell(network.Config, fmt.Sprintf("printf x >>%[1]s; [ $(cat %[1]s) = xx ] || sleep 600", marks))
				}()
				testkit.Eventually(t, "the command to start", func() bool {
					return strings.HasPrefix(shell(c.Config, "cat "+marks), `"x`)
				})
				network.Strike(fault)
				want(bounded.Receive(t, "the end of the command", ended), `"" "" unknown`)
				want(shell(c.Config, "cat "+marks), `"x" "" <nil>`)
			}
		})
	}
}
