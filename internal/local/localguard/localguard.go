// Package localguard keeps a run against a simulated cluster from harming this machine, which is real. Such a run
// may make new files, and may replace or remove only those.
package localguard

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
)

// Remedy is the hint of each refusal.
const Remedy = "to let a run under --sim change this machine, pass --allow-local"

// A guard knows the files and folders that its run has made. All that is inside such a folder is the run's too.
type guard struct{ made sync.Map }

type key struct{}

// With returns a context whose calls are guarded.
func With(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, &guard{}) }

// IsOn reports whether the calls of ctx are guarded.
func IsOn(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// NoteMaking is called before path is made. If nothing is there, it becomes the run's, with the folders above it that
// are missing too.
func NoteMaking(ctx context.Context, path string) {
	if g, isOn := ctx.Value(key{}).(*guard); isOn {
		if location, exists := locate(path); !exists {
			g.made.Store(location, true)
		}
	}
}

// Permit is called before what is at path is replaced or removed, as verb says. A link at path is not followed.
func Permit(ctx context.Context, verb, path string) error {
	g, isOn := ctx.Value(key{}).(*guard)
	if !isOn {
		return nil
	}
	location, _ := locate(path)
	for inner := ""; location != inner; inner, location = location, filepath.Dir(location) {
		if _, isOwn := g.made.Load(location); isOwn {
			return nil
		}
	}
	return fault.New(fault.Denied, "cannot %s %s: the cluster is simulated, and this run has not made it", verb, path).
		WithHint(Remedy)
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
