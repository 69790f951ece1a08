package editor

import (
	"errors"
	"regexp"
	"strings"

	"go.starlark.net/syntax"
)

// repair returns a text that parses, if it can. It closes the statements that are open, and blanks those that are
// beyond that. What it keeps stays at its line and column.
func repair(text string) string {
	if parse(text) == nil {
		return text
	}
	statements := split(text)
	parts := make([]string, len(statements))
	for i, s := range statements {
		hasBody := false
		for _, next := range statements[i+1:] {
			if s.code == "" || next.code != "" {
				hasBody = len(next.indent) > len(s.indent)
				break
			}
		}
		parts[i] = s.indent + s.repaired(hasBody)
		parts[i] += strings.Repeat("\n", s.lines-strings.Count(parts[i], "\n"))
	}
	// What is left is wrong indentation, or an else without its if.
	lines := strings.Split(strings.Join(parts, ""), "\n")
	const attempts = 20
	for range attempts {
		problem, failed := errors.AsType[syntax.Error](parse(strings.Join(lines, "\n")))
		if !failed || int(problem.Pos.Line) > len(lines) {
			break
		}
		lines[problem.Pos.Line-1] = ""
	}
	return strings.Join(lines, "\n")
}

func parse(text string) error {
	_, err := new(syntax.FileOptions).Parse("", text, 0)
	return err
}

// A statement is a simple one, the head of a block, or a line without code.
type statement struct {
	indent, code string // the code has no comment at its end
	lines        int
}

var (
	opensBlock = regexp.MustCompile(`^(def|if|elif|else|for|while)\b`)
	followsIf  = regexp.MustCompile(`^(elif|else)\b`)
)

func (s statement) repaired(hasBody bool) string {
	if s.code == "" {
		return ""
	}
	drafts := []string{s.code}
	if before, _, hasCursor := strings.Cut(s.code, marker); hasCursor {
		drafts = append(drafts, before+marker)
	}
	for _, draft := range drafts {
		var open brackets
		open.scan(draft)
		for _, filler := range []string{"", "_"} {
			for _, colon := range []string{"", ":"} {
				if code, ok := withBody(draft+filler+open.closers()+colon, hasBody); ok {
					return code
				}
			}
		}
	}
	if hasBody {
		return "if _:"
	}
	return "pass"
}

// withBody gives a body to a block that has none, and reports whether the statement then parses.
func withBody(code string, hasBody bool) (_ string, parses bool) {
	isHead := opensBlock.MatchString(code) && strings.HasSuffix(code, ":")
	alone := code
	if isHead {
		alone += " pass"
		if !hasBody {
			code = alone
		}
	}
	if followsIf.MatchString(code) {
		alone = "if _: pass\n" + alone
	}
	return code, parse(alone) == nil && (isHead || !opensBlock.MatchString(code) || !hasBody)
}

// split takes a statement whose brackets are open to end before the next line that is not indented deeper.
func split(text string) (statements []statement) {
	var open brackets
	var code strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		content := strings.TrimLeft(line, " \t")
		indent, last := line[:len(line)-len(content)], len(statements)-1
		continues := len(open.quote) == 3 || strings.HasSuffix(code.String(), `\`) || len(open.stack) > 0 &&
			(content == "" || len(indent) > len(statements[last].indent) || strings.ContainsAny(content[:1], ")]}#"))
		if continues {
			code.WriteString("\n" + indent)
		} else {
			statements, open, last = append(statements, statement{indent: indent}), brackets{}, last+1
			code.Reset()
		}
		if len(open.quote) == 1 {
			open.quote = ""
		}
		code.WriteString(content[:open.scan(content)])
		statements[last].code = code.String()
		statements[last].lines++
	}
	return statements
}

// brackets are those that are open, and the quote of a string that is.
type brackets struct {
	stack []byte
	quote string
}

// scan goes on through some code, and returns where a comment, or the spaces before one, begin.
func (b *brackets) scan(code string) (end int) {
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case b.quote != "" && c == '\\':
			i++
		case b.quote != "":
			if strings.HasPrefix(code[i:], b.quote) {
				i, b.quote = i+len(b.quote)-1, ""
			}
		case c == '#':
			return len(strings.TrimRight(code[:i], " \t"))
		case c == '"' || c == '\'':
			b.quote = string(c)
			if strings.HasPrefix(code[i:], strings.Repeat(b.quote, 3)) {
				i, b.quote = i+2, strings.Repeat(b.quote, 3)
			}
		case strings.IndexByte("([{", c) >= 0:
			b.stack = append(b.stack, ")]}"[strings.IndexByte("([{", c)])
		case strings.IndexByte(")]}", c) >= 0 && len(b.stack) > 0:
			b.stack = b.stack[:len(b.stack)-1]
		}
	}
	if len(b.stack) == 0 && b.quote == "" {
		return len(strings.TrimRight(code, " \t"))
	}
	return len(code)
}

func (b *brackets) closers() string {
	closers := []byte(b.quote)
	for i := range b.stack {
		closers = append(closers, b.stack[len(b.stack)-1-i])
	}
	return string(closers)
}
