package e2e

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A cutLine counts the bytes that a client's connections receive, and cuts one at each of its offsets in that count.
type cutLine struct {
	onCut func() // may be nil; it is called before the client notices

	mu       sync.Mutex
	offsets  []int64 // those that are yet to come, in order
	received int64
}

// randomOffsets returns count of them below size, in order.
func randomOffsets(seed uint64, count int, size int64) (offsets []int64) {
	const handshakes = 32 << 10 // a cut in these would keep the download from beginning
	random := rand.New(rand.NewPCG(seed, 0))
	for range count {
		offsets = append(offsets, handshakes+random.Int64N(size-handshakes))
	}
	slices.Sort(offsets)
	return offsets
}

// before returns the way to upstream through the line.
func (l *cutLine) before(upstream *rest.Config) *rest.Config {
	config, dial := rest.CopyConfig(upstream), upstream.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &cutLineConn{Conn: conn, line: l}, nil
	}
	return config
}

// pass counts n bytes, and returns how many of them come before a cut.
func (l *cutLine) pass(n int) (passed int, isCut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	passed = n
	if len(l.offsets) > 0 && l.received+int64(n) > l.offsets[0] {
		passed, isCut, l.offsets = int(max(0, l.offsets[0]-l.received)), true, l.offsets[1:]
	}
	l.received += int64(n)
	return passed, isCut
}

// wantLittleWaste checks that all cuts have struck, and that under 1.1 times size has been received.
func (l *cutLine) wantLittleWaste(t *testing.T, size int64) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	wantEqual(t, len(l.offsets), 0)
	ratio := float64(l.received) / float64(size)
	t.Logf("%.4f times the file's size was received", ratio)
	if ratio >= 1.1 {
		t.Error("want under 1.1 times")
	}
}

type cutLineConn struct {
	net.Conn
	line  *cutLine
	isCut atomic.Bool
}

func (c *cutLineConn) Read(p []byte) (int, error) {
	if c.isCut.Load() {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	n, isCut := c.line.pass(n)
	if isCut {
		c.isCut.Store(true)
		c.Close()
		if c.line.onCut != nil {
			c.line.onCut()
		}
	}
	return n, err
}

func randomContent(seed uint64, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(content)
	return content
}

func wantFile(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	testkit.Must(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("the copy, of %d bytes, differs from the %d that it should have", len(got), len(want))
	}
}

func wantNothingIn(t *testing.T, folder string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	testkit.Must(t, err)
	wantEqual(t, len(entries), 0)
}

// putRandomFile writes one into the pod bb.
func putRandomFile(t *testing.T, client *core.Client, size int) (core.File, []byte) {
	file, content := core.File{Target: bb, Path: "/tmp/data/file"}, randomContent(*seed, size)
	testkit.Must(t, client.WriteFile(bounded.Context(t), file, string(content), nil))
	return file, content
}

func TestADownloadGoesOnThroughTenCuts(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onClusterClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		needsStdin(t, c, config)
		const size = 16 << 20
		witness := connect(t, c, c.Config)
		file, content := putRandomFile(t, witness, size)
		line, local := &cutLine{offsets: randomOffsets(*seed, 10, size)}, filepath.Join(t.TempDir(), "copy")
		testkit.Must(t, connect(t, c, line.before(config)).Download(bounded.Context(t), file, local))
		wantFile(t, local, content)
		line.wantLittleWaste(t, size)
	})
}

// onceAfter is the progress of a download, which calls do when so many bytes have arrived.
type onceAfter struct {
	bytes int
	do    func()
}

func (o *onceAfter) Write(p []byte) (int, error) {
	if o.bytes > 0 && o.bytes <= len(p) {
		o.do()
	}
	o.bytes -= len(p)
	return len(p), nil
}

func (*onceAfter) Close() error { return nil }

func TestADownloadGoesOnAfterEachFaultOfTheNetwork(t *testing.T) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) {
		c := withPods(t)
		file, content := putRandomFile(t, connect(t, c, c.Config), 16<<20)
		for _, fault := range []testkit.Fault{testkit.Close, testkit.Reset, testkit.Stall} {
			network, local, starts := testkit.NewNetwork(t, c.Config), filepath.Join(t.TempDir(), "copy"), 0
			client, err := core.New(network.Config, core.Options{
				Namespace: c.Namespace, Progress: func(string, int64) io.WriteCloser {
					starts++
					return &onceAfter{bytes: 1 << 20, do: func() { network.Strike(fault) }}
				},
			})
			testkit.Must(t, err)
			t.Cleanup(client.Close)
			testkit.Must(t, client.Download(bounded.Context(t), file, local))
			wantFile(t, local, content)
			wantEqual(t, starts, 1)
		}
	})
}

func TestRetriesLimitTheCutsOfADownload(t *testing.T) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) {
		c := withPods(t)
		file, content := putRandomFile(t, connect(t, c, c.Config), 1<<20)
		for _, test := range []struct {
			path    string
			retries *int
			arrives bool
		}{
			{file.Path, new(0), false}, {file.Path, new(1), false}, {file.Path, new(2), true}, {file.Path, new(-1), true},
			{"/tmp/data", nil, false}, {"/tmp/data", new(1), false}, {"/tmp/data", new(2), true}, {"/tmp/data", new(-1), true},
		} {
			line, folder := &cutLine{offsets: []int64{300 << 10, 600 << 10}}, t.TempDir()
			local := filepath.Join(folder, filepath.Base(test.path))
			err := connect(t, c, line.before(c.Config)).DownloadWith(bounded.Context(t),
				core.File{Target: bb, Path: test.path}, local, core.CopyOptions{Retries: test.retries})
			if test.arrives {
				testkit.Must(t, err)
				wantFile(t, local+strings.TrimPrefix(file.Path, test.path), content)
			} else {
				wantError(t, err, core.KindUnavailable, "was cut, and nothing was kept")
				wantNothingIn(t, folder)
			}
		}
	})
}

