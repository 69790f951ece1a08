package data

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"
)

func drawTree(t *rapid.T, depth int) starlark.Value {
	texts := rapid.SampledFrom([]string{
		"", "a", "yes", "two\nlines", "kept\n\n", "ends\n", " lead\nx", strings.Repeat("long ", 40),
	})
	size := rapid.IntRange(0, 4).Draw(t, "size")
	switch rapid.IntRange(0, min(depth, 2)).Draw(t, "kind") {
	case 1:
		list := starlark.NewList(nil)
		for range size {
			list.Append(drawTree(t, depth-1))
		}
		return list
	case 2:
		dict := new(starlark.Dict)
		for range size {
			dict.SetKey(starlark.String(texts.Draw(t, "key")), drawTree(t, depth-1))
		}
		return dict
	}
	return starlark.String(texts.Draw(t, "text"))
}

func TestYAMLInPassesIsWhatTheLibraryWritesInOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawTree(t, 5)
		want, _ := encodeYAML(tree, math.MaxInt)
		if got, err := encodeYAML(tree, rapid.IntRange(1, 5).Draw(t, "scalars in a pass")); err != nil ||
			!bytes.Equal(got, want) {
			t.Fatalf("got %v and\n%s\nwant\n%s", err, got, want)
		}
	})
}
