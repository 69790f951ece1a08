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
func (c *Client) Download(ctx context.Context, from File, local string) error {
	return public(c.transfers().Download(ctx, from.internal(), local))
}

// Upload is [Client.Download] in the other direction.
func (c *Client) Upload(ctx context.Context, local string, to File) error {
	return public(c.transfers().Upload(ctx, local, to.internal()))
}
