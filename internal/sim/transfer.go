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

// transfer does as transfer_send.sh or transfer_receive.sh does, and returns its code. It leaves it to the client to
// drop what is excluded.
func (e *execution) transfer(t *scripts.Transfer, p Process) int {
	ended, willBeCut := e.underCut([]string{t.Path})
	defer ended()
	direction := cmp.Or(map[string]string{scripts.ReadVerb: "read", scripts.GetVerb: "download"}[t.Verb], "upload")
	e.cluster.mu.Lock()
	replay := e.cluster.replayOf(
		replayQuery{pod: e.pod, container: e.container, transfer: direction, path: t.Path, willBeCut: willBeCut}, e.cut)
	e.cluster.mu.Unlock()
	if replay != nil {
		code, _ := e.machine.Exec( // it fails only in a container that has stopped, which the caller sees
			shell.Command{
				Argv: []string{scripts.TransferName}, Func: replay, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
			})
		return code
	}
	var code int
	var err error
	if t.Sends() {
		code, err = e.sendFiles(t, p.Stdout)
	} else {
		code, err = e.receiveFiles(t, p.Stdin)
	}
	if err != nil {
		fmt.Fprintln(p.Stderr, err)
		return cmp.Or(code, 1)
	}
	return code
}

func (e *execution) sendFiles(t *scripts.Transfer, to io.Writer) (int, error) {
	entries, err := e.machine.ReadTree(t.Path)
	if err != nil {
		return scripts.TransferUnreachable, err
	}
	top := entries[0]
	switch {
	case top.Mode.IsDir() && t.Verb == scripts.ReadVerb:
		return scripts.TransferWrongType, errors.New("it is a folder")
	case !top.Mode.IsDir() && !top.Mode.IsRegular():
		return scripts.TransferWrongType, errors.New("it is no regular file or folder")
	}
	fmt.Fprint(to, scripts.Head{Mode: top.Mode, Size: int64(len(top.Content))})
	if !top.Mode.IsDir() {
		_, err = io.Copy(to, struct{ io.Reader }{bytes.NewReader(top.Content)}) // in pieces, as a frame's size is limited
		return 0, err
	}
	archive := tar.NewWriter(to)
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
