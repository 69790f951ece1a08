package shell

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// The library takes every character of IFS for white space, and so would lose the empty field in a::b.

const whiteSpace = " \t\n"

func (p *process) splitsAtPunctuation() bool {
	return strings.Trim(p.variables["IFS"].Str, whiteSpace) != ""
}

// isOneExpansion reports whether a word is an unquoted variable or $(...), and nothing else.
func isOneExpansion(word *syntax.Word) bool {
	switch part := word.Parts[0].(type) {
	case *syntax.ParamExp:
		return len(word.Parts) == 1 && part.Param.Value != "@" && part.Param.Value != "*"
	case *syntax.CmdSubst:
		return len(word.Parts) == 1
	}
	return false
}

// split returns the fields of text. If there would be more than limit, the last has all the rest.
func split(text, separators string, limit int) (fields []string) {
	blanks := string(slices.DeleteFunc([]rune(whiteSpace), func(r rune) bool {
		return !strings.ContainsRune(separators, r)
	}))
	for text = strings.Trim(text, blanks); text != ""; {
		end := strings.IndexAny(text, separators)
		if end < 0 {
			return append(fields, text)
		}
		rest := strings.TrimLeft(text[end:], blanks)
		if next, size := utf8.DecodeRuneInString(rest); strings.ContainsRune(separators, next) {
			rest = strings.TrimLeft(rest[size:], blanks)
		}
		if len(fields)+1 == limit && rest != "" {
			return append(fields, text)
		}
		fields, text = append(fields, text[:end]), rest
	}
	return fields
}
