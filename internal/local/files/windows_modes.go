package files

import (
	"io"
	"io/fs"
	"strings"
)

// withUnixMode returns a file's information with the mode that its copy in a container is to have. Windows has no
// modes: it reports that everyone may write to a file, and that nobody may run it. So there a folder gets 0755, as does
// a file that begins as a script or a Linux program does, and any other file 0644. content is not read for a folder.
func withUnixMode(info fs.FileInfo, content io.ReaderAt, windows bool) fs.FileInfo {
	if !windows {
		return info
	}
	mode := fs.FileMode(0o644)
	if info.IsDir() || isProgram(content) {
		mode = 0o755
	}
	return infoWithMode{FileInfo: info, mode: info.Mode().Type() | mode}
}

func isProgram(content io.ReaderAt) bool {
	const script, elf = "#!", "\x7fELF"
	start := make([]byte, len(elf))
	_, _ = content.ReadAt(start, 0) // a file may be shorter, and one that cannot be read fails in its copy
	return strings.HasPrefix(string(start), script) || string(start) == elf
}

type infoWithMode struct {
	fs.FileInfo
	mode fs.FileMode
}

func (i infoWithMode) Mode() fs.FileMode { return i.mode }

// localMode returns the mode to give a file of this machine. All that Windows would make of a mode is a read-only file,
// which it then does not let the next copy replace.
func localMode(mode fs.FileMode, windows bool) fs.FileMode {
	if windows {
		return mode | 0o200
	}
	return mode
}
