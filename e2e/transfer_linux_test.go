//go:build !e2e

package e2e

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestShellsTransferFiles(t *testing.T) {
	runScenarioInShells(t, "../testdata/scenarios/files.star")
}

func TestShellsKeepLinksAndWriteThroughNone(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		client, local := connect(t, c, config), t.TempDir()
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{
			Script: "mkdir -p t/sub; echo 1 >t/sub/f; ln t/sub/f t/hard; ln -s sub t/soft; ln -s t link",
		})
		testkit.Must(t, err)
		testkit.Must(t, client.Download(bounded.Context(t), core.File{Target: bb, Path: "link"}, local+"/t"))
		testkit.Must(t, os.Symlink("t", local+"/link"))
		for range 2 {
			testkit.Must(t, client.Upload(bounded.Context(t), local+"/link", core.File{Target: bb, Path: "back"}))
		}
		result, err := client.Exec(bounded.Context(t), bb,
			core.ExecOptions{Script: "readlink back/soft; cat back/hard; ls -A back/sub"})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout, "sub\n1\nf\n")
		wantError(t, client.WriteFile(bounded.Context(t), core.File{Target: bb, Path: dir + "/link"}, "x", nil),
			core.KindInvalid, "it is a link")
	})
}

func TestShellsMergeManyEntriesAndReplaceALinkToAFolder(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		const files = 70 // more than two batches
		local, remote := t.TempDir(), dir+"/into"
		for _, folder := range []string{local + "/sub", remote + "/sub"} {
			testkit.Must(t, os.MkdirAll(folder, 0o700))
		}
		for i := range files {
			testkit.Must(t, os.WriteFile(local+"/sub/"+strconv.Itoa(i), []byte("new"), 0o600))
		}
		testkit.Must(t, errors.Join(os.Symlink("sub\n", local+"/link"), os.Symlink("sub", remote+"/link")))

		testkit.Must(t, connect(t, c, config).Upload(bounded.Context(t), local, core.File{Target: bb, Path: "into"}))
		entries, _ := os.ReadDir(remote + "/sub")
		wantEqual(t, len(entries), files)
		target, _ := os.Readlink(remote + "/link")
		wantEqual(t, target, "sub\n")
	})
}

// A striker is the progress of a transfer, which it cuts after its first mebibyte.
type striker struct {
	network *testkit.Network
	seen    int
}

func (s *striker) Write(p []byte) (int, error) {
	s.seen += len(p)
	if s.seen > 1<<20 && s.seen-len(p) <= 1<<20 {
		s.network.Strike(testkit.Close)
	}
	return len(p), nil
}

func (*striker) Close() error { return nil }

func TestShellsLeaveNothingOfACutTransfer(t *testing.T) {
	forEachShell(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config, dir string) {
		network, local := testkit.NewNetwork(t, config), t.TempDir()
		for _, side := range []string{dir, local} {
			testkit.Must(t, os.Mkdir(side+"/big", 0o700))
			testkit.Must(t, os.WriteFile(side+"/big/file", nil, 0o600))
			testkit.Must(t, os.Truncate(side+"/big/file", 1<<30))
		}
		for _, source := range []string{"big", "big/file"} {
			fresh := func() *core.Client {
				client, err := core.New(network.Config,
					core.Options{Namespace: c.Namespace, Progress: func(string, int64) io.WriteCloser {
						return &striker{network: network}
					}})
				testkit.Must(t, err)
				t.Cleanup(client.Close)
				return client
			}
			var options core.CopyOptions
			if source == "big/file" { // which would go on
				options.Retries = new(0)
			}
			wantError(t, fresh().DownloadWith(bounded.Context(t), core.File{Target: bb, Path: source}, local+"/copy", options),
				core.KindUnavailable, "nothing was kept")
			wantError(t, fresh().Upload(bounded.Context(t), local+"/"+source, core.File{Target: bb, Path: "copy"}),
				core.KindLost, "no file is half written")
		}
		testkit.Eventually(t, "only the sources to be left", func() bool {
			here, _ := filepath.Glob(local + "/*")
			there, _ := filepath.Glob(dir + "/*")
			return strings.Join(append(here, there...), " ") == local+"/big "+dir+"/big"
		})
	})
}
