package files

import (
	"archive/tar"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kstar-run/kstar/internal/fault"
)

func TestAClosedFolderIsRefusedBeforeAnyFileIsReplaced(t *testing.T) {
	folder := t.TempDir()
	if os.Getuid() == 0 { // to whom no folder is closed
		must(t, os.Chmod(filepath.Dir(folder), 0o755))
		must(t, os.Chmod(folder, 0o777))
		runtime.LockOSThread() // the user is this thread's alone
		must(t, unix.Setfsuid(1000))
		defer unix.Setfsuid(0)
	}
	must(t, os.WriteFile(folder+"/a", []byte("older"), 0o600))
	must(t, os.Mkdir(folder+"/closed", 0o555))

	err := unpack(archiveOf(t, &tar.Header{Name: "a", Mode: 0o600},
		&tar.Header{Name: "closed", Typeflag: tar.TypeDir, Mode: 0o700}, &tar.Header{Name: "closed/z", Mode: 0o600}), folder, nil)
	if !fault.Is(err, fault.Forbidden) || !strings.Contains(fault.HintOf(err), "./closed/z") {
		t.Errorf("got %v, with the hint %q", err, fault.HintOf(err))
	}
	got, _ := os.ReadFile(folder + "/a")
	if entries, _ := os.ReadDir(folder); string(got) != "older" || len(entries) != 2 {
		t.Errorf("got the content %q and %v", got, entries)
	}
}
