package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/files"
)

// WriteFile puts content in a file, all or nothing, and makes the folders above it. With a nil mode it
// has that of the file that it replaces, or 0644.
func (c Client) WriteFile(ctx context.Context, file File, content string, mode *fs.FileMode) error {
	t := c.newTransfer("write", scripts.WriteVerb, file, "the writing of %q in %s")
	t.Size, t.Mode = int64(len(content)), mode
	return t.send(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, struct{ io.Reader }{strings.NewReader(content)}) // in pieces: WriteTo would copy it whole
		return err
	})
}

// Upload is [Client.Download] in the other direction.
func (c Client) Upload(ctx context.Context, local string, to File, exclude []string) error {
	patterns, err := files.ParsePatterns(exclude)
	if err != nil {
		return err
	}
	t := c.newTransfer("upload", scripts.PutVerb, to, "the upload to %q in %s")
	reading := effect.OnFile(effect.ReadFile, local)
	reading.WithoutFile = func(ctx context.Context) error { return t.run(ctx, strings.NewReader(""), io.Discard) }
	return effect.Do(ctx, reading, func(ctx context.Context) error { return t.upload(ctx, local, patterns) })
}

func (t *transfer) upload(ctx context.Context, local string, patterns files.Patterns) error {
	info, err := os.Stat(local)
	switch {
	case err != nil:
		return files.Error("read", local, err)
	case info.Mode().IsRegular():
		return t.sendFile(ctx, local)
	case info.IsDir():
		return t.sendFolder(ctx, local, patterns)
	}
	return fault.New(fault.Invalid, "%s is not a regular file or folder", local).
		WithHint("stream it to a command, as stdin")
}

func (t *transfer) sendFile(ctx context.Context, local string) error {
	file, err := os.Open(local) //nolint:gosec // the caller's choice
	if err != nil {
		return files.Error("read", local, err)
	}
	defer file.Close()
	return files.Reread(ctx, local, func() error {
		reading, err := files.BeginReading(file)
		if err != nil {
			return err
		}
		t.Size, t.Mode = reading.Size, new(reading.Info.Mode())
		return t.send(ctx, func(w io.Writer) error {
			_, err := reading.CopyTo(ctx, w)
			return err
		})
	})
}

func (t *transfer) sendFolder(ctx context.Context, local string, exclude files.Patterns) error {
	t.Verb = scripts.UnpackVerb
	return t.send(ctx, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 32<<10) // or each header would be a frame
		archive := tar.NewWriter(buffered)
		if err := files.Pack(ctx, archive, scripts.ArchiveTree, local, exclude, t.warner(ctx)); err != nil {
			return err
		}
		last := &tar.Header{Name: scripts.ArchiveWhole, Mode: 0o600, ModTime: time.Unix(1, 0)}
		return cmp.Or(archive.WriteHeader(last), archive.Close(), buffered.Flush())
	})
}

// send streams what produce writes to the container. If produce fails, that finds its input cut, and keeps nothing.
func (t *transfer) send(ctx context.Context, produce func(io.Writer) error) error {
	if err := files.CheckLiteral(t.Path); err != nil {
		return err
	}
	if t.writesOneFile() && namesFolder(t.Path) {
		return fault.New(fault.Invalid, "%q names a folder", t.Path).WithHint(wantFilePath)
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
	unwanted := fault.New(fault.Failed, "the container takes no more")
	reader.CloseWithError(unwanted)
	if failure := <-produced; failure != nil && !errors.Is(failure, unwanted) {
		return failure
	}
	return err
}

func namesFolder(name string) bool {
	last := name[strings.LastIndexByte(name, '/')+1:]
	return name != "" && (last == "" || last == "." || last == "..")
}
