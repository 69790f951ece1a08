package lsp

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"github.com/kstar-run/kstar/internal/tools/editor"
)

func (s *server) cursor(at protocol.TextDocumentPositionParams) (script editor.Script, cursor int, err error) {
	d := s.documents[at.TextDocument.URI]
	if d == nil {
		return script, 0, jsonrpc2.NewError(jsonrpc2.InvalidParams, string(at.TextDocument.URI)+" is not open")
	}
	return d.Script, d.offsetOf(at.Position), nil
}

func (s *server) Completion(_ context.Context, params *protocol.CompletionParams) (protocol.CompletionResult, error) {
	script, cursor, err := s.cursor(params.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	kinds := map[editor.Kind]protocol.CompletionItemKind{
		editor.Keyword: protocol.CompletionItemKindProperty, editor.Field: protocol.CompletionItemKindField,
		editor.Variable: protocol.CompletionItemKindVariable, editor.Function: protocol.CompletionItemKindFunction,
		editor.Module: protocol.CompletionItemKindModule,
	}
	items := protocol.CompletionItemSlice{}
	_, words := script.Complete(cursor)
	for _, word := range words {
		items = append(items, protocol.CompletionItem{
			Label: word.Text, Kind: kinds[word.Kind], SortText: protocol.NewOptional(fmt.Sprint(word.Kind, word.Text)),
			Detail: protocol.NewOptional(word.Detail), Documentation: s.formats.completion.documentation(word.Doc),
		})
	}
	return items, nil
}

func (s *server) Hover(_ context.Context, params *protocol.HoverParams) (hover *protocol.Hover, _ error) {
	script, cursor, err := s.cursor(params.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	if text := script.Hover(cursor); text != "" {
		hover = &protocol.Hover{Contents: s.formats.hover.content(text)}
	}
	return hover, nil
}

func (s *server) SignatureHelp(
	_ context.Context, params *protocol.SignatureHelpParams,
) (help *protocol.SignatureHelp, _ error) {
	script, cursor, err := s.cursor(params.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	if signature := script.Signature(cursor); signature != nil {
		shown := protocol.SignatureInformation{
			Label: signature.Text, Documentation: s.formats.signature.documentation(signature.Doc),
		}
		active := uint32(len(signature.Params)) //nolint:gosec // which means none
		for i, span := range signature.Params {
			if i == signature.Active {
				active = uint32(i)
			}
			var label protocol.ParameterInformationLabel = protocol.String(signature.Text[span[0]:span[1]])
			if s.formats.labelOffsets {
				label = protocol.ParameterInformationLabelTuple{units(signature.Text[:span[0]]), units(signature.Text[:span[1]])}
			}
			shown.Parameters = append(shown.Parameters, protocol.ParameterInformation{Label: label})
		}
		help = &protocol.SignatureHelp{
			Signatures: []protocol.SignatureInformation{shown}, ActiveParameter: protocol.NewNullable(active),
		}
	}
	return help, nil
}

func (s *server) Definition(_ context.Context, params *protocol.DefinitionParams) (protocol.DefinitionResult, error) {
	script, cursor, err := s.cursor(params.TextDocumentPositionParams)
	if err != nil {
		return nil, err
	}
	place, found := script.Definition(cursor)
	if !found {
		return protocol.LocationSlice{}, nil
	}
	path := place.Filename()
	if library, name, _ := strings.Cut(path, "/"); strings.HasPrefix(library, "@") {
		folder, err := s.options.Folder(library[1:])
		if err != nil {
			return nil, err
		}
		path = filepath.Join(folder, name)
	}
	target := s.documentAt(path, s.documents[params.TextDocument.URI])
	if target == nil {
		text, err := os.ReadFile(path) //nolint:gosec // the script has just been able to load it
		if err != nil {
			return nil, err
		}
		target = &document{address: uri.File(path)}
		target.setText(strings.TrimPrefix(string(text), bom)) // as an editor does that opens it
	}
	return protocol.LocationSlice{{URI: target.address, Range: target.wordAt(int(place.Line), int(place.Col))}}, nil
}
