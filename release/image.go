package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"os"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageName is what a container runtime calls the image once it has loaded the archive.
const imageName = "localhost/kstar:latest"

// imageArchive returns a tar of an OCI image layout, which holds one image for all the binaries' platforms.
func imageArchive(binaries []*binary) ([]byte, error) {
	var platforms v1.ImageIndex = empty.Index
	for _, b := range binaries {
		image, err := imageOf(b)
		if err != nil {
			return nil, err
		}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.system, Architecture: b.processor}},
		})
	}
	folder, err := os.MkdirTemp("", "kstar-image")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	names := map[string]string{"io.containerd.image.name": imageName, "org.opencontainers.image.ref.name": "latest"}
	named := mutate.IndexAddendum{Add: platforms, Descriptor: v1.Descriptor{Annotations: names}}
	if _, err := layout.Write(folder, mutate.AppendManifests(empty.Index, named)); err != nil {
		return nil, err
	}

	files, written := fstest.MapFS{}, os.DirFS(folder) // read again, to leave out this machine's times and owners
	err = fs.WalkDir(written, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = &fstest.MapFile{Mode: 0o644}
			files[path].Data, err = fs.ReadFile(written, path)
		}
		return err
	})
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	err = errors.Join(err, archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}

func imageOf(b *binary) (v1.Image, error) {
	files, err := compressedTarOf(fstest.MapFS{
		"kstar":                             b.file,
		"etc/ssl/certs/ca-certificates.crt": {Data: rootCertificates(), Mode: 0o644},
	})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.system, Architecture: b.processor, Created: v1.Time{Time: b.file.ModTime}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/kstar"}, User: "65532:65532",
			Labels: map[string]string{"org.opencontainers.image.version": b.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// rootCertificates are Mozilla's, for the http module. A cluster's own comes with the service account.
// A PEM file cannot say that a root is trusted only in part, so those are left out.
func rootCertificates() (file []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
