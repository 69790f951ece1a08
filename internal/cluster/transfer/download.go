package transfer

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// ReadFile returns all of a file of up to [capture.DefaultLimit] bytes.
func (c Client) ReadFile(ctx context.Context, file File) (content string, _ error) {
	t := c.newTransfer("read", scripts.ReadVerb, file, "the reading of %q in %s")
	t.Size = capture.DefaultLimit
	err := t.receive(ctx, func(head scripts.Head, body io.Reader) (err error) {
		var buffer capture.Buffer
		if head.Size <= capture.DefaultLimit {
			head.Size, err = io.Copy(&buffer, io.LimitReader(body, capture.DefaultLimit+1))
		}
		if head.Size > capture.DefaultLimit {
			return fault.New(fault.Limit, "%q is larger than 256 MiB", file.Path).
				WithHint("copy it with %s", caller.Words{Go: "Client.Download", Script: "pod.download"}.For(ctx))
		}
		if err == nil {
			content = buffer.String()
		}
		return err
	})
	return content, err
}

// Download makes local a copy of a file or a folder, with its modes and the links inside it. Nothing
// appears there until all has arrived. A folder that exists keeps what the copy does not replace.
func (c Client) Download(ctx context.Context, from File, local string, exclude []string) error {
	if local == "" {
		return fault.New(fault.Invalid, "the local path is empty")
	}
	if err := files.CheckLiteral(local); err != nil {
		return err
	}
	patterns, err := files.ParsePatterns(exclude)
	if err != nil {
		return err
	}
	t := c.newDownload(from)
	t.Exclude = patterns
	saving := files.Effect(effect.WriteFile, local)
	saving.WithoutFile = func(ctx context.Context) error { return t.run(ctx, nil, io.Discard) }
	return effect.Do(ctx, saving, func(ctx context.Context) error { return t.download(ctx, local) })
}

func (t *transfer) download(ctx context.Context, local string) error {
	return t.receive(ctx, func(head scripts.Head, body io.Reader) error {
		if head.Mode.IsDir() {
			return files.WriteFolder(ctx, local, t.warner(ctx), func(stage *files.Stage) error {
				return t.receiveFolder(ctx, stage, head.Listing, body)
			})
		}
		return files.WriteWithMode(ctx, local, head.Mode, func(file *os.File) error {
			_, err := io.Copy(file, body)
			return files.Error("write", local, err)
		})
	})
}

func (c Client) newDownload(from File) *transfer {
	return c.newTransfer("download", scripts.GetVerb, from, "the download of %q from %s")
}

// receive hands what the container sends to consume. Its body gives [io.EOF] only once it is proved whole.
// If a file has changed meanwhile, the body fails, and consume is called again.
func (t *transfer) receive(ctx context.Context, consume func(head scripts.Head, body io.Reader) error) error {
	return files.Reread(ctx, fmt.Sprintf("%q in %s", t.Path, t.file.Target.Name), func() error {
		return t.receiveOnce(ctx, consume)
	})
}

func (t *transfer) receiveOnce(ctx context.Context, consume func(head scripts.Head, body io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	defer reader.Close()
	defer cancel()
	running.Go(func() { writer.CloseWithError(t.run(ctx, nil, writer)) })

	stream := bufio.NewReader(reader)
	head, err := scripts.ReadHead(stream)
	if err != nil {
		return files.Error("carry out", t.what, err)
	}
	progress := t.progress(head.Size)
	defer progress.Close()
	body := io.TeeReader(stream, progress)
	if !head.Mode.IsDir() {
		body = &fileBody{from: body, transfer: t, due: head.Size, received: sha256.New()}
	}
	return consume(head, body)
}

// A fileBody ends with [files.ErrChanged] if the file was shorter than it had said, as one is that has been truncated
// for rotation, or if it no longer begins with what has been received.
type fileBody struct {
	from     io.Reader
	transfer *transfer
	due      int64
	received hash.Hash
}

func (b *fileBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.due -= int64(n)
	b.received.Write(p[:n])
	if err != io.EOF { // a failure that wraps it is no end
		return n, err
	}
	checksum, _, stated := scripts.CutChecksum(b.transfer.result.Stderr)
	if b.due > 0 || stated && checksum != hex.EncodeToString(b.received.Sum(nil)) {
		return n, files.ErrChanged
	}
	return n, io.EOF
}
