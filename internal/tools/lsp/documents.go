package lsp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/tools/editor"
	"github.com/kstar-run/kstar/runtime"
)

const bom = "\ufeff"

// A document is a script that is open in the editor.
type document struct {
	editor.Script
	address uri.URI
	version int32
	lines   []string
	hasBOM  bool            // which the Text lacks, and the editor counts
	loads   map[string]bool // the paths that its last check has opened
}

// setText keeps each line's number and columns, as the protocol and Starlark both take CR and CRLF for a line's end.
func (d *document) setText(text string) {
	d.Text, d.hasBOM = strings.CutPrefix(dialect.WithNewlines(text), bom)
	d.lines = strings.Split(d.Text, "\n")
}

func (s *server) DidOpen(ctx context.Context, params *protocol.DidOpenTextDocumentParams) error {
	d := &document{address: params.TextDocument.URI, version: params.TextDocument.Version}
	d.Path = filepath.ToSlash(filepath.Clean(params.TextDocument.URI.FsPath()))
	d.setText(params.TextDocument.Text)
	d.Open = func(name string) (fs.File, error) {
		d.loads[name] = true
		return s.open(name, d)
	}
	s.documents[params.TextDocument.URI] = d
	return s.publish(ctx, d.Path)
}

func (s *server) DidChange(ctx context.Context, params *protocol.DidChangeTextDocumentParams) error {
	d := s.documents[params.TextDocument.URI]
	if d == nil {
		return nil
	}
	for _, change := range params.ContentChanges {
		if whole, ok := change.(*protocol.TextDocumentContentChangeWholeDocument); ok {
			d.setText(whole.Text)
			d.version = params.TextDocument.Version
		}
	}
	return s.publish(ctx, d.Path)
}

// DidSave checks all documents again, as a library is read from the disk.
func (s *server) DidSave(ctx context.Context, _ *protocol.DidSaveTextDocumentParams) error {
	return s.publish(ctx, "")
}

func (s *server) DidClose(ctx context.Context, params *protocol.DidCloseTextDocumentParams) error {
	delete(s.documents, params.TextDocument.URI)
	err := s.client.PublishDiagnostics(ctx,
		&protocol.PublishDiagnosticsParams{URI: params.TextDocument.URI, Diagnostics: []protocol.Diagnostic{}})
	if err != nil {
		return err
	}
	return s.publish(ctx, filepath.ToSlash(params.TextDocument.URI.FsPath()))
}

// documentAt returns the open document that a path means in another, or nil. One that is no file, such as a git:
// revision of the same path, counts only for those that come from the same place.
func (s *server) documentAt(name string, from *document) (found *document) {
	for _, d := range s.documents {
		switch a, b := d.address, from.address; {
		case d.Path != name:
		case a.Scheme() == b.Scheme() && a.Authority() == b.Authority() && a.Query() == b.Query():
			return d
		case a.IsFile():
			found = d
		}
	}
	return found
}

// open prefers what the editor holds to what has been saved. It refuses a pipe or a device, which could block for good.
func (s *server) open(name string, from *document) (fs.File, error) {
	if d := s.documentAt(name, from); d != nil {
		return fstest.MapFS{"text": {Data: []byte(d.Text)}}.Open("text")
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.Open(name) //nolint:gosec // the user's own
}

// publish checks the document at a path and those that load it, or with "" all.
func (s *server) publish(ctx context.Context, changed string) error {
	for address, d := range s.documents {
		if changed != "" && d.Path != changed && !d.loads[changed] {
			continue
		}
		var problems []runtime.Problem
		d.loads = map[string]bool{}
		problems, d.Runtime = s.options.Check(runtime.Source{Path: d.Path, Text: strings.NewReader(d.Text), Open: d.Open})
		err := s.client.PublishDiagnostics(ctx, &protocol.PublishDiagnosticsParams{
			URI: address, Version: protocol.NewOptional(d.version), Diagnostics: d.diagnostics(problems),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// diagnostics shows the errors of loaded files at the top, as they stop this script too.
func (d *document) diagnostics(problems []runtime.Problem) []protocol.Diagnostic {
	diagnostics := []protocol.Diagnostic{}
	for _, p := range problems {
		if strings.TrimSpace(d.Text) == "" || p.File != d.Path && !p.Certain {
			continue
		}
		if p.File != d.Path {
			p.Message, p.Line, p.Column = fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message), 1, 1
		}
		severity := protocol.DiagnosticSeverityWarning
		if p.Certain {
			severity = protocol.DiagnosticSeverityError
		}
		diagnostics = append(diagnostics, protocol.Diagnostic{
			Range: d.wordAt(p.Line, p.Column), Severity: severity, Source: protocol.NewOptional("kstar"),
			Message: protocol.String(strings.TrimSuffix(p.Message+"; "+p.Hint, "; ")),
		})
	}
	return diagnostics
}
