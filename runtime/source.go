package runtime

import (
	"io"
	"io/fs"
	"os"
	"strings"
)

// A Source is a script, and the way to the files that it loads.
type Source struct {
	// Path names the script in messages. The paths in its load statements are relative to it.
	Path string
	// Text is the script. If it is nil, the script is opened by its Path. A [strings.Reader] or a [bytes.Reader] is not
	// used up, so such a Source serves any number of times, also at once.
	Text io.Reader
	// Open opens a path, which has forward slashes; the Open method of an [fs.FS] will do.
	// If it is nil, the script can load nothing.
	Open func(path string) (fs.File, error)
}

// File returns the script in a local file. It can load any other local file.
func File(path string) Source {
	//nolint:gosec // the caller's choice
	return Source{Path: path, Open: func(path string) (fs.File, error) { return os.Open(path) }}
}

// Text returns a script that can load nothing. name stands for it in messages.
func Text(name, text string) Source { return Source{Path: name, Text: strings.NewReader(text)} }
