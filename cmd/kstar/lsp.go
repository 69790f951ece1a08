package main

import (
	"context"
	"fmt"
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

type serverSettings struct {
	help      bool
	libraries librariesValue
	flags     *pflag.FlagSet
}

func newServerSettings() *serverSettings {
	s := &serverSettings{flags: newFlagSet()}
	s.libraries.addTo(s.flags)
	s.flags.Bool("stdio", true, "speak on standard input and output, which is the only way; some editors pass this")
	s.flags.BoolVarP(&s.help, "help", "h", false, "show help")
	return s
}

// serveEditor is the command "kstar lsp".
func serveEditor(args []string) int {
	s := newServerSettings()
	err := parseFlags(s.flags, args, "kstar lsp --help lists the flags")
	if err == nil && s.help {
		fmt.Print("Is a language server, for an editor to start. \"kstar doc editors\" shows how.\n\n" +
			"Usage:\n  kstar lsp [flags]\n\nFlags:\n" + s.flags.FlagUsages())
		return 0
	}
	if err == nil && s.flags.NArg() > 0 {
		err = usageError("unexpected argument %q", s.flags.Arg(0)).WithHint("the editor says which files are open")
	}
	if err != nil {
		report(err)
		return exitUsage
	}
	checker := newChecker(s.libraries.modules())
	stream := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	options := lsp.Options{Version: version(), Check: checker.check, Folder: s.folderOf}
	if err := lsp.Serve(context.Background(), stream, options); err != nil {
		report(err)
		return exitFailure
	}
	return 0
}

// folderOf writes a library that is built in to the cache, for an editor can show only files.
func (s *serverSettings) folderOf(library string) (string, error) {
	if folder, isLocal := s.libraries.folders[library]; isLocal {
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
		if err == nil {
			err = files.MakeParents(context.Background(), filepath.Join(folder, name))
		}
		if err != nil {
			return err
		}
		return files.WriteAtomically(context.Background(), filepath.Join(folder, name), func(file *os.File) error {
			_, err := file.Write(text)
			return err
		})
	})
}
