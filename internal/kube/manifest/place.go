package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// A place is where a value is. Its line is worked out only for an error.
type place struct {
	file, text string // empty for a value that came from no text
	document   int    // among those that are not empty
	path       []string
}

// within returns the place of a field such as spec.containers[0].image.
func (p place) within(field string) place {
	p.path = slices.Concat(p.path, strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(".[]", r) }))
	return p
}

// explain puts the place before an error, and drops its kind.
func (p place) explain(err error) error {
	at := p.file
	if at == "" {
		return fault.New(fault.Mistake, "%s", err.Error()).WithHint("%s", fault.HintOf(err))
	}
	if node := p.root(); node != nil {
		at += ":" + strconv.Itoa(lineOf(node, p.path))
	}
	return fmt.Errorf("%s: %s", at, err.Error())
}

func (p place) root() *yaml.Node {
	index := 0
	for root, err := range data.YAMLDocuments(p.text) {
		if err != nil || index == p.document {
			return root
		}
		index++
	}
	return nil
}

// lineOf follows a path as far as it leads.
func lineOf(node *yaml.Node, path []string) int {
	line := node.Line
	for len(path) > 0 {
		index, err := strconv.Atoi(path[0])
		switch {
		case node.Kind == yaml.SequenceNode && err == nil && index < len(node.Content):
			node, path, line = node.Content[index], path[1:], node.Content[index].Line
		case node.Kind == yaml.MappingNode:
			key, value := member(node, path[0])
			if key == nil {
				return line
			}
			node, path, line = value, path[1:], key.Line
		default:
			return line
		}
	}
	return line
}

func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}
