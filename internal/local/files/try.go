package files

import (
	"context"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/preview"
)

// Effect returns one on a file, with what a preview can find out about it by looking.
func Effect(action, path string) *effect.Effect {
	e := effect.OnFile(action, path)
	e.Try = func(ctx context.Context) (preview.Trial, error) {
		p := preview.Of(ctx)
		if p.HasChangedFile(path) || p.MayHaveChangedAnyFile() { // so what is there now proves nothing
			return preview.Trial{State: preview.NotRun}, nil
		}
		return try(action, path)
	}
	return e
}

func try(action, path string) (preview.Trial, error) {
	trial := preview.Trial{State: preview.NotRun}
	if action == effect.RemoveFile {
		if _, err := os.Lstat(path); err != nil {
			return trial, Error("remove", path, err)
		}
		return trial, Error("remove", path, checkFolder(filepath.Dir(path)))
	}
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir() && action == effect.MakeFolder:
		return preview.Trial{State: preview.Unchanged}, nil
	case !info.Mode().IsRegular(): // a device, or the folder that a download is merged into
		return trial, Error("write", path, checkAccess(path))
	}
	return trial, Error("write", path, checkFolder(filepath.Dir(path)))
}

// checkFolder returns an error if nothing can be made in a folder, which may itself have to be made.
func checkFolder(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil && filepath.Dir(path) != path:
		return checkFolder(filepath.Dir(path))
	case err != nil:
		return err
	case !info.IsDir():
		return syscall.ENOTDIR
	}
	return checkAccess(path)
}
