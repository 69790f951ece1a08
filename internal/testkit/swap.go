package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// SwapImport returns Go source that imports kstar's package remotecommand where it has imported client-go's.
func SwapImport(source []byte) ([]byte, error) {
	theirs, ours := []byte(`"k8s.io/client-go/tools/remotecommand"`), []byte(`"github.com/kstar-run/kstar/remotecommand"`)
	if !bytes.Contains(source, theirs) {
		return nil, fmt.Errorf("the source does not import %s", theirs)
	}
	return bytes.Replace(source, theirs, ours, 1), nil
}

// BuildSwapped builds the program that a file belongs to, as [SwapImport] would leave that file.
// It writes two more files beside the binary.
func BuildSwapped(ctx context.Context, file, binary string) error {
	file, pathErr := filepath.Abs(file)
	source, readErr := os.ReadFile(file) //nolint:gosec // the test's own
	swapped, swapErr := SwapImport(source)
	overlay, encodeErr := json.Marshal(map[string]any{"Replace": map[string]string{file: binary + ".go"}})
	//nolint:gosec // the test's own
	if err := errors.Join(pathErr, readErr, swapErr, encodeErr,
		os.WriteFile(binary+".go", swapped, 0o600), os.WriteFile(binary+".json", overlay, 0o600)); err != nil {
		return err
	}
	//nolint:gosec // the test's own
	build := exec.CommandContext(ctx, "go", "build", "-overlay", binary+".json", "-o", binary, filepath.Dir(file))
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
