package editor

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/typing"
)

// Hover returns Markdown about the name at the cursor, or "".
func (s Script) Hover(cursor int) string {
	v := s.view(s.Text, cursor)
	name, parent := v.name()
	if name == nil {
		return ""
	}
	t := v.Types[name]
	switch parent := parent.(type) {
	case *syntax.DotExpr:
		if parent.Name == name {
			t = v.Types[parent]
		}
	case *syntax.LoadStmt:
		if i := max(slices.Index(parent.From, name), slices.Index(parent.To, name)); i >= 0 {
			t = v.Types[parent.To[i]]
		}
	}
	if _, fn := v.call(); fn != nil && keywordOf(parent) == name {
		if i := slices.IndexFunc(fn.Params, func(p typing.Param) bool { return p.Name == name.Name }); i >= 0 {
			return markdown(fn.Params[i].String(), fn.Doc)
		}
	}
	switch fn := t.Function(); {
	case t == nil:
		return ""
	case fn != nil:
		return markdown(signatureOf(fn).Text, fn.Doc)
	case t.Name == "module":
		return markdown("module "+t.String(), v.World.Doc(t))
	}
	return markdown(name.Name+": "+t.String(), v.World.Doc(t))
}

func markdown(code, doc string) string { return "```python\n" + code + "\n```\n\n" + doc }

// A Signature is that of a function.
type Signature struct {
	Text, Doc string
	// Params are where each starts and ends in the Text.
	Params [][2]int
	// Active is the parameter that is being typed, or -1.
	Active int
}

func signatureOf(fn *typing.Function) *Signature {
	s := &Signature{Text: fn.Name + "(", Doc: fn.Doc, Active: -1}
	for i, param := range fn.Params {
		if i > 0 {
			s.Text += ", "
		}
		s.Params = append(s.Params, [2]int{len(s.Text), len(s.Text) + len(param.String())})
		s.Text += param.String()
	}
	s.Text += ")"
	if fn.Returns != "" {
		s.Text += " -> " + fn.Returns
	}
	return s
}

var (
	wantsMore = regexp.MustCompile(`[(,=.]\s*$`)
	hasNoMore = regexp.MustCompile(`^[ \t]*([),#\r\n]|$)`)
)

// Signature returns that of the call which holds the cursor, or nil.
func (s Script) Signature(cursor int) *Signature {
	text := s.Text
	if wantsMore.MatchString(text[:cursor]) && hasNoMore.MatchString(text[cursor:]) {
		text = text[:cursor] + marker + text[cursor:]
	}
	v := s.view(text, cursor)
	call, fn := v.call()
	if fn == nil {
		return nil
	}
	signature, afterKeyword := signatureOf(fn), false
	for place, argument := range call.Args {
		if place > 0 && isBefore(v.cursor, syntax.Start(argument)) {
			break
		}
		keyword := keywordOf(argument)
		afterKeyword = afterKeyword || keyword != nil
		signature.Active = parameterFor(fn.Params, place, keyword, afterKeyword)
	}
	return signature
}

func parameterFor(params []typing.Param, place int, keyword *syntax.Ident, afterKeyword bool) int {
	for i, param := range params {
		switch {
		case keyword != nil && (param.Name == keyword.Name || param.Stars == "**"):
			return i
		case afterKeyword:
		case param.Stars == "*" && param.Name != "", param.Stars == "" && i == place:
			return i
		case strings.HasPrefix(param.Stars, "*"):
			return -1
		}
	}
	return -1
}

// Definition returns where the name at the cursor is defined, or the start of the file that a load names there.
// The file of a library is named as in a load statement.
func (s Script) Definition(cursor int) (_ syntax.Position, found bool) {
	v := s.view(s.Text, cursor)
	name, parent := v.name()
	for _, node := range v.path {
		if load, ok := node.(*syntax.LoadStmt); ok && name == nil && v.Load(load.ModuleName()) != nil {
			return syntax.MakePosition(&v.Load(load.ModuleName()).Path, 1, 1), true
		}
	}
	if load, ok := parent.(*syntax.LoadStmt); ok && slices.Contains(load.From, name) {
		name = load.To[slices.Index(load.From, name)]
	}
	if name == nil || v.Definition(name) == nil {
		return syntax.Position{}, false
	}
	return v.Definition(name).NamePos, true
}