func TestADownloadThatWasCutCanBeCanceled(t *testing.T) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) {
		c := withPods(t)
		file, _ := putRandomFile(t, connect(t, c, c.Config), 1<<20)
		network, folder := testkit.NewNetwork(t, c.Config), t.TempDir()
		line := &cutLine{offsets: []int64{300 << 10}, onCut: func() { network.SetDown(true) }}
		client, log := connectWithLog(t, c, line.before(network.Config))
		ctx, cancel := context.WithCancel(bounded.Context(t))
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- client.Download(ctx, file, filepath.Join(folder, "copy")) }()
		log.await(t, "reconnecting")
		cancel()
		wantError(t, <-ended, core.KindCanceled, "nothing was kept")
		wantNothingIn(t, folder)
	})
}

func TestADownloadGoesOnThroughADebugContainer(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	const size = 4 << 20
	content, folder := randomContent(*seed, size), t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "source"), content, 0o600))
	line := &cutLine{offsets: []int64{1 << 20, 3 << 20}}
	network := testkit.NewNetwork(t, line.before(c.Config))
	cmd := command(t, c, network.Config, "kstar", "run", "--debug-image", c.Image, "-e", `
session = pod.debug_session("bare")
pod.upload(session, "source", "/proc/1/root/dev/shm/file")
pod.download(session, "/proc/1/root/dev/shm/file", "copy")`)
	cmd.Dir = folder
	expectOf(t, cmd, 0, "is connected again")
	wantFile(t, filepath.Join(folder, "copy"), content)
	line.wantLittleWaste(t, size)
}

func TestCpTakesRetries(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	file, content := putRandomFile(t, connect(t, c, c.Config), 1<<20)
	for _, test := range []struct {
		retries string
		status  int
		pattern string
	}{
		{"0", 1, "was cut, and nothing was kept"}, {"-1", 0, "is connected again"}, {"many", 2, "want a whole number"},
	} {
		line, folder := &cutLine{offsets: []int64{300 << 10}}, t.TempDir()
		cmd := command(t, c, testkit.NewNetwork(t, line.before(c.Config)).Config,
			"kstar", "cp", "--retries", test.retries, "bb:"+file.Path, "copy")
		cmd.Dir = folder
		expectOf(t, cmd, test.status, test.pattern)
		if test.status == 0 {
			wantFile(t, filepath.Join(folder, "copy"), content)
		}
	}
}

func TestADownloadThatWentOnIsRecordedWholeAndAuditedInParts(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: QQQQQQQQQQQQZZZZZZZZZZZZ}}")
	const repeats = 40_000 // so that almost any cut splits the secret
	testkit.Must(t, connect(t, c, c.Config).WriteFile(bounded.Context(t), core.File{Target: bb, Path: "/tmp/f"},
		strings.Repeat("QQQQQQQQQQQQZZZZZZZZZZZZ\n", repeats), nil))
	line, folder := &cutLine{offsets: []int64{200 << 10, 400 << 10, 600 << 10}}, t.TempDir()
	network := testkit.NewNetwork(t, line.before(c.Config))
	run := func(local string, flags ...string) {
		cmd := command(t, c, network.Config, "kstar", slices.Concat([]string{"run", "--read-only"}, flags,
			[]string{"-e", `k8s.secret("db", "password"); pod.download("bb", "/tmp/f", "` + local + `")`})...)
		cmd.Dir = folder
		expectOf(t, cmd, 0, "")
	}
	run("real", "--record=run.yaml", "--audit=audit")
	run("replayed", "--sim=run.yaml")
	wantFile(t, filepath.Join(folder, "replayed"), bytes.Repeat([]byte("<secret>\n"), repeats))
	recording, err := os.ReadFile(filepath.Join(folder, "run.yaml"))
	testkit.Must(t, err)
	wantEqual(t, bytes.Count(recording, []byte("transfer: download")), 1)
	audit, err := os.ReadFile(filepath.Join(folder, "audit"))
	testkit.Must(t, err)
	wantEqual(t, bytes.Count(audit, []byte(`"action":"download"`)), 8)
	wantEqual(t, bytes.Count(audit, []byte(`"outcome":"lost"`)), 3)
	wantEqual(t, bytes.Count(audit, []byte(`"outcome":"ok"`)), 1)
}

func TestADownloadThatStartedOverIsReplayedWithItsLastContent(t *testing.T) {
	t.Parallel()
	c, file := withPods(t), core.File{Target: bb, Path: "/tmp/f"}
	witness := connect(t, c, c.Config)
	for name, content := range map[string]string{
		"shorter than what had come": "new\n",
		"as long as before":          strings.Repeat("new\n", 100<<10),
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Must(t, witness.WriteFile(bounded.Context(t), file, strings.Repeat("old\n", 100<<10), nil))
			changed, folder := make(chan error, 1), t.TempDir()
			line := &cutLine{offsets: []int64{200 << 10}, onCut: func() {
				changed <- witness.WriteFile(bounded.Context(t), file, content, nil)
			}}
			network := testkit.NewNetwork(t, line.before(c.Config))
			for _, flag := range []string{"--record", "--sim"} {
				cmd := command(t, c, network.Config, "kstar", "run", flag+"=run.yaml", "-e",
					`pod.download("bb", "/tmp/f", "copy`+flag+`")`)
				cmd.Dir = folder
				expectOf(t, cmd, 0, "")
				wantFile(t, filepath.Join(folder, "copy"+flag), []byte(content))
			}
			testkit.Must(t, bounded.Receive(t, "the change", changed))
		})
	}
}
