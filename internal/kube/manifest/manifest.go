// Package manifest reads Kubernetes manifests as people and kubectl write them.
// An error names the file and the line. One of reading has no kind.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// A Set is manifests, with every kind of List unpacked. The zero value is empty.
type Set struct {
	// Items are as [data.Exact] gives them, until [Set.Fit] has been called.
	Items []map[string]any
	// Documents counts those that are not empty. A List with no items is one.
	Documents int

	places []place
}

// AddValue adds a manifest, or a list of them.
func (s *Set) AddValue(value starlark.Value) error { return s.addDocument(place{}, value) }

// Explain puts before an error the place of an item's field, such as spec.containers[0].image, or "".
func (s *Set) Explain(item int, field string, err error) error {
	return s.places[item].within(field).explain(err)
}

// AddText adds the manifests in YAML or JSON. name stands for it in messages.
func (s *Set) AddText(name, raw string) error {
	text, err := data.DecodeText(raw)
	var documents []starlark.Value
	switch {
	case err != nil, strings.TrimSpace(text) == "":
	case strings.HasSuffix(strings.ToLower(name), ".json"), json.Valid([]byte(text)): // YAML lacks some of its escapes
		documents = make([]starlark.Value, 1)
		documents[0], err = data.DecodeJSON(text)
	default:
		documents, err = data.DecodeManifests(text)
	}
	if err != nil {
		failure := fault.New(fault.Mistake, "%s: %s", name, err.Error())
		if strings.Contains(text, "{{") {
			return failure.WithHint("if this is a template, load what helm template prints")
		}
		return failure
	}
	for i, document := range documents {
		if err := s.addDocument(place{file: name, text: text, document: i}, document); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) addDocument(at place, document starlark.Value) error {
	s.Documents++
	decoded, err := data.Exact(document)
	if err != nil {
		return at.explain(err)
	}
	return s.add(at, decoded)
}

// add takes a manifest, a list of them, or a kind of List.
func (s *Set) add(at place, value any) error {
	if items, ok := value.([]any); ok {
		for i, item := range items {
			if err := s.add(at.within(fmt.Sprintf("[%d]", i)), item); err != nil {
				return err
			}
		}
		return nil
	}
	manifest, ok := value.(map[string]any)
	if !ok {
		return at.explain(errors.New("this is no manifest: it must be a mapping with an apiVersion and a kind"))
	}
	kind, _ := manifest["kind"].(string)
	itemKind, named := strings.CutSuffix(kind, "List")
	if _, hasItems := manifest["items"]; !named || !hasItems {
		s.Items, s.places = append(s.Items, manifest), append(s.places, at)
		return nil
	}
	items, isList := manifest["items"].([]any)
	if !isList && manifest["items"] != nil {
		return at.within("items").explain(fmt.Errorf("the items of a %s must be a list", kind))
	}
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil { // as the API server writes a PodList
			fields["apiVersion"], fields["kind"] = manifest["apiVersion"], itemKind
		}
	}
	return s.add(at.within("items"), items)
}
