package files

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func archiveOf(t rapid.TB, headers ...*tar.Header) *bytes.Buffer {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		must(t, w.WriteHeader(header))
		_, err := w.Write(make([]byte, header.Size))
		must(t, err)
	}
	must(t, w.Close())
	return &archive
}

func unpack(archive io.Reader, destination string, warn func(string)) error {
	return WriteFolder(context.Background(), destination, warn, func(stage *Stage) error {
		_, err := stage.Unpack(context.Background(), tar.NewReader(archive), nil)
		if err == nil {
			_, err = io.Copy(io.Discard, archive)
		}
		return err
	})
}

// listing returns the names, modes and sizes in a folder, less one of its entries.
func listing(t rapid.TB, folder, less string) (text string) {
	must(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == less {
			return filepath.SkipDir
		}
		if err == nil && path != folder {
			text += strings.Join(strings.Fields(fs.FormatFileInfo(info))[:2], " ") + " " + path + "\n"
		}
		return err
	}))
	return text
}

func TestNoArchiveWritesOutsideItsDestination(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		home := t.TempDir()
		must(r, os.WriteFile(filepath.Join(home, "b"), nil, 0o600))
		before := listing(r, home, "copy")
		paths := rapid.SampledFrom([]string{
			"a", "b", "a/b", "a/a/b", ".", "..", "../b", "../..", "../../b", "a/../../b", "a/..", home, home + "/b",
		})
		header := rapid.Custom(func(r *rapid.T) *tar.Header {
			h := &tar.Header{Name: paths.Draw(r, "name"), Mode: 0o777}
			switch h.Typeflag = rapid.SampledFrom([]byte{
				tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink,
			}).Draw(r, "type"); h.Typeflag {
			case tar.TypeReg:
				h.Size = 1
			case tar.TypeSymlink, tar.TypeLink:
				h.Linkname = paths.Draw(r, "target")
			}
			return h
		})
		for range 3 { // a later one meets the links of an earlier one
			_ = unpack(archiveOf(r, rapid.SliceOfN(header, 1, 3).Draw(r, "entries")...), filepath.Join(home,
				"copy"), func(string) {})
		}
		if after := listing(r, home, "copy"); after != before {
			r.Fatalf("got\n%swant\n%s", after, before)
		}
	})
}

func TestAFailureAfterTheLastEntryLeavesNothing(t *testing.T) {
	home := t.TempDir()
	archive := io.MultiReader(archiveOf(t, &tar.Header{Name: "a", Size: 1}), iotest.ErrReader(errors.New("cut")))
	if err := unpack(archive, filepath.Join(home, "copy"), nil); err == nil || listing(t, home, "") != "" {
		t.Fatalf("got %v and %q", err, listing(t, home, ""))
	}
}

func TestWhatIsOddIsSaid(t *testing.T) {
	var warnings []string
	folder := filepath.Join(t.TempDir(), "copy")
	must(t, unpack(archiveOf(t,
		&tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}, &tar.Header{Name: "tool", Mode: 0o4755},
		&tar.Header{Name: "in", Typeflag: tar.TypeSymlink, Linkname: "tool"},
		&tar.Header{Name: "out", Typeflag: tar.TypeSymlink, Linkname: "../x"},
	), folder, func(message string) { warnings = append(warnings, message) }))
	info, err := os.Stat(filepath.Join(folder, "in"))
	must(t, err)
	if len(warnings) != 2 || !strings.Contains(warnings[0], `"pipe" is left out`) ||
		!strings.Contains(warnings[1], `"out" leads out`) || info.Mode() != 0o755 {
		t.Fatalf("got %q and %s", warnings, info.Mode())
	}
}
