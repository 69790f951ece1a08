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
// Package core documents retries.
func (c Client) Download(ctx context.Context, from File, local string, exclude []string, retries *int) error {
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
	t := c.newDownload(from, &retryLimit{most: retries})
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

func (c Client) newDownload(from File, limit *retryLimit) *transfer {
	t := c.newTransfer("download", scripts.GetVerb, from, "the download of %q from %s")
	t.retries = &retries{limit: limit, pace: c.API.NewRetrier("the connection for " + t.what)}
	return t
}

// A consumer takes what a container sends. body gives [io.EOF] only once it is proved whole.
type consumer func(head scripts.Head, body io.Reader) error

// receive hands what the container sends to consume. If a file has changed meanwhile, or has to be sent from its start
// after a cut, the body fails, and consume is called again.
func (t *transfer) receive(ctx context.Context, consume consumer) error {
	script := t.Transfer
	return files.Reread(ctx, fmt.Sprintf("%q in %s", t.Path, t.file.Target.Name), func() error {
		if t.Verb == scripts.ResumeVerb {
			t.client.API.Inform(ctx, "%s starts over, as the file has changed", t.what)
		}
		t.Transfer = script
		t.retries.forgetProgress()
		for {
			head, err := t.receiveOnce(ctx, consume)
			if err == nil || head.Mode.IsDir() && !t.retries.coverFolders() {
				return err
			}
			if err := t.prepareResumption(ctx, err, 0, nil); err != nil {
				return err
			}
		}
	})
}

func (t *transfer) receiveOnce(ctx context.Context, consume consumer) (scripts.Head, error) {
	from, err := t.startSending(ctx)
	if err != nil {
		return scripts.Head{}, err
	}
	defer func() { from.stop() }() // that of the last run
	head := from.head
	progress := t.progress(head.Size)
	defer progress.Close()
	if head.Mode.IsDir() {
		return head, consume(head, io.TeeReader(from, progress))
	}
	body := &fileBody{from: from, checksum: sha256.New()}
	body.resume = func(cut error) error { return from.resume(ctx, cut) }
	return head, consume(head, io.TeeReader(body, progress))
}

// A sending reads what follows the head in the output of a transfer's latest run.
type sending struct {
	transfer *transfer
	head     scripts.Head
	stream   *bufio.Reader
	position int64  // in the file or the archive
	stop     func() // ends the run, and waits for that
}

// startSending runs the script, and returns once its head has arrived.
func (t *transfer) startSending(ctx context.Context) (*sending, error) {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	var running sync.WaitGroup
	s := &sending{transfer: t, stream: bufio.NewReader(reader), position: t.Offset(), stop: func() {
		cancel()
		reader.Close()
		running.Wait()
	}}
	running.Go(func() { writer.CloseWithError(t.run(ctx, nil, writer)) })
	var err error
	s.head, err = scripts.ReadHead(s.stream)
	if err != nil {
		s.stop()
		return nil, files.Error("carry out", t.what, err)
	}
	t.retries.noteAnswer(ctx)
	return s, nil
}

func (s *sending) Read(p []byte) (int, error) {
	n, err := s.stream.Read(p)
	s.position += int64(n)
	s.transfer.retries.notePosition(s.position)
	return n, err
}

// A fileBody is a file's content, from as many runs as it takes. It ends with [files.ErrChanged] if the file was
// shorter than it had said, as one is that has been truncated for rotation, or if it no longer begins with what has
// been received.
type fileBody struct {
	from     *sending
	resume   func(cut error) error
	checksum hash.Hash // of what has been received
}

func (b *fileBody) Read(p []byte) (int, error) {
	for {
		n, err := b.from.Read(p)
		b.checksum.Write(p[:n])
		switch {
		case err == io.EOF: //nolint:errorlint // a failure that wraps it is no end
			return n, b.judge()
		case err == nil || b.from.head.Size == 0: // with no size, as in /proc, each reading may make other content
			return n, err
		}
		if err := b.resume(err); err != nil || n > 0 {
			return n, err
		}
	}
}

// judge returns [io.EOF] if what has been received is one version of the file.
func (b *fileBody) judge() error {
	t := b.from.transfer
	checksum, _, stated := scripts.CutChecksum(t.result.Stderr)
	needsProof := stated || t.Offset() > 0
	if b.from.position < b.from.head.Size || needsProof && checksum != hex.EncodeToString(b.checksum.Sum(nil)) {
		return files.ErrChanged
	}
	return io.EOF
}
