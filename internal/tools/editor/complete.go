package editor

import (
	"cmp"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Kind says what a [Word] stands for. The keywords of a call are the likeliest to be wanted, and so the least.
type Kind int

// The kinds of words.
const (
	Keyword Kind = iota
	Field
	Variable
	Function
	Module
)

// A Word is one that can stand at the cursor. A keyword's ends in =.
type Word struct {
	Text string
	Kind Kind
	// Detail is its type or its signature, and Doc is Markdown.
	Detail, Doc string
}

// Complete returns where the word at the cursor starts, and the words that begin as it does, sorted.
func (s Script) Complete(cursor int) (start int, words []Word) {
	head := strings.TrimRightFunc(s.Text[:cursor], isInName)
	v := s.view(head+marker+strings.TrimLeftFunc(s.Text[cursor:], isInName), len(head)+1)
	name, parent := v.name()
	if name == nil { // it is in a string or a comment, or the script is beyond repair
		return cursor, nil
	}
	if dot, ok := parent.(*syntax.DotExpr); ok && dot.Name == name {
		words = v.attributes(v.Types[dot.X])
	} else {
		words = append(v.keywords(name), v.variables()...)
		for earlier, value := range s.Earlier {
			words = append(words, v.word(earlier, Variable, v.World.TypeOf(value)))
		}
		for _, global := range v.World.Globals() {
			words = append(words, v.word(global, Variable, v.World.Global(global)))
		}
	}
	words = slices.DeleteFunc(words, func(w Word) bool {
		return !strings.HasPrefix(w.Text, s.Text[len(head):cursor]) || w.Text == marker || w.Text == "_"
	})
	slices.SortStableFunc(words, func(a, b Word) int { return cmp.Compare(a.Text, b.Text) })
	return len(head), slices.CompactFunc(words, func(a, b Word) bool { return a.Text == b.Text })
}

func (v *view) word(name string, kind Kind, t *typing.Type) Word {
	word := Word{Text: name, Kind: kind, Detail: t.String()}
	if fn := t.Function(); fn != nil {
		word.Kind, word.Detail, word.Doc = Function, signatureOf(fn).Text, fn.Doc
	} else if t != nil && t.Name == "module" {
		word.Kind, word.Doc = Module, v.World.Doc(t)
	}
	return word
}

func (v *view) attributes(t *typing.Type) (words []Word) {
	for _, member := range t.Members() {
		for _, name := range v.World.Attributes(member) {
			attribute, _ := v.World.Attribute(member, name)
			words = append(words, v.word(name, Field, attribute))
		}
	}
	return words
}

// keywords returns those that the call has not been given yet, if the name is a whole argument of it or a keyword.
func (v *view) keywords(name *syntax.Ident) (words []Word) {
	call, fn := v.call()
	if fn == nil || !slices.ContainsFunc(call.Args,
		func(a syntax.Expr) bool { return a == name || keywordOf(a) == name }) {
		return nil
	}
	equals, given := "=", map[string]bool{}
	for i, argument := range call.Args {
		switch keyword := keywordOf(argument); {
		case keyword == name:
			equals = ""
		case keyword != nil:
			given[keyword.Name] = true
		case argument != name && i < len(fn.Params) && fn.Params[i].Stars == "":
			given[fn.Params[i].Name] = true
		}
	}
	for _, param := range fn.Params {
		if fn.TakesByName(param) && !given[param.Name] {
			words = append(words, Word{Text: param.Name + equals, Kind: Keyword, Detail: param.String()})
		}
	}
	return words
}

// variables returns the script's own, from those of the innermost function outward.
func (v *view) variables() (words []Word) {
	var bindings []*resolve.Binding
	for _, node := range slices.Backward(v.path) {
		if fn := dialect.Resolved(node); fn != nil {
			bindings = append(bindings, fn.Locals...)
		}
	}
	if module, ok := v.Syntax.Module.(*resolve.Module); ok {
		bindings = slices.Concat(bindings, module.Locals, module.Globals)
	}
	for _, binding := range bindings {
		words = append(words, v.word(binding.First.Name, Variable, v.Types[binding.First]))
	}
	return words
}
