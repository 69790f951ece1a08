package transfer

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync"

	"github.com/kstar-run/kstar/internal/caller"
	"github.com/kstar-run/kstar/internal/capture"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/files"
)

// ReadFile returns all of a file of up to [capture.DefaultLimit] bytes.
func (c Client) ReadFile(ctx context.Context, file File) (string, error) {
	t := c.newTransfer("read", scripts.ReadVerb, file, "the reading of %q in %s")
	t.Size = capture.DefaultLimit
	var content capture.Buffer
	if err := t.receive(ctx, func(head scripts.Head, body io.Reader) (err error) {
		if head.Size <= capture.DefaultLimit {
			head.Size, err = io.Copy(&content, io.LimitReader(body, capture.DefaultLimit+1))
		}
		if head.Size > capture.DefaultLimit {
			return fault.New(fault.Limit, "%q is larger than 256 MiB", file.Path).
				WithHint("copy it with %s", caller.Words{Go: "Client.Download", Script: "pod.download"}.For(ctx))
		}
		return err
	}); err != nil {
		return "", err
	}
	return content.String(), nil
}

// Download makes local a copy of a file or a folder, with its modes and the links inside it. Nothing
// appears there until all has arrived. A folder that exists keeps what the copy does not replace.
func (c Client) Download(ctx context.Context, from File, local string) error {
	if local == "" {
		return fault.New(fault.Invalid, "the local path is empty")
	}
	if err := files.CheckLiteral(local); err != nil {
		return err
	}
	t := c.newTransfer("download", scripts.GetVerb, from, "the download of %q from %s")
	return t.receive(ctx, func(head scripts.Head, body io.Reader) error {
		if head.Mode.IsDir() {
			return files.Unpack(body, local, func(message string) { t.warn(ctx, message) })
		}
		if err := files.MakeParents(local); err != nil {
			return err
		}
		return files.WriteAtomically(local, func(file *os.File) error {
			_, err := io.Copy(file, body)
			if err == nil {
				err = file.Chmod(head.Mode)
			}
			return files.Error("write", local, err)
		})
	})
}

// receive hands what the container sends to consume. Its body gives [io.EOF] only once it is proved whole.
func (t *transfer) receive(ctx context.Context, consume func(head scripts.Head, body io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	defer reader.Close()
	defer cancel()
	running.Go(func() { writer.CloseWithError(t.run(ctx, nil, writer)) })

	body := bufio.NewReader(reader)
	head, err := scripts.ReadHead(body)
	if err != nil {
		return files.Error("carry out", t.what, err)
	}
	progress := t.progress(head.Size)
	defer progress.Close()
	return consume(head, &sizedBody{io.TeeReader(body, progress), head.Size, t.what})
}

// A sizedBody fails where a file ends early, as one does that is truncated for rotation.
type sizedBody struct {
	io.Reader
	due  int64
	what string
}

func (b *sizedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.due -= int64(n)
	if b.due > 0 && err == io.EOF { //nolint:errorlint // a failure that wraps it is no end
		err = fault.New(fault.Unavailable, "the file shrank during %s, and nothing was kept", b.what)
	}
	return n, err
}
