package lsp

import (
	"cmp"
	"slices"

	"go.lsp.dev/protocol"

	"github.com/kstar-run/kstar/internal/tools/reference"
)

// formats say how a client wants its answers. One that has asked for nothing gets plain text.
type formats struct {
	hover, completion, signature textFormat
	labelOffsets                 bool
}

func formatsOf(capabilities protocol.ClientCapabilities) formats {
	documents := orEmpty(capabilities.TextDocument)
	signature := orEmpty(orEmpty(documents.SignatureHelp).SignatureInformation)
	return formats{
		hover:        orEmpty(documents.Hover).ContentFormat,
		completion:   orEmpty(orEmpty(documents.Completion).CompletionItem).DocumentationFormat,
		signature:    signature.DocumentationFormat,
		labelOffsets: *orEmpty(orEmpty(signature.ParameterInformation).LabelOffsetSupport),
	}
}

func orEmpty[T any](given *T) *T { return cmp.Or(given, new(T)) }

// A textFormat is the kinds of markup that a client takes, the one that it prefers first.
type textFormat []protocol.MarkupKind

func (f textFormat) content(markdown string) *protocol.MarkupContent {
	first := slices.IndexFunc(f, func(kind protocol.MarkupKind) bool {
		return kind == protocol.MarkupKindMarkdown || kind == protocol.MarkupKindPlainText
	})
	if first >= 0 && f[first] == protocol.MarkupKindMarkdown {
		return &protocol.MarkupContent{Kind: protocol.MarkupKindMarkdown, Value: markdown}
	}
	return &protocol.MarkupContent{Kind: protocol.MarkupKindPlainText, Value: reference.PlainText(markdown)}
}

// documentation is a bare string for a client that knows no markup at all.
func (f textFormat) documentation(markdown string) protocol.InlayHintTooltip {
	content := f.content(markdown)
	if len(f) == 0 {
		return protocol.String(content.Value)
	}
	return content
}
