package files

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// A run against a simulated cluster must not harm this machine, which is real. It may make new files, and may replace
// or remove only those.

// An ownPath is a file or a folder that such a run has made. All that is inside such a folder is the run's too.
type ownPath string

// noteMaking is called before path is made. If nothing is there, it becomes the run's, with the folders above it that
// are missing too.
func noteMaking(ctx context.Context, path string) {
	if r := run.From(ctx); r.Simulated {
		if location, exists := locate(path); !exists {
			r.Remember(ownPath(location))
		}
	}
}

// requireOwn is called before what is at path is replaced or removed, as verb says. A link at path is not followed.
func requireOwn(ctx context.Context, verb, path string) error {
	r := run.From(ctx)
	if !r.Simulated {
		return nil
	}
	location, _ := locate(path)
	for inner := ""; location != inner; inner, location = location, filepath.Dir(location) {
		if r.Remembers(ownPath(location)) {
			return nil
		}
	}
	return fault.New(fault.Denied, "cannot %s %s: the cluster is simulated, and this run has not made it", verb, path).
		WithHint(run.AllowLocal)
}

// locate returns the one name of path's place: absolute, and with no link above it. If nothing is there, it returns
// that of the outermost part of path that is missing.
func locate(path string) (location string, exists bool) {
	folder, name := filepath.Split(path) // not cleaned first, as ".." after a link is that of the link's target
	resolved, err := filepath.EvalSymlinks(folder + ".")
	if parent := filepath.Clean(folder); err != nil && parent != path {
		return locate(parent)
	}
	if working, err := os.Getwd(); err == nil && !filepath.IsAbs(resolved) {
		working, _ = filepath.EvalSymlinks(working)
		resolved = filepath.Join(working, resolved)
	}
	location = filepath.Join(resolved, name)
	_, err = os.Lstat(location)
	return location, err == nil
}
