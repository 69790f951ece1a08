//go:build !unix

package files

import (
	"errors"
	"os"
)

// isInherited is false, as Windows has no paths for a process's descriptors.
func isInherited(string) bool { return false }

func duplicate(string) (*os.File, error) { return nil, errors.ErrUnsupported }
