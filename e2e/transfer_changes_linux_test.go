//go:build !e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// liveSize is more than the pipes and sockets between a file and its copy hold, with their buffers shrunk.
const liveSize = 4 << 20

// A meddler is the progress of transfers. It calls change a little way into each reading of a file of liveSize.
type meddler struct {
	change func()
	seen   int
}

func (m *meddler) Write(p []byte) (int, error) {
	const offset = liveSize - 256<<10
	if (m.seen+offset)/liveSize != (m.seen+offset+len(p))/liveSize {
		m.change()
	}
	m.seen += len(p)
	return len(p), nil
}

func (*meddler) Close() error { return nil }

func meddlingClient(t *testing.T, c *testkit.Cluster, config *rest.Config, change func()) *core.Client {
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		testkit.ShrinkBuffers(conn)
		return conn, err
	}
	client, err := core.New(config, core.Options{
		Namespace: c.Namespace, Progress: func(string, int64) io.WriteCloser { return &meddler{change: change} },
	})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func writeAt(path string, value byte, offsets ...int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	for _, offset := range offsets {
		_, writeErr := file.WriteAt([]byte{value}, offset)
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, file.Close())
}

// forEachCopy has a file of liveSize copied in both directions, by itself and in its folder.
func forEachCopy(t *testing.T, test func(t *testing.T, source, copied string, run func(change func()) error)) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, _ string) {
		for _, way := range []string{"download", "upload"} {
			for kind, name := range map[string]string{"file": "/live", "folder": ""} {
				t.Run(way+" of a "+kind, func(t *testing.T) {
					from, to := t.TempDir(), t.TempDir()
					testkit.Must(t, os.WriteFile(from+"/live", nil, 0o600))
					test(t, from+"/live", to+"/live", func(change func()) error {
						testkit.Must(t, errors.Join(os.Truncate(from+"/live", 0), os.Truncate(from+"/live", liveSize)))
						client := meddlingClient(t, c, config, change)
						if way == "download" {
							return client.Download(bounded.Context(t), core.File{Target: bb, Path: from + name}, to+name)
						}
						return client.Upload(bounded.Context(t), from+name, core.File{Target: bb, Path: to + name})
					})
				})
			}
		}
	})
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	return content
}

func TestShellsReadAChangedFileAgain(t *testing.T) {
	forEachCopy(t, func(t *testing.T, source, copied string, run func(func()) error) {
		for name, change := range map[string]func() error{
			"rewritten":           func() error { return writeAt(source, 1, 0, liveSize-1) },
			"rewritten and grown": func() error { return writeAt(source, 2, 0, liveSize) },
			"truncated":           func() error { return os.Truncate(source, 10) },
		} {
			changes := 0
			testkit.Must(t, run(func() {
				if changes++; changes == 1 {
					testkit.Must(t, change())
				}
			}))
			if changes == 0 || !bytes.Equal(contentOf(t, copied), contentOf(t, source)) {
				t.Errorf("the copy of a file that was %s differs from it", name)
			}
		}
	})
}

func TestShellsCopyAGrowingFileUpToSomePoint(t *testing.T) {
	forEachCopy(t, func(t *testing.T, source, copied string, run func(func()) error) {
		size := int64(liveSize)
		testkit.Must(t, run(func() {
			testkit.Must(t, writeAt(source, 1, size))
			size++
		}))
		whole, part := contentOf(t, source), contentOf(t, copied)
		if len(part) < liveSize || len(part) == len(whole) || !bytes.HasPrefix(whole, part) {
			t.Errorf("got %d bytes of %d", len(part), len(whole))
		}
	})
}

func TestShellsKeepNothingOfAFileThatKeepsChanging(t *testing.T) {
	forEachCopy(t, func(t *testing.T, source, copied string, run func(func()) error) {
		var value byte
		wantError(t, run(func() {
			value++
			testkit.Must(t, writeAt(source, value, 0))
		}), core.KindUnavailable, "changed each of the 5 times")
		kept, _ := os.ReadDir(filepath.Dir(copied))
		wantEqual(t, len(kept), 0)
	})
}

func TestShellsCopyAFolderWhoseEntriesComeAndGo(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		// Whichever large file tar takes first, the other has gone when its turn comes.
		for name, size := range map[string]int64{"a": liveSize, "b": liveSize, "log": 5, "kept": 7} {
			testkit.Must(t, errors.Join(os.WriteFile(dir+"/"+name, nil, 0o600), os.Truncate(dir+"/"+name, size)))
		}
		client, local := meddlingClient(t, c, config, func() {
			if os.Remove(dir+"/a") == nil {
				testkit.Must(t, errors.Join(
					os.Remove(dir+"/b"), os.Rename(dir+"/log", dir+"/log.1"), os.WriteFile(dir+"/log", []byte("new"), 0o600)))
			}
		}), t.TempDir()
		testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: "."}, local))
		names, _ := filepath.Glob(local + "/*")
		wantEqual(t, len(names), 3)
		wantEqual(t, string(contentOf(t, local+"/log")), "new")
		wantEqual(t, len(contentOf(t, local+"/log.1")), 5)
		wantEqual(t, len(contentOf(t, local+"/kept")), 7)
	})
}

// With an exclusion tar is given each name, in which GNU's would take a backslash for an escape.
func TestShellsTakeNoNameForOneThatHasGone(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		const name = `dir\notes.txt`
		testkit.Must(t, os.WriteFile(dir+"/"+name, []byte("kept"), 0o600))
		local, options := t.TempDir(), core.CopyOptions{Exclude: []string{"cache"}}
		testkit.Must(t, connect(t, c, config).DownloadWith(bounded.Context(t), core.File{Target: bb, Path: "."}, local, options))
		wantEqual(t, string(contentOf(t, local+"/"+name)), "kept")
	})
}

func TestShellsMixNoFilesOfTwoPodsWithOneName(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		testkit.Must(t, errors.Join(os.WriteFile(dir+"/live", nil, 0o600), os.Truncate(dir+"/live", liveSize)))
		replace := sync.OnceFunc(func() {
			testkit.Must(t, writeAt(dir+"/live", 1, 0))
			c.Delete("v1/Pod", "bb")
			c.StartShellPod("bb")
		})
		err := meddlingClient(t, c, config, replace).Download(bounded.Context(t), core.File{Target: bb, Path: "."}, t.TempDir())
		wantError(t, err, core.KindNotFound, "another has taken its name")
	})
}
