package files

import (
	"archive/tar"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAFileOfAnotherOwnerIsWrittenInPlaceWhereThatIsSafe(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can make a file of another owner")
	}
	folder := t.TempDir()
	must(t, os.Chmod(filepath.Dir(folder), 0o755))
	must(t, os.Chmod(folder, 0o777))
	for name, mode := range map[string]fs.FileMode{"single": 0o666, "inside": 0o666, "closed": 0o644, "open": 0o666} {
		must(t, os.WriteFile(folder+"/"+name, []byte("older"), 0o600))
		must(t, os.Chmod(folder+"/"+name, mode))
	}
	runtime.LockOSThread() // the user is this thread's alone
	must(t, unix.Setfsuid(1000))
	defer unix.Setfsuid(0)

	write := func(file *os.File) error {
		_, err := file.WriteString("new")
		return err
	}
	must(t, WriteWithMode(bounded.Context(t), folder+"/single", 0o666, func(f *os.File) error { return f.Chmod(0o666) }))
	must(t, WriteWithMode(bounded.Context(t), folder+"/single", 0o644, write))
	must(t, unpack(archiveOf(t, &tar.Header{Name: "inside", Mode: 0o644}), folder, nil))
	for what, err := range map[string]error{
		"a file that may not be written": WriteWithMode(bounded.Context(t), folder+"/closed", 0o644, write),
		"private content":                WriteAtomically(bounded.Context(t), folder+"/open", write),
		"private content in a folder":    unpack(archiveOf(t, &tar.Header{Name: "open", Mode: 0o600}), folder, nil),
		"another mode":                   WriteWithMode(bounded.Context(t), folder+"/open", 0o644, func(f *os.File) error { return f.Chmod(0o755) }),
	} {
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for name, want := range map[string]string{"single": "new", "closed": "older", "open": "older"} {
		if got, err := os.ReadFile(folder + "/" + name); string(got) != want {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	var stat unix.Stat_t
	must(t, unix.Stat(folder+"/inside", &stat))
	got, _ := os.ReadFile(folder + "/inside")
	if entries, _ := os.ReadDir(folder); stat.Uid != 0 || string(got) == "older" || len(entries) != 4 {
		t.Errorf("got the owner %d, the content %q and %v", stat.Uid, got, entries)
	}
}

func TestTheOldContentIsPutBackIfTheNewCannotBeWritten(t *testing.T) {
	folder := t.TempDir()
	must(t, os.WriteFile(folder+"/file", []byte("older"), 0o600))
	err := overwrite(t.TempDir(), folder+"/file", folder) // a folder can be opened, and then not be read
	if got, _ := os.ReadFile(folder + "/file"); err == nil || string(got) != "older" {
		t.Fatalf("got %q and %v", got, err)
	}
}
