package scripts

import (
	"archive/tar"
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
)

var (
	//go:embed transfer.sh
	transferStart string
	//go:embed transfer_send.sh
	sendScript string
	//go:embed transfer_get.sh
	getScript string
	//go:embed transfer_rest.sh
	restScript string
	//go:embed transfer_receive.sh
	receiveScript string
	//go:embed transfer_put.sh
	putScript string
	//go:embed transfer_unpack.sh
	unpackScript string
)

// The verbs of transfer_get.sh, transfer_rest.sh and transfer_receive.sh, whose headers describe them.
const (
	ReadVerb   = "read"
	GetVerb    = "get"
	ResumeVerb = "resume"
	WriteVerb  = "write"
	PutVerb    = "put"
	UnpackVerb = "unpack"
)

// Their exit codes. The reason is on stderr.
const (
	TransferUnreachable = 3
	TransferWrongType   = 4
	TransferNotWhole    = 5
	TransferChanged     = 6
	TransferPassedOver  = 7
	TransferOtherOwner  = 8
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
	// Size is the limit for [ReadVerb]. It and Mode are those of the file for [WriteVerb] and [PutVerb]. Only the
	// former does without a Mode: the file then has that of the one that it replaces, or 0644. For [ResumeVerb]
	// they are how many bytes of the file have arrived, and the mode that it had.
	Size int64
	Mode *fs.FileMode
	// Exclude has patterns for what [GetVerb] leaves out of a folder: a name, or a path that begins with ./.
	Exclude []string
}

// Sends reports whether the files leave the container.
func (t Transfer) Sends() bool {
	return t.Verb == ReadVerb || t.Verb == GetVerb || t.Verb == ResumeVerb
}

// Offset returns how many bytes at the start of a file are not sent.
func (t Transfer) Offset() int64 {
	if t.Verb != ResumeVerb {
		return 0
	}
	return t.Size
}

// place returns the path in the form that the scripts take.
func (t Transfer) place() string {
	at := strings.TrimRight(t.Path, "/")
	switch {
	case at == "":
		return "/."
	case !path.IsAbs(at):
		return "./" + at
	}
	return at
}

var (
	scriptPlace = regexp.MustCompile(`(?m)^` + TransferName + `: (eval: )?((line )?\d+: )?(eval: )?`)
	waitingName = regexp.MustCompile(`/\.kstar-[A-Z2-7]+\.partial\.new`)
	partialName = regexp.MustCompile(`\.kstar-[A-Z2-7]+\.partial(/` + ArchiveTree + `|\.old)?`)
)

// Reword takes the script's name and line out of its stderr, and puts Path in the place of a temporary file.
func (t Transfer) Reword(stderr string) string {
	const mark = "\x00" // which no path has
	at := t.place()
	folder, _ := path.Split(at)
	stderr = waitingName.ReplaceAllString(scriptPlace.ReplaceAllString(stderr, ""), "")
	marked := partialName.ReplaceAllString(stderr, mark)
	return strings.NewReplacer(at+"/"+mark, t.Path, folder+mark, t.Path, mark, path.Base(at)).Replace(marked)
}

// Stdin returns the input of [Transfer.Argv] for an upload: its script as one line, and then content.
func (t Transfer) Stdin(content io.Reader) io.Reader {
	verb := putScript
	if t.Verb == UnpackVerb {
		verb = unpackScript
	}
	return io.MultiReader(strings.NewReader(asLine(transferStart+receiveScript+verb)), content)
}

// Argv returns the command that carries it out.
func (t Transfer) Argv() []string {
	at := t.place()
	partial := ".kstar-" + rand.Text() + ".partial"
	script, mode := ScriptOnStdin, ""
	switch {
	case t.Offset() > 0:
		script = transferStart + sendScript + restScript
	case t.Sends():
		script = transferStart + sendScript + getScript
	}
	if t.Mode != nil {
		mode = fmt.Sprintf("%o", t.Mode.Perm())
	}
	argv := argvOf(TransferName, script, t.Verb, Escape(at), partial, strconv.FormatInt(t.Size, 10), mode)
	for _, pattern := range t.Exclude {
		if depth := strings.Count(pattern, "/"); depth > 0 {
			pattern = strconv.Itoa(depth) + pattern // in a shell's case, * also matches a slash
		}
		argv = append(argv, strings.ReplaceAll(pattern, "[^", "[!"))
	}
	return argv
}

