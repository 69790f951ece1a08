package core

import (
	"context"
	"io/fs"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/transfer"
)

// A File is a file or a folder in a container. To reach it the container needs sh and a few basic
// programs, and for a folder tar.
type File struct {
	Target Target
	// Container defaults to the one that kubectl would pick.
	Container string
	// Path may start at the container's working folder.
	Path string
}

func (f File) internal() transfer.File {
	return transfer.File{Target: lookup.Target(f.Target), Container: f.Container, Path: f.Path}
}

func (c *Client) transfers() transfer.Client {
	return transfer.Client{API: c.api, Commands: c.commands, Progress: c.options.Progress}
}

// ReadFile returns all of a file of up to [DefaultMaxOutput] bytes.
func (c *Client) ReadFile(ctx context.Context, file File) (string, error) {
	content, err := c.transfers().ReadFile(ctx, file.internal())
	return content, public(err)
}

// WriteFile puts content in a file, all or nothing, and makes the folders above it. With a nil mode it
// has that of the file that it replaces, or 0644.
func (c *Client) WriteFile(ctx context.Context, file File, content string, mode *fs.FileMode) error {
	return public(c.transfers().WriteFile(ctx, file.internal(), content, mode))
}

// Download makes local a copy of a file or a folder, with its modes and the links inside it. Nothing
// appears there until all has arrived. A folder that exists keeps what the copy does not replace.
//
// A file that is replaced keeps its owner, and gains no right to read or write. A file that grows meanwhile is copied
// up to some point. After any other change it is read again, a few times, and then the error is [KindUnavailable].
//
// After a cut, a file goes on from where it was, in the same pod, and a checksum proves that the parts belong together.
// After 5 minutes with no progress the error is [KindUnavailable], as it is at once for a folder.
func (c *Client) Download(ctx context.Context, from File, local string) error {
	return c.DownloadWith(ctx, from, local, CopyOptions{})
}

// Upload is [Client.Download] in the other direction.
func (c *Client) Upload(ctx context.Context, local string, to File) error {
	return c.UploadWith(ctx, local, to, CopyOptions{})
}

// CopyOptions are the options of [Client.DownloadWith] and [Client.UploadWith].
type CopyOptions struct {
	// Exclude has patterns of *, ? and [a-z] for the entries of a folder that are left out. One with a slash matches
	// a path from the top of the folder, and any other a name at any depth.
	Exclude []string
	// Retries, if not nil, is after how many cuts a download goes on. A negative number means any. A folder then goes on
	// too, from its start. An upload ignores it.
	Retries *int
}

// DownloadWith is [Client.Download] with options.
func (c *Client) DownloadWith(ctx context.Context, from File, local string, options CopyOptions) error {
	return public(c.transfers().Download(ctx, from.internal(), local, options.Exclude, options.Retries))
}

// UploadWith is [Client.Upload] with options.
func (c *Client) UploadWith(ctx context.Context, local string, to File, options CopyOptions) error {
	return public(c.transfers().Upload(ctx, local, to.internal(), options.Exclude))
}
