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
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		candidates := []string{filepath.Clean(path)}
		if info.IsDir() {
			candidates, err = Below(path, func(name string) bool { return strings.HasSuffix(name, suffix) })
			if err != nil {
				return nil, fmt.Errorf("cannot search %s: %w", path, err)
			}
		}
		for _, file := range candidates {
			if !seen[file] {
				seen[file], found = true, append(found, file)
			}
		}
	}
	return found, nil
}

// Below returns the files in a folder, to any depth, whose names are wanted.
// It passes over names that begin with a dot.
func Below(folder string, wanted func(name string) bool) (found []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && wanted(name):
			found = append(found, filepath.Join(folder, name))
		}
		return nil
	})
	return found, err
}
