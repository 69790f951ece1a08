package main

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
)

// A copyVerb is the command "kstar cp".
type copyVerb struct {
	remote  core.File
	local   string
	uploads bool
	options core.CopyOptions
}

const copyForm = "kstar cp LOCAL [NAMESPACE/]POD:PATH, or the other way round"

func (*copyVerb) usage() string {
	return `Copies a file or a folder as kubectl cp does. Nothing appears under its name until all of it has arrived.

Usage:
  kstar cp [flags] LOCAL [NAMESPACE/]POD:PATH
  kstar cp [flags] [NAMESPACE/]POD:PATH LOCAL
`
}

func (v *copyVerb) define(flags *pflag.FlagSet, s *settings) {
	flags.AddFlag(s.general.Lookup("allow-local"))
	flags.StringVarP(&v.remote.Container, "container", "c", "", "the container's `name`")
	flags.StringArrayVar(&v.options.Exclude, "exclude", nil,
		"leave out what matches a `pattern`: a name, or a path from the top of the folder; may be repeated")
}

func (v *copyVerb) accept(line commandLine) error {
	if err := line.expect(2, 2, copyForm); err != nil {
		return err
	}
	remote, local := line.arguments[0], line.arguments[1]
	switch v.uploads = isRemote(local); {
	case v.uploads && isRemote(remote):
		return usageError("both %q and %q are in a pod", remote, local).
			WithHint("one must be local; write ./ before a local name that has a colon")
	case v.uploads:
		remote, local = local, remote
	case !isRemote(remote):
		return usageError("neither %q nor %q is in a pod", remote, local).WithHint("write: %s", copyForm)
	}
	pod, file, _ := strings.Cut(remote, ":")
	namespace, name := path.Split(pod)
	v.local, v.remote.Target = local, core.Target{Namespace: strings.TrimSuffix(namespace, "/"), Name: name}
	if v.remote.Path = file; file == "" && v.uploads {
		v.remote.Path = "."
	}
	return nil
}

// isRemote reports whether a path has a pod's name before a colon. No pod or namespace starts with a dot or a slash.
func isRemote(name string) bool {
	pod, _, found := strings.Cut(name, ":")
	return found && pod != "" && !strings.ContainsAny(pod[:1], "./") && filepath.VolumeName(name) == ""
}

// run copies into a folder that exists, except that a folder which is downloaded is merged with it, as by kubectl.
func (v *copyVerb) run(ctx context.Context, in *invocation) error {
	if v.uploads {
		if _, err := os.Stat(v.local); err == nil {
			isFolder, err := v.remoteIsFolder(ctx, in.client)
			if err != nil {
				return err
			}
			if name := filepath.Base(v.local); isFolder && name != ".." { // which would lead out of the folder
				v.remote.Path = strings.TrimSuffix(v.remote.Path, "/") + "/" + name
			}
		}
		return in.client.UploadWith(ctx, v.local, v.remote, v.options)
	}
	if info, err := os.Stat(v.local); err == nil && info.IsDir() || os.IsPathSeparator(v.local[len(v.local)-1]) {
		isFolder, err := v.remoteIsFolder(ctx, in.client)
		if err != nil {
			return err
		}
		if !isFolder {
			v.local = filepath.Join(v.local, path.Base(v.remote.Path))
		}
	}
	return in.client.DownloadWith(ctx, v.remote, v.local, v.options)
}

// remoteIsFolder leaves it to the transfer to tell of a container that has no shell.
func (v *copyVerb) remoteIsFolder(ctx context.Context, client *core.Client) (bool, error) {
	_, err := client.Exec(ctx, v.remote.Target, core.ExecOptions{
		Command: []string{"sh", "-c", `[ -d "$1" ]`, "sh", v.remote.Path}, Container: v.remote.Container, ReadOnly: true,
	})
	switch {
	case fault.Is(err, fault.Exit):
		return false, nil
	case fault.Is(err, fault.Lost):
		return false, fault.New(fault.Unavailable, "nothing was copied: %w", err)
	}
	return err == nil, err
}
