package preview

import (
	"context"
	"path/filepath"
	"slices"
)

// files are those of this machine that a real run would have changed by now. The paths are absolute.
type files struct {
	replaced []string // or removed, with all that is below them
	folders  []string // made, and perhaps there already
	any      bool     // a local program may have changed any other
}

// NoteFile is told of a file or a folder that would have been written or removed.
func (p *Preview) NoteFile(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.files.replaced = append(p.files.replaced, locate(path))
}

// NoteFolder is told of a folder that would have been made.
func (p *Preview) NoteFolder(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.files.folders = append(p.files.folders, locate(path))
}

// NoteLocalProgram is told of one that would have changed something.
func (p *Preview) NoteLocalProgram() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.files.any = true
}

// HasChangedFiles reports whether any has been listed as changed.
func (p *Preview) HasChangedFiles() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.files.replaced)+len(p.files.folders) > 0
}

// HasChangedFile reports whether what is at path, or below it, has been listed as changed.
func (p *Preview) HasChangedFile(path string) bool {
	if p == nil {
		return false
	}
	path = locate(path)
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.files.folders, func(made string) bool { return isWithin(made, path) }) ||
		slices.ContainsFunc(p.files.replaced, func(changed string) bool {
			return isWithin(changed, path) || isWithin(path, changed)
		})
}

// MayHaveChangedAnyFile reports whether a local program has been listed that may change something.
func (p *Preview) MayHaveChangedAnyFile() bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.files.any
}

// LookAtFile is called before a script learns anything of what is at path, or below it. Its error is a [*Stop].
func (p *Preview) LookAtFile(ctx context.Context, path string) error {
	if p.HasChangedFile(path) {
		return p.Stop(ctx, "needs %s, which a real run would have changed by now", path)
	}
	if p.MayHaveChangedAnyFile() {
		p.noteStaleRead(ctx)
	}
	return nil
}

// locate returns the one name of a path's place, as far as that exists.
func locate(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, no relative path can be used either
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(locate(parent), filepath.Base(path))
	}
	return path
}

func isWithin(path, folder string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}
