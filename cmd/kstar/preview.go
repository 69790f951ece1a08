package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/tools/listing"
	"github.com/kstar-run/kstar/runtime"
)

// checkPreview refuses the flags that --dry-run cannot go with.
func (s *settings) checkPreview() error {
	switch {
	case !s.dryRun:
	case s.recovery.resume || s.recovery.rollBack:
		return usageError("--dry-run cannot be used with --%s, as a preview takes over no lock", s.recovery.chosen()).
			WithHint("kstar locks NAME shows what the earlier run has done, and what is left")
	case s.record.path != "":
		return usageError("--dry-run cannot be used with --record, as a preview runs no command whose answer a test needs")
	}
	return nil
}

// preview is --dry-run. stdout is the list's alone.
func (in *invocation) preview(ctx context.Context, program *runtime.Program, options runtime.RunOptions) error {
	p := preview.New()
	// The script does not know, and may say that it has done things.
	in.log.Info("this is a preview: nothing is changed, whatever the script says")
	options.Stdout, options.Logger = os.Stderr, options.Logger.With("preview", true)
	result, failure := newRuntime(in.grants).Run(p.In(ctx), program, options)
	_, wasInterrupted := interruptionOf(ctx)
	report := p.End(preview.Ending{ExitCode: result.ExitCode, WasInterrupted: wasInterrupted})

	shown, err := data.EncodeText(result.Value)
	if err != nil {
		in.log.failure(err)
	}
	_, _ = in.stderr.Write(shown)
	if failure != nil {
		in.log.failure(failure)
	}
	in.log.Info("the preview has ended", listing.Place(report)...)

	encoded, err := encodeReport(in.output.value, report)
	if err == nil {
		_, err = in.stdout.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("cannot print the preview: %w", err)
	}
	return exitStatus(report.ExitCode)
}

func encodeReport(format string, report preview.Report) ([]byte, error) {
	switch format {
	case "json":
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err := encoder.Encode(report)
		return out.Bytes(), err
	case "yaml":
		return yaml.Marshal(report)
	}
	return listing.Text(report), nil
}
