// Command dist builds the archives of a release, and their checksums. Run it from the root of a clone.
//
//	go run ./internal/dist FOLDER [OS/ARCH ...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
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
		log.Fatal("usage: dist FOLDER [OS/ARCH ...]")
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
	for _, platform := range platforms {
		name, archive, err := build(platform)
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name), archive, 0o644) //nolint:gosec // for all to read
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		fmt.Println(name)
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), checksums, 0o644) //nolint:gosec // for all to read
}

func build(platform string) (name string, archive []byte, err error) {
	system, processor, _ := strings.Cut(platform, "/")
	binary, err := compile(system, processor)
	if err != nil {
		return "", nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", nil, err
	}
	var committed time.Time // and not the present, so that one commit always gives the same archive
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			committed, _ = time.Parse(time.RFC3339, setting.Value)
		}
	}
	if committed.IsZero() {
		return "", nil, errors.New("the binary would not know its version: build it in a git clone")
	}
	name = strings.Join([]string{"kstar", info.Main.Version, system, processor}, "_")
	file := &fstest.MapFile{Data: binary, Mode: 0o755, ModTime: committed}
	if system == "windows" {
		archive, err = zipOf(fstest.MapFS{"kstar.exe": file})
		return name + ".zip", archive, err
	}
	archive, err = tarOf(fstest.MapFS{"kstar": file})
	return name + ".tar.gz", archive, err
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

func zipOf(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}

func tarOf(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
	return out.Bytes(), err
}
