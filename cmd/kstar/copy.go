package main

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
)

// A copyCmd is the command "kstar cp".
type copyCmd struct {
	remote  core.File
	local   string
	uploads bool
	options core.CopyOptions
}

const copyHint = "write: kstar cp LOCAL [NAMESPACE/]POD:PATH, or the other way round"

const copyUsage = "" +
	`Copies a file or a folder as kubectl cp does. Nothing appears under its name until all of it has arrived.

Usage:
  kstar cp [flags] LOCAL [NAMESPACE/]POD:PATH
  kstar cp [flags] [NAMESPACE/]POD:PATH LOCAL
`

func defineCopy(flags *pflag.FlagSet, s *settings) command {
	c := &copyCmd{}
	flags.AddFlag(s.general.Lookup("allow-local"))
	flags.StringVarP(&c.remote.Container, "container", "c", "", "the container's `name`")
	flags.StringArrayVar(&c.options.Exclude, "exclude", nil,
		"leave out what matches a `pattern`: a name, or a path from the top of the folder; may be repeated")
	flags.Func("retries", "go on after at most this `number` of cuts in a download, or after any if it is negative; "+
		"by default a file goes on after any, and a folder after none", c.setRetries)
	return command{
		usage: copyUsage, likeKubectl: true, action: "download", stopsOn: stopSignals, accept: c.accept, run: c.run,
	}
}

func (c *copyCmd) setRetries(text string) error {
	number, err := strconv.ParseInt(text, 0, strconv.IntSize) // as kubectl reads it
	if err != nil {
		return errors.New("want a whole number")
	}
	c.options.Retries = new(int(number))
	return nil
}

func (c *copyCmd) accept(line *commandLine) error {
	if err := line.expect(2, 2, copyHint); err != nil {
		return err
	}
	remote, local := line.arguments[0], line.arguments[1]
	c.uploads = isRemote(local)
	switch {
	case c.uploads && isRemote(remote):
		return usageError("both %q and %q are in a pod", remote, local).
			WithHint("one must be local; write ./ before a local name that has a colon")
	case c.uploads:
		remote, local = local, remote
		line.command.action = "upload"
	case !isRemote(remote):
		return usageError("neither %q nor %q is in a pod", remote, local).WithHint(copyHint)
	}
	pod, file, _ := strings.Cut(remote, ":")
	namespace, name := path.Split(pod)
	c.local, c.remote.Target = local, core.Target{Namespace: strings.TrimSuffix(namespace, "/"), Name: name}
	c.remote.Path = file
	if file == "" && c.uploads {
		c.remote.Path = "."
	}
	return nil
}

// isRemote reports whether a path has a pod's name before a colon. No pod or namespace starts with a dot or a slash.
func isRemote(name string) bool {
	pod, _, found := strings.Cut(name, ":")
	return found && pod != "" && !strings.ContainsAny(pod[:1], "./") && filepath.VolumeName(name) == ""
}

// run copies into a folder that exists, except that a folder which is downloaded is merged with it, as by kubectl.
func (c *copyCmd) run(ctx context.Context, in *invocation) error {
	if c.uploads {
		if _, err := os.Stat(c.local); err == nil {
			isFolder, err := c.remoteIsFolder(ctx, in.client)
			if err != nil {
				return err
			}
			if name := filepath.Base(c.local); isFolder && name != ".." { // which would lead out of the folder
				c.remote.Path = strings.TrimSuffix(c.remote.Path, "/") + "/" + name
			}
		}
		return in.client.UploadWith(ctx, c.local, c.remote, c.options)
	}
	if info, err := os.Stat(c.local); err == nil && info.IsDir() || os.IsPathSeparator(c.local[len(c.local)-1]) {
		isFolder, err := c.remoteIsFolder(ctx, in.client)
		if err != nil {
			return err
		}
		if !isFolder {
			c.local = filepath.Join(c.local, path.Base(c.remote.Path))
		}
	}
	return in.client.DownloadWith(ctx, c.remote, c.local, c.options)
}

// remoteIsFolder leaves it to the transfer to report a container that has no shell.
func (c *copyCmd) remoteIsFolder(ctx context.Context, client *core.Client) (bool, error) {
	_, err := client.Exec(ctx, c.remote.Target, core.ExecOptions{
		Command: []string{"sh", "-c", `[ -d "$1" ]`, "sh", c.remote.Path}, Container: c.remote.Container, ReadOnly: true,
	})
	switch {
	case fault.Is(err, fault.Exit):
		return false, nil
	case fault.Is(err, fault.Lost):
		return false, fault.New(fault.Unavailable, "nothing was copied: %w", err)
	}
	return err == nil, err
}
