package sim

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/sim/shell"
)

// maxUpload is the size of a container's largest file.
const maxUpload = 256 << 20

// transfer does as the script of a transfer does, and returns its code. It leaves it to the client to drop
// what is excluded.
func (e *execution) transfer(t *scripts.Transfer, p Process) int {
	ended, willBeCut := e.underCut([]string{t.Path})
	defer ended()
	if code, isRecorded := e.replayTransfer(t, p, willBeCut); isRecorded {
		return code
	}
	var code int
	var err error
	if t.Sends() {
		code, err = e.sendFiles(t, p)
	} else {
		code, err = e.receiveFiles(t, p.Stdin)
	}
	if err != nil {
		fmt.Fprintln(p.Stderr, err)
		return cmp.Or(code, 1)
	}
	return code
}

// replayTransfer has a recording answer a transfer, if one is to.
func (e *execution) replayTransfer(t *scripts.Transfer, p Process, willBeCut bool) (code int, isRecorded bool) {
	q := replayQuery{pod: e.pod, container: e.container, transfer: "upload", path: t.Path, willBeCut: willBeCut}
	cut, hasFailed := e.cut, false
	switch t.Verb {
	case scripts.ReadVerb:
		q.transfer = "read"
	case scripts.GetVerb, scripts.ResumeVerb:
		// A recording has only those cuts of a download after which it did not go on. So it must not go on here.
		q.transfer, cut = "download", func() { hasFailed = true }
	}
	e.cluster.mu.Lock()
	replay := e.cluster.replayOf(q, cut)
	e.cluster.mu.Unlock()
	if replay == nil {
		return 0, false
	}
	command := shell.Command{
		Argv: []string{scripts.TransferName}, Func: replay, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
	}
	var stdout, stderr bytes.Buffer
	if t.Offset() > 0 {
		command.Stdout, command.Stderr = &stdout, &stderr
	}
	code, _ = e.machine.Exec(command) // it fails only in a container that has stopped, which the caller sees
	if hasFailed {
		return scripts.TransferNotWhole, true
	}
	if t.Offset() > 0 {
		code = replayRest(t, p, &stdout, stderr.String(), code)
	}
	return code, true
}

// replayRest answers the resumption of a download from the outputs and the code of a whole one.
func replayRest(t *scripts.Transfer, p Process, stdout io.Reader, stderr string, code int) int {
	fmt.Fprint(p.Stderr, stderr)
	body := bufio.NewReader(stdout)
	head, err := scripts.ReadHead(body)
	if err != nil || code != 0 {
		return code
	}
	if _, _, stated := scripts.CutChecksum(stderr); stated {
		p.Stderr = io.Discard
	}
	content, _ := io.ReadAll(body)               // it is in memory
	code, _ = sendFile(t, p, head.Mode, content) // it fails only if the client has gone
	return code
}

// sendFile sends a regular file, or the rest of one.
func sendFile(t *scripts.Transfer, p Process, mode fs.FileMode, content []byte) (int, error) {
	head, offset := scripts.Head{Mode: mode, Size: int64(len(content))}, t.Offset()
	if offset > 0 && (head.Size < offset || mode.Type() != 0 || t.Mode == nil || mode.Perm() != *t.Mode) {
		return scripts.TransferChanged, nil
	}
	fmt.Fprint(p.Stdout, head)
	// It goes in pieces, as a frame's size is limited.
	_, err := io.Copy(p.Stdout, struct{ io.Reader }{bytes.NewReader(content[offset:])})
	if offset > 0 && err == nil {
		fmt.Fprint(p.Stderr, scripts.ChecksumLine(content))
	}
	return 0, err
}

