package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Find returns each path that is a file, and from each folder, to any depth, the files whose names have the suffix.
// It passes over names that begin with a dot, and gives no file twice. With no paths it searches the current folder.
func Find(paths []string, suffix string) (found []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	seen := map[string]bool{}
	add := func(file string) {
		if !seen[file] {
			seen[file], found = true, append(found, file)
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		if !info.IsDir() {
			add(filepath.Clean(path))
			continue
		}
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
			case err != nil:
				return fmt.Errorf("cannot search %s: %w", path, err)
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && !entry.IsDir() && strings.HasSuffix(name, suffix):
				add(filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
