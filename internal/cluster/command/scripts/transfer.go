package scripts

import (
	"bufio"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

//go:embed transfer.sh
var transferScript string

// The verbs of transfer.sh, whose header describes them.
const (
	ReadVerb   = "read"
	GetVerb    = "get"
	PutVerb    = "put"
	UnpackVerb = "unpack"
)

// Its exit codes. The reason is on stderr.
const (
	TransferUnreachable = 3
	TransferWrongType   = 4
	TransferNotWhole    = 5
	TransferLacksTool   = 127
)

// The names at the top of an archive for [UnpackVerb].
const (
	ArchiveTree  = "tree"
	ArchiveWhole = "whole"
)

// A Transfer moves one file or folder into or out of a container.
type Transfer struct {
	Verb, Path string
	// Size is the limit for [ReadVerb]. It and Mode are those of the file for [PutVerb]. Without a
	// Mode it has that of the file that it replaces, or 0644.
	Size int64
	Mode *fs.FileMode
}

// Argv returns the command that carries it out.
func (t Transfer) Argv() []string {
	at := strings.TrimRight(t.Path, "/")
	if at == "" {
		at = "/."
	} else if !path.IsAbs(at) {
		at = "./" + at
	}
	partial := ".kstar-" + rand.Text() + ".partial"
	argv := argvOf(TransferName, transferScript, t.Verb, Escape(at), partial, strconv.FormatInt(t.Size, 10))
	if t.Mode != nil {
		argv = append(argv, fmt.Sprintf("%o", t.Mode.Perm()))
	}
	return argv
}

// A Head is the line that comes before what a container sends.
type Head struct {
	Mode fs.FileMode // permissions, and whether it is a folder
	Size int64       // a file's, when its sending began; zero if it is not known
}

func (h Head) String() string {
	return fmt.Sprintf("%s %o %d 1\n",
		map[bool]string{false: "file", true: "folder"}[h.Mode.IsDir()], h.Mode.Perm(), h.Size)
}

// ReadHead takes the head from the start of a stream.
func ReadHead(stream *bufio.Reader) (head Head, err error) {
	line, err := stream.ReadSlice('\n')
	if err != nil {
		return head, err
	}
	var kind string
	var blocks int64
	if _, err := fmt.Sscanf(string(line), "%s %o %d %d\n", &kind, &head.Mode, &head.Size, &blocks); err != nil {
		return head, fmt.Errorf("the container's stat answered %.80q", line)
	}
	head.Mode = head.Mode.Perm()
	if kind == "folder" {
		head.Mode, head.Size = head.Mode|fs.ModeDir, 0
	}
	const largestPage = 64 << 10
	if blocks == 0 && head.Size <= largestPage { // a file in /sys claims to fill a page
		head.Size = 0
	}
	return head, nil
}
