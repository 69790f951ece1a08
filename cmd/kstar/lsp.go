package main

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/tools/lsp"
	"github.com/kstar-run/kstar/runtime"
)

const lspUsage = `Is a language server, for an editor to start. "kstar doc editors" shows how.

Usage:
  kstar lsp [flags]
`

func defineLSP(flags *pflag.FlagSet, s *settings) command {
	s.libraries.addTo(flags)
	flags.Bool("stdio", true, "speak on standard input and output, which is the only way; some editors pass this")
	flags.BoolVarP(&s.help, "help", "h", false, "show help")
	accept := func(line *commandLine) error {
		return cmp.Or(line.expect(0, 0, "the editor says which files are open"), line.inheritLibraries())
	}
	return command{usage: lspUsage, accept: accept, run: serveEditor}
}

func serveEditor(ctx context.Context, in *invocation) error {
	checker := newChecker(in.libraries.modules())
	stream := struct {
		io.Reader
		io.WriteCloser
	}{Reader: os.Stdin, WriteCloser: os.Stdout}
	return lsp.Serve(ctx, stream, lsp.Options{Version: version(), Check: checker.check, Folder: in.libraries.folderOf})
}

// folderOf writes a library that is built in to the cache, for an editor can show only files.
func (l libraries) folderOf(library string) (string, error) {
	if folder, isLocal := l[library]; isLocal {
		return filepath.Abs(folder)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	modules := documented()
	source := modules[slices.IndexFunc(modules, func(m runtime.Module) bool { return m.Name == library })].Files
	folder := filepath.Join(cache, "kstar", library)
	return folder, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		return files.WriteAtomically(context.Background(), filepath.Join(folder, name), func(file *os.File) error {
			_, err := file.Write(text)
			return err
		})
	})
}
