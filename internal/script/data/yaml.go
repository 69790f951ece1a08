package data

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math/big"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v3"

	"github.com/kstar-run/kstar/internal/fault"
)

// maxAliased is how many values the aliases of one text may expand to.
const maxAliased = 1_000_000

// DecodeYAML returns the documents in text, less the empty ones, with keys in their own order.
func DecodeYAML(text string) ([]starlark.Value, error) { return decodeYAML(text, yamlReader{}) }

// DecodeManifests is DecodeYAML, but gives a [LooseBool] for each value that YAML 1.1 would take for a boolean.
func DecodeManifests(text string) ([]starlark.Value, error) {
	return decodeYAML(text, yamlReader{looseBools: true})
}

func decodeYAML(text string, reader yamlReader) ([]starlark.Value, error) {
	reader.budget = len(text) + maxAliased
	var documents []starlark.Value
	for root, err := range YAMLDocuments(text) {
		if err != nil {
			return nil, err
		}
		value, err := reader.read(root, 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, value)
	}
	return documents, nil
}

// YAMLDocuments yields the root of each document that is not empty, and ends after an error.
func YAMLDocuments(text string) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var document yaml.Node
			switch err := decoder.Decode(&document); {
			case errors.Is(err, io.EOF):
				return
			case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
				yield(nil, tooDeep())
				return
			case err != nil && strings.Contains(err.Error(), "unknown anchor"): // its name may be a password
				yield(nil, fault.New(fault.Invalid, "not YAML: a value begins with * and names no anchor: put it in quotes"))
				return
			case err != nil:
				yield(nil, fault.New(fault.Invalid, "not YAML: %s", strings.TrimPrefix(err.Error(), "yaml: ")))
				return
			}
			root := document.Content[0]
			if empty := root.ShortTag() == "!!null" && root.Value == ""; !empty && !yield(root, nil) {
				return
			}
		}
	}
}

type yamlReader struct {
	budget     int
	looseBools bool
}

func invalidNode(node *yaml.Node, format string, args ...any) error {
	return fault.New(fault.Invalid, "not YAML: line %d, column %d: %s",
		node.Line, node.Column, fmt.Sprintf(format, args...))
}

func (r *yamlReader) read(node *yaml.Node, depth int) (starlark.Value, error) {
	if depth > MaxDepth {
		return nil, tooDeep()
	}
	r.budget--
	if r.budget < 0 {
		return nil, fault.New(fault.Limit, "the aliases expand to more than %d values", maxAliased)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.read(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.readMapping(node, depth)
	case yaml.SequenceNode:
		items := make([]starlark.Value, len(node.Content))
		for i, child := range node.Content {
			item, err := r.read(child, depth+1)
			if err != nil {
				return nil, err
			}
			items[i] = item
		}
		return starlark.NewList(items), nil
	}
	if value, isLoose := looseBools[node.Value]; isLoose && r.looseBools && node.Style == 0 {
		return LooseBool{Value: starlark.String(node.Value), Bool: value}, nil
	}
	return yamlScalar(node)
}

func (r *yamlReader) readMapping(node *yaml.Node, depth int) (starlark.Value, error) {
	dict := new(starlark.Dict)
	var merged []starlark.Value
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := r.read(keyNode, depth+1)
		if err != nil {
			return nil, err
		}
		if loose, ok := key.(LooseBool); ok {
			key = loose.Value // a key is always text
		}
		value, err := r.read(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		list, isList := value.(*starlark.List)
		switch _, duplicate, _ := dict.Get(key); {
		case keyNode.ShortTag() == "!!merge" && isList:
			merged = slices.AppendSeq(merged, list.Elements())
		case keyNode.ShortTag() == "!!merge":
			merged = append(merged, value)
		case duplicate:
			return nil, invalidNode(keyNode, "the key %s appears twice", key)
		case dict.SetKey(key, value) != nil:
			return nil, invalidNode(keyNode, "a %s cannot be a key", key.Type())
		}
	}
	for _, source := range merged {
		defaults, ok := source.(*starlark.Dict)
		if !ok {
			return nil, invalidNode(node, "<< needs a mapping, not a %s", source.Type())
		}
		for key, value := range defaults.Entries() {
			if _, set, _ := dict.Get(key); !set {
				_ = dict.SetKey(key, value) // it is a key already
			}
		}
	}
	return dict, nil
}

func yamlScalar(node *yaml.Node) (starlark.Value, error) {
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
	default: // dates too, as in Kubernetes
		if node.Value == "" && !strings.HasPrefix(node.ShortTag(), "!!") {
			return nil, invalidNode(node, "a value that begins with ! is a tag: put it in quotes")
		}
		return starlark.String(node.Value), nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, invalidNode(node, "%q is not a %s", node.Value, node.ShortTag())
	}
	if _, float := value.(float64); float && node.Style == 0 && len(node.Value) <= MaxDigits {
		if integer, ok := new(big.Int).SetString(node.Value, 10); ok { // too large for the library
			return starlark.MakeBigInt(integer), nil
		}
	}
	if binary, ok := value.(string); ok {
		return starlark.Bytes(binary), nil
	}
	return FromGo(value)
}
