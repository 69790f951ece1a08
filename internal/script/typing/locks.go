package typing

import (
	"maps"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// usesRecord reports whether a builtin is kstar's step or remember. A host may have one of its own by either name.
func (f *Function) usesRecord() bool {
	return f != nil && (f.Name == "step" && slices.Equal(f.Params.Names(), []string{"name", "fn"}) ||
		f.Name == "remember" && slices.Equal(f.Params.Names(), []string{"name", "value"}))
}

// adviseOnLock finds a script whose step or remember would fail, perhaps after a change, because it never takes a lock.
// A file with no main may be loaded by one that does.
func (w *World) adviseOnLock(files map[string]*File) []Finding {
	var first *syntax.Ident
	hasMain, hasLock := false, false
	for _, path := range slices.Sorted(maps.Keys(files)) {
		f := files[path]
		if f.Syntax == nil {
			return nil
		}
		hasMain = hasMain || f.globals["main"] != nil
		syntax.Walk(f.Syntax, func(node syntax.Node) bool {
			if name, ok := node.(*syntax.Ident); ok && dialect.ScopeOf(name) == resolve.Predeclared {
				hasLock = hasLock || name.Name == "lock"
				if first == nil && !f.InLibrary && w.Builtins[name.Name].usesRecord() {
					first = name
				}
			}
			return true
		})
	}
	if first == nil || hasLock || !hasMain {
		return nil
	}
	err := fault.New(fault.Mistake, "%s needs a lock, and the script takes none", first.Name).
		WithHint(`call lock("a-name") first, before any change`)
	return []Finding{newFinding(first.NamePos, err, Advisory)}
}