var checksumLine = regexp.MustCompile(`(?m)^kstar-checksum (\S*).*\n`)

// ChecksumLine returns the line in which a sender states the checksum of content.
func ChecksumLine(content []byte) string {
	return fmt.Sprintf("kstar-checksum %x\n", sha256.Sum256(content))
}

// CutChecksum takes out of a sender's stderr the SHA-256, in hex, that it states for a file which has changed,
// or of which it has sent only the rest.
func CutChecksum(stderr string) (checksum, rest string, found bool) {
	match := checksumLine.FindStringSubmatch(stderr)
	if match == nil {
		return "", stderr, false
	}
	return match[1], strings.Replace(stderr, match[0], "", 1), true
}

// A Listing has the state of a folder's regular files, by their paths inside it. It also has the folder, as ".".
type Listing map[string]FileState

// A FileState differs after any change to a file.
type FileState struct{ Inode, SizeAndTimes string }

// An Archive reads the entries of a folder that a container sends, which may be in several tar archives.
type Archive struct {
	*tar.Reader
	stream *bufio.Reader
}

// NewArchive returns the archive that follows a folder's [Head].
func NewArchive(stream *bufio.Reader) *Archive {
	return &Archive{Reader: tar.NewReader(stream), stream: stream}
}

// Next is [tar.Reader.Next]. At [io.EOF], the stream has ended or is at a listing.
func (a *Archive) Next() (*tar.Header, error) {
	const listingStart = ".//"
	header, err := a.Reader.Next()
	if err != io.EOF { // a cut that wraps it is no end
		return header, err
	}
	for {
		next, err := a.stream.Peek(len(listingStart))
		switch {
		case err != nil:
			return nil, err
		case next[0] == 0: // tar fills up its last record
			_, _ = a.stream.Discard(1) // it is in the buffer
		case string(next) == listingStart:
			return nil, io.EOF
		default:
			a.Reader = tar.NewReader(a.stream)
			return a.Next()
		}
	}
}

// These bound the memory that a container can take up with a listing, which so has about two million files at most.
const (
	largestListing = 256 << 20
	leastEntrySize = 128
	longestEntry   = 8 << 10 // twice the longest path in Linux
)

// ReadListing takes a listing from a stream. There need be none. One that is too large is a [fault.Limit].
func ReadListing(stream *bufio.Reader) (Listing, error) {
	listing := Listing{}
	for size := 0; size <= largestListing; {
		next, err := stream.Peek(1)
		switch {
		case err != nil:
			return listing, err
		case next[0] != '.':
			return listing, nil
		}
		line, err := readEntry(stream)
		if err != nil {
			return listing, err
		}
		size += max(len(line), leastEntrySize)
		name, state, _ := strings.Cut(line, "//")
		inode, sizeAndTimes, _ := strings.Cut(state, " ")
		listing[path.Clean(name)] = FileState{Inode: inode, SizeAndTimes: sizeAndTimes}
	}
	return nil, fault.New(fault.Limit, "the list of the folder's files passed the limit of %d bytes", largestListing).
		WithHint("copy the folder in parts")
}

func readEntry(stream *bufio.Reader) (string, error) {
	var line strings.Builder
	for line.Len() < longestEntry {
		piece, err := stream.ReadSlice('\n')
		line.Write(piece)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line.String(), err
		}
	}
	return "", fault.New(fault.Limit, "the container has listed a name of over %d bytes", longestEntry)
}

// A Head is the line that comes before what a container sends.
type Head struct {
	Mode fs.FileMode // permissions, and whether it is a folder
	Size int64       // a file's, when its sending began; zero if it is not known
	// Listing is a folder's, before its sending began. It is empty in a simulation.
	Listing Listing
}

func (h Head) String() string {
	return fmt.Sprintf("%s %o %d 1\n",
		map[bool]string{false: "file", true: "folder"}[h.Mode.IsDir()], h.Mode.Perm(), h.Size)
}

// ReadHead takes the head from the start of a stream.
func ReadHead(stream *bufio.Reader) (head Head, err error) {
	head.Listing, err = ReadListing(stream)
	if err != nil {
		return head, err
	}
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
