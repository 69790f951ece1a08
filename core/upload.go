package core

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/files"
	"github.com/kstar-run/kstar/internal/remote"
)

// WriteFile puts content in a file, all or nothing, and makes the folders above it. With a nil mode it
// has that of the file that it replaces, or 0644.
func (c *Client) WriteFile(ctx context.Context, file File, content string, mode *fs.FileMode) error {
	t := c.newTransfer("write", remote.PutVerb, file, "the writing of %q in %s")
	t.Size, t.Mode = int64(len(content)), mode
	return t.send(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, struct{ io.Reader }{strings.NewReader(content)}) // in pieces: WriteTo would copy it whole
		return err
	})
}

// Upload is [Client.Download] the other way round.
func (c *Client) Upload(ctx context.Context, local string, to File) error {
	t := c.newTransfer("upload", remote.PutVerb, to, "the upload to %q in %s")
	info, err := os.Stat(local)
	switch {
	case err != nil:
		return localError(files.Error("read", local, err))
	case info.Mode().IsRegular():
		size, copyTo, err := files.Measure(local, info)
		if err != nil {
			return localError(err)
		}
		t.Size, t.Mode = size, new(info.Mode())
		return t.send(ctx, copyTo)
	case !info.IsDir():
		return errorf(KindInvalid, "%s is no regular file or folder", local).withHint("stream it to a command, as stdin")
	}
	t.Verb = remote.UnpackVerb
	return t.send(ctx, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 32<<10) // or each header would be a frame
		archive := tar.NewWriter(buffered)
		if err := files.Pack(archive, remote.ArchiveTree, local, func(message string) { t.warn(ctx, message) }); err != nil {
			return err
		}
		return cmp.Or(archive.WriteHeader(&tar.Header{Name: remote.ArchiveWhole, Mode: 0o600, ModTime: time.Unix(1, 0)}), archive.Close(), buffered.Flush())
	})
}

// send streams what produce writes to the container. If produce fails, that finds its input cut, and keeps nothing.
func (t *transfer) send(ctx context.Context, produce func(io.Writer) error) error {
	if err := files.CheckLiteral(t.Path); err != nil {
		return localError(err)
	}
	if t.Verb == remote.PutVerb && namesFolder(t.Path) {
		return errorf(KindInvalid, "%q names a folder", t.Path).withHint("give the path that the file itself is to have")
	}
	progress := t.progress(t.Size)
	defer progress.Close()
	reader, writer := io.Pipe()
	produced := make(chan error)
	go func() {
		err := produce(io.MultiWriter(writer, progress))
		writer.Close()
		produced <- err
	}()
	err := t.run(ctx, reader, io.Discard)
	unwanted := errorf(KindFailed, "the container takes no more")
	reader.CloseWithError(unwanted)
	if failure := localError(<-produced); failure != nil && failure != error(unwanted) { //nolint:errorlint // localError has unwrapped it
		return failure
	}
	return err
}

func namesFolder(name string) bool {
	last := name[strings.LastIndexByte(name, '/')+1:]
	return name != "" && (last == "" || last == "." || last == "..")
}
