package record

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

const preface = `# A recording of a run, for kstar run --sim=FILE and sim.fixture. It may be edited.
# The secrets that the script held are masked. All else that it read or printed is here, so treat it as sensitive.
`

// Save writes the recording, whole or not at all, with mode 0600. The run must have ended.
func (r *Recorder) Save(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	documents, err := r.documents()
	if err != nil {
		return err
	}
	text := bytes.NewBufferString(preface)
	for _, document := range documents {
		value, err := data.DecodeJSON(string(api.Encode(document)))
		var encoded []byte
		if err == nil {
			encoded, err = data.EncodeYAML(value)
		}
		if err != nil {
			return fmt.Errorf("cannot write the recording %s: %w", path, err)
		}
		text.WriteString("---\n")
		text.Write(encoded)
	}
	return files.WriteAtomically(context.Background(), path, func(file *os.File) error {
		_, err := text.WriteTo(file)
		return files.Error("write the recording", path, err)
	})
}

// newDocument returns one of the simulator's own kinds.
func newDocument(kind, namespace string, spec any) map[string]any {
	document := map[string]any{"apiVersion": recording.APIVersion, "kind": kind, "spec": spec}
	if namespace != "" {
		document["metadata"] = map[string]string{"namespace": namespace}
	}
	return document
}

// documents puts what people will look for first.
func (r *Recorder) documents() ([]any, error) {
	all := []any{newDocument("Recording", "", r.header)}
	for _, c := range r.commands {
		all = append(all, newDocument("Command", c.namespace, c.masked(r.secrets, r.header.Salt)))
	}
	for _, log := range r.logs {
		if slices.ContainsFunc(r.objects.first, log.isOf) {
			all = append(all, newDocument("Log", log.namespace, log.masked(r.secrets)))
		}
	}
	for _, object := range r.objects.first {
		fields, err := maskedObject(object, r.secrets)
		if err != nil {
			return nil, err
		}
		all = append(all, fields)
	}
	return all, nil
}

// isOf reports whether an object is the log's pod, and had its container when it was first seen.
func (l *recordedLog) isOf(object *api.Object) bool {
	if object.Kind != "Pod" || object.Namespace != l.namespace || object.Name != l.pod {
		return false
	}
	pod, err := object.Pod()
	if err == nil {
		_, err = lookup.Container(pod, l.container)
	}
	return err == nil
}
