//go:build !e2e

package e2e

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestShellsResumeADownloadThroughTenCuts(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		const size = 16<<20 + 1
		content, local := randomContent(*seed, size), t.TempDir()+"/copy"
		testkit.Must(t, os.WriteFile(dir+"/a b", content, 0o600))
		line := &cutLine{offsets: randomOffsets(*seed, 10, size)}
		client := connect(t, c, line.before(config))
		testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: "a b"}, local))
		wantFile(t, local, content)
		line.wantLittleWaste(t, size)
	})
}

// keepingTimes makes a change to a file, and then gives it back the time of its last modification.
func keepingTimes(path string, change func() error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return errors.Join(change(), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestShellsSpliceNoFileThatHasChangedDuringACut(t *testing.T) {
	const size, cutAt = 2 << 20, 1 << 20
	old := randomContent(1, size)
	replaceBy := func(content []byte) func(string) error {
		return func(path string) error {
			return keepingTimes(path, func() error {
				return errors.Join(os.WriteFile(path+".new", content, 0o600), os.Rename(path+".new", path))
			})
		}
	}
	changes := map[string]func(path string) error{
		"rewritten with its size and time": func(path string) error {
			return keepingTimes(path, func() error { return writeAt(path, ^old[0], 0, size-1) })
		},
		"rewritten and grown":      func(path string) error { return writeAt(path, ^old[0], 0, size) },
		"rewritten after the cut":  func(path string) error { return writeAt(path, ^old[size-1], size-1) },
		"grown":                    func(path string) error { return writeAt(path, 1, size) },
		"truncated before the cut": func(path string) error { return os.Truncate(path, 10) },
		"truncated after the cut":  func(path string) error { return os.Truncate(path, size-10) },
		"given another mode":       func(path string) error { return os.Chmod(path, 0o400) },
		"replaced":                 replaceBy(randomContent(2, size)),
		"replaced by a longer one that begins alike": replaceBy(slices.Concat(old[:cutAt], randomContent(2, size))),
	}
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		for name, change := range changes {
			t.Run(name, func(t *testing.T) {
				source, local := t.TempDir()+"/live", t.TempDir()+"/copy"
				testkit.Must(t, os.WriteFile(source, old, 0o600))
				changed := make(chan error, 1)
				line := &cutLine{offsets: []int64{cutAt}, onCut: func() { changed <- change(source) }}
				client := connect(t, c, line.before(config))
				testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: source}, local))
				testkit.Must(t, bounded.Receive(t, "the change", changed))
				wantFile(t, local, contentOf(t, source))
				wantEqual(t, permissionsOf(t, local), permissionsOf(t, source))
			})
		}
	})
}

func TestShellsSeeAModeThatHasChangedBeforeTheFirstByte(t *testing.T) {
	t.Parallel()
	c, tools, local := withPods(t), t.TempDir(), t.TempDir()+"/copy"
	// The first dd that is to copy anything never does.
	const dd = `#!/bin/sh
case $* in *count=0*) ;; *) mkdir held 2>/dev/null && exec sleep 600 ;; esac
PATH=${PATH#*:} exec dd "$@"`
	testkit.Must(t, os.WriteFile(tools+"/dd", []byte(dd), 0o700))
	filter, dir := testkit.RunOnHost(t, "sh", "PATH="+tools+":"+os.Getenv("PATH"))
	testkit.Must(t, os.WriteFile(dir+"/file", []byte("content"), 0o644))

	network := testkit.NewNetwork(t, testkit.Gateway(t, c.Config, filter))
	changeAndCut := sync.OnceFunc(func() {
		testkit.Eventually(t, "dd to be held", func() bool { return os.Chmod(dir+"/held", 0o700) == nil })
		testkit.Must(t, os.Chmod(dir+"/file", 0o600))
		network.Strike(testkit.Close)
	})
	client, err := core.New(network.Config, core.Options{
		Namespace: c.Namespace, Progress: func(string, int64) io.WriteCloser { changeAndCut(); return &onceAfter{} },
	})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: "file"}, local))
	wantFile(t, local, []byte("content"))
	wantEqual(t, permissionsOf(t, local), 0o600)
}

func permissionsOf(t *testing.T, path string) os.FileMode {
	info, err := os.Stat(path)
	testkit.Must(t, err)
	return info.Mode().Perm()
}

func TestShellsStartAFileWithNoSizeOver(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		// The kernel states no size for a process's variables.
		holder := exec.CommandContext(t.Context(), "sleep", "600")
		holder.Env = []string{"A=" + strings.Repeat("a", 100<<10), "B=" + strings.Repeat("b", 100<<10)}
		testkit.Must(t, holder.Start())
		t.Cleanup(func() { _ = holder.Wait() })
		source, local := "/proc/"+strconv.Itoa(holder.Process.Pid)+"/environ", t.TempDir()+"/copy"
		want := []byte(strings.Join(holder.Env, "\x00") + "\x00")
		testkit.Eventually(t, "the process to have its variables", func() bool { return len(contentOf(t, source)) == len(want) })
		client, log := connectWithLog(t, c, (&cutLine{offsets: []int64{150 << 10}}).before(config))
		testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: source}, local))
		wantFile(t, local, want)
		wantEqual(t, strings.Contains(log.String(), "is connected again"), true)
	})
}

func TestShellsResumeNothingThatTheyCannotProve(t *testing.T) {
	t.Parallel()
	c, tools, local := withPods(t), t.TempDir(), t.TempDir()
	for tool := range strings.FieldsSeq("sh cat dd head sleep stat") {
		program, err := exec.LookPath(tool)
		testkit.Must(t, errors.Join(err, os.Symlink(program, filepath.Join(tools, tool))))
	}
	filter, dir := testkit.RunOnHost(t, "sh", "PATH="+tools)
	testkit.Must(t, os.WriteFile(dir+"/file", randomContent(1, 1<<20), 0o600))
	client := connect(t, c, (&cutLine{offsets: []int64{300 << 10}}).before(testkit.Gateway(t, c.Config, filter)))
	wantError(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: "file"}, local+"/copy"),
		core.KindUnavailable, "needs dd and sha256sum")
	wantNothingIn(t, local)
}
