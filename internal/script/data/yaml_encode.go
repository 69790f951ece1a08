package data

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v3"
)

// scalarsPerPass bounds what the library gets at once. It keeps about a kilobyte for each node until it is done.
const scalarsPerPass = 2000

// EncodeYAML returns v as one YAML document, with keys in their own order.
func EncodeYAML(v starlark.Value) ([]byte, error) { return encodeYAML(v, scalarsPerPass) }

func encodeYAML(v starlark.Value, perPass int) ([]byte, error) {
	tree, err := reducer{}.reduce(v, 0)
	if err != nil {
		return nil, err
	}
	w := &yamlWriter{perPass: perPass, document: &yaml.Node{Kind: yaml.DocumentNode}}
	w.add(w.document, tree)
	w.flush()
	return w.out.Bytes(), w.err
}

// A yamlWriter encodes a document in passes. After each, it cuts the document down to the path to its last
// scalar. The next pass then begins with the text of that path, which is left out, and goes on at the right depth.
type yamlWriter struct {
	perPass  int
	document *yaml.Node
	scalars  int // since the last pass
	written  int // how many bytes at the start of the document's text are in out already
	out      bytes.Buffer
	err      error
}

func (w *yamlWriter) add(parent *yaml.Node, tree any) {
	node := yamlNode(tree)
	parent.Content = append(parent.Content, node)
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			w.add(node, item)
		}
	case []entry:
		for _, entry := range tree {
			node.Content = append(node.Content, yamlNode(entry.key))
			w.add(node, entry.value)
		}
	}
	if len(node.Content) == 0 {
		w.scalars++
	}
	if w.scalars == w.perPass {
		w.flush()
		w.keepLastPath()
	}
}

func (w *yamlWriter) flush() {
	text := w.encode()
	w.out.Write(text[min(w.written, len(text)):])
}

func (w *yamlWriter) keepLastPath() {
	for node := w.document; len(node.Content) > 0; node = node.Content[len(node.Content)-1] {
		kept := 1
		if node.Kind == yaml.MappingNode {
			kept = 2 // a key and its value
		}
		node.Content = slices.Clone(node.Content[len(node.Content)-kept:])
	}
	w.scalars, w.written = 0, len(w.encode())
}

func (w *yamlWriter) encode() []byte {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	w.err = errors.Join(w.err, encoder.Encode(w.document.Content[0]), encoder.Close())
	return text.Bytes()
}

// needsQuotes matches the strings that YAML 1.1, which Kubernetes reads, takes for something else,
// and those that a literal block would not give back.
var needsQuotes = regexp.MustCompile(
	`^(?i:y|n|yes|no|on|off|<<|=|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$|^\s|[\x{85}\x{2028}\x{2029}]`)

// yamlNode returns the node for a value, without its items.
func yamlNode(tree any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch tree := tree.(type) {
	case starlark.NoneType:
		node.Value = "null"
	case starlark.Value:
		node.Value = strings.ToLower(tree.String())
	case string:
		node.SetString(tree)
		if needsQuotes.MatchString(tree) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case []any:
		node.Kind = yaml.SequenceNode
	case []entry:
		node.Kind = yaml.MappingNode
	}
	return node
}
