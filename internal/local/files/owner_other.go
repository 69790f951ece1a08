//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// keepOwner does nothing where files have no numeric owners. There a new file has the rights that its folder gives.
func keepOwner(*os.File, string, fs.FileInfo) error { return nil }

// checkAccess knows no way to tell but to try.
func checkAccess(string) error { return nil }
