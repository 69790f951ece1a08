// Command release builds the archives and the image of a release, and their checksums. Run it from the root of a clone.
//
//	go run ./release FOLDER [OS/ARCH ...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: release FOLDER [OS/ARCH ...]")
	}
	platforms := os.Args[2:]
	if len(platforms) == 0 {
		platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	}
	if err := release(os.Args[1], platforms); err != nil {
		log.Fatal(err)
	}
}

// release writes the checksums last, so that a folder which has them is complete.
func release(folder string, platforms []string) error {
	if err := os.Mkdir(folder, 0o750); err != nil { //nolint:gosec // the caller's choice
		return err
	}
	var checksums []byte
	publish := func(name string, content []byte) error {
		fmt.Println(name)
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(content), name)
		return os.WriteFile(filepath.Join(folder, name), content, 0o644) //nolint:gosec // for all to read
	}
	var forLinux []*binary
	for _, platform := range platforms {
		b, err := build(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		name, archive, err := b.archive()
		if err = cmp.Or(err, publish(name, archive)); err != nil {
			return err
		}
		if b.system == "linux" {
			forLinux = append(forLinux, b)
		}
	}
	if len(forLinux) > 0 {
		image, err := imageArchive(forLinux)
		if err = cmp.Or(err, publish("kstar_"+forLinux[0].version+"_image.tar", image)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), checksums, 0o644) //nolint:gosec // for all to read
}

// A binary is kstar for one platform.
type binary struct {
	system, processor, version string
	// file has the time of the commit, and not the present, so that one commit always gives the same archives.
	file *fstest.MapFile
}

func build(platform string) (*binary, error) {
	system, processor, _ := strings.Cut(platform, "/")
	content, err := compile(system, processor)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	file := &fstest.MapFile{Data: content, Mode: 0o755}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			file.ModTime, _ = time.Parse(time.RFC3339, setting.Value)
		}
	}
	if file.ModTime.IsZero() {
		return nil, errors.New("the binary would not know its version: build it in a git clone")
	}
	return &binary{system, processor, info.Main.Version, file}, nil
}

func (b *binary) archive() (name string, content []byte, err error) {
	name = strings.Join([]string{"kstar", b.version, b.system, b.processor}, "_")
	if b.system == "windows" {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		err = errors.Join(archive.AddFS(fstest.MapFS{"kstar.exe": b.file}), archive.Close())
		return name + ".zip", out.Bytes(), err
	}
	content, err = compressedTarOf(fstest.MapFS{"kstar": b.file})
	return name + ".tar.gz", content, err
}

func compile(system, processor string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "kstar-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	binary := filepath.Join(folder, "kstar")
	//nolint:gosec // our own path
	command := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=true", "-trimpath", "-ldflags=-s -w",
		"-o", binary, "./cmd/kstar")
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor), os.Stderr
	if err := command.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary) //nolint:gosec // our own path
}

func compressedTarOf(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
	return out.Bytes(), err
}
