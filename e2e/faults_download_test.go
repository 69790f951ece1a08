//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// makeLargeFile writes more into bb than the buffers of all hops on the way can hold, and returns its checksum.
func makeLargeFile(t *testing.T, c *testkit.Cluster) string {
	result, err := connect(t, c, c.Config).Exec(bounded.Context(t), bb, core.ExecOptions{
		Script: fmt.Sprintf("head -c %d /dev/urandom | tee /tmp/large | sha256sum", 192<<20),
	})
	testkit.Must(t, err)
	return result.Stdout[:2*sha256.Size]
}

// holdDownload begins to download that file, and holds it up after its first bytes. finish lets it go on, and demands
// that it connects again and arrives exact.
func holdDownload(t *testing.T, c *testkit.Cluster, config *rest.Config, checksum string) (finish func()) {
	begun, released, log := make(chan struct{}), make(chan struct{}), &buffer{}
	release := sync.OnceFunc(func() { close(released) })
	hold := testkit.OnOutput(sync.OnceFunc(func() { close(begun); <-released }))
	client, err := core.New(config, core.Options{
		Namespace: c.Namespace, Transport: core.Transport(*transport), Logger: slog.New(slog.NewTextHandler(log, nil)),
		Progress: func(string, int64) io.WriteCloser { return unclosed{hold} },
	})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	t.Cleanup(release)
	local, ended := filepath.Join(t.TempDir(), "large"), make(chan error, 1)
	go func() { ended <- client.Download(bounded.Context(t), core.File{Target: bb, Path: "/tmp/large"}, local) }()
	select {
	case <-begun:
	case err := <-ended:
		t.Fatalf("the download has ended before the fault: %v", err)
	}
	return func() {
		release()
		if err := <-ended; err != nil {
			t.Errorf("the download has failed: %v", err)
			return
		}
		content, _ := os.ReadFile(local)
		if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != checksum || log.String() == "" {
			t.Errorf("the download has the checksum %s, want %s and a word of the cut:\n%s", got, checksum, log)
		}
	}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