func (e *execution) sendFiles(t *scripts.Transfer, p Process) (int, error) {
	entries, err := e.machine.ReadTree(t.Path)
	if err != nil {
		return scripts.TransferUnreachable, err
	}
	top := entries[0]
	switch {
	case top.Mode.IsDir() && t.Verb == scripts.ReadVerb:
		return scripts.TransferWrongType, errors.New("it is a folder")
	case top.Mode.IsRegular() || t.Offset() > 0:
		return sendFile(t, p, top.Mode, top.Content)
	case !top.Mode.IsDir():
		return scripts.TransferWrongType, errors.New("it is no regular file or folder")
	}
	fmt.Fprint(p.Stdout, scripts.Head{Mode: top.Mode})
	archive := tar.NewWriter(p.Stdout)
	for _, entry := range entries {
		typeFlags := map[fs.FileMode]byte{0: tar.TypeReg, fs.ModeDir: tar.TypeDir}
		err = cmp.Or(err, archive.WriteHeader(&tar.Header{
			Format: tar.FormatGNU, Typeflag: cmp.Or(typeFlags[entry.Mode.Type()], tar.TypeChar), Name: entry.Path,
			Mode: int64(entry.Mode.Perm()), Size: int64(len(entry.Content)),
		}))
		if err == nil {
			_, err = io.Copy(archive, struct{ io.Reader }{bytes.NewReader(entry.Content)})
		}
	}
	return 0, cmp.Or(err, archive.Close())
}

func (e *execution) receiveFiles(t *scripts.Transfer, from io.Reader) (int, error) {
	content := bufio.NewReader(from)
	if _, err := content.ReadString('\n'); err != nil { // the script
		return scripts.TransferNotWhole, nil //nolint:nilerr // the code says it
	}
	input, err := io.ReadAll(io.LimitReader(content, maxUpload+1))
	if len(input) > maxUpload {
		_, _ = io.Copy(io.Discard, from) // an unread stream would block the rest
		return 0, e.unsupported("an upload of more than 256 MiB")
	}
	entries, whole := []shell.Entry{{Path: ".", Mode: 0o644, Content: input}}, int64(len(input)) == t.Size
	if t.Verb == scripts.UnpackVerb {
		entries, whole = readArchive(input)
	}
	if err != nil || !whole {
		return scripts.TransferNotWhole, nil //nolint:nilerr // the code says it
	}
	present := map[string]fs.FileMode{}
	existing, _ := e.machine.ReadTree(t.Path) // there need be nothing
	for _, entry := range existing {
		present[entry.Path] = entry.Mode
	}
	for i, entry := range entries {
		if t.Mode != nil {
			entries[i].Mode = *t.Mode
		}
		switch mode, exists := present[entry.Path]; {
		case entry.Mode&fs.ModeSymlink != 0:
			return 0, e.unsupported("links")
		case exists && mode.Type() != entry.Mode.Type():
			return scripts.TransferWrongType, fmt.Errorf(
				"%s: it is a folder on only one side", path.Join(t.Path, entry.Path))
		case exists && mode.IsRegular() && t.Verb != scripts.WriteVerb:
			entries[i].Mode = files.LimitMode(entries[i].Mode, mode)
		case exists && t.Verb == scripts.WriteVerb && t.Mode == nil:
			entries[i].Mode = mode
		}
	}
	return 0, e.machine.WriteTree(t.Path, entries)
}

func (e *execution) unsupported(what string) error {
	err := notImitated("%s", what)
	e.cluster.markUnsound(err.Error())
	return err
}

func readArchive(input []byte) (entries []shell.Entry, whole bool) {
	for archive := tar.NewReader(bytes.NewReader(input)); ; {
		header, err := archive.Next()
		if err != nil || header.Name == scripts.ArchiveWhole {
			return entries, err == nil
		}
		content, _ := io.ReadAll(archive) // Next fails too
		entries = append(entries,
			shell.Entry{
				Path: path.Clean("." + strings.TrimPrefix(header.Name, scripts.ArchiveTree)),
				Mode: header.FileInfo().Mode(), Content: content,
			})
	}
}
