package dialect

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault/spell"
)

// A habit is something that Python allows and Starlark does not. Its pattern is compiled only when
// there is an error to explain.
type habit struct{ pattern, hint string }

func hintFor(habits []habit, text string) string {
	for _, habit := range habits {
		if regexp.MustCompile(habit.pattern).MatchString(text) {
			return habit.hint
		}
	}
	return ""
}

// syntaxHabits match a line that does not parse, with its strings emptied and its comment cut.
var syntaxHabits = []habit{
	{
		`^\s*(try|except|finally)\b`,
		"there is no try: write value, err = catch(fn, args...), and defer(fn) for what must run at the end",
	},
	{`^\s*raise\b`, `there is no raise: write fail("message")`},
	{
		`^\s*(import|from)\s`,
		`there is no import: the modules are always there, and load("file.star", "name") reads a file of yours`,
	},
	{`^\s*class\s`, "there are no classes: use struct(name = value), a dict, or functions"},
	{`^\s*with\s`, "there is no with: use defer(fn) to clean up"},
	{
		`^\s*assert\b`,
		`there is no assert statement: write if not condition: fail("message"), or in a test assert.true(condition)`,
	},
	{
		`^\s*(global|nonlocal)\s`,
		"a function cannot assign an outer variable: keep the value in a dict or list, or return it",
	},
	{`^\s*del\s`, "there is no del: use .pop(key)"},
	{`^\s*print\s+[^\s(=]`, "print is a function: write print(value)"},
	{`\b[rR]?[fF][rR]?""`, `there are no f-strings: write "{} {}".format(a, b) or "%s %s" % (a, b)`},
	{`\bis\b`, "there is no is: write == None or != None"},
	{
		`\.(from|in|if|for|load|not|or|and|else|pass|continue|class|global|import|as|except|with)\b`,
		`this field's name is a keyword: read it by index, as in rule["from"]`,
	},
	{`[\w)]\s*\*\*\s*[\w(]`, "there is no **: write math.pow(x, y)"},
	{`\{[^:{}]*,[^:{}]*\}`, "a set is written set([a, b])"},
	{`""\s*""`, "adjacent strings are not joined: put + between them"},
	{
		`\w\([^\[{(]*(\([^()]*\)[^\[{(]*)*\sfor\s.*\sin\s`,
		"there are no generator expressions: put the comprehension in [ ]",
	},
	{`^\s*def\s.*(->|[(,]\s*\w+\s*:)`, "there are no type annotations: a flag's type comes from its default"},
	{`[<>]=?\s*[\w.]+\s*[<>]`, "comparisons do not chain: write a < b and b < c"},
	{"[\u2018\u2019\u201c\u201d]", `the line has curly quotes: type " or '`},
	{"[\u00a0\u200b\ufeff]", "the line has an invisible character, such as a no-break space: type the line again"},
}

// nameHabits match a name that is not defined.
var nameHabits = []habit{
	{`^(true|false)$`, "write True or False"},
	{`^(null|nil|none)$`, "write None"},
	{`^(assert|sim)$`, "only a *_test.star file has it, under kstar test"},
	{`^isinstance$`, `compare the type's name: type(x) == "string"`},
	{`^(map|filter)$`, "use a comprehension: [f(x) for x in items if keep(x)]"},
	{`^__name__$`, "kstar calls main by itself: delete this if"},
	{
		`^(os|sys|argparse)$`,
		"main's parameters are the script's flags; env.get(name) reads the environment, and exit(code) ends the script",
	},
}

// runHabits match the message of an error in a running script.
var runHabits = []habit{
	{
		`unknown conversion %|incomplete format`,
		`% has no widths or decimals: write text.format("{:>8.2f}", x), or text.table(rows)`,
	},
	{
		`format spec features not supported`,
		`format has no widths or decimals: write text.format("{:>8.2f}", x), or text.table(rows)`,
	},
	{
		`string value is not iterable|got string, want iterable`,
		"a string is not a sequence: use .splitlines(), .split() or .elems()",
	},
	{
		`local variable \w+ referenced before assignment`,
		"to assign a name anywhere in a function makes it local to all of it: keep shared state in a dict or list",
	},
	{`module has no \.(loads|dumps|load|dump|safe_load)\b`, "the functions are called decode and encode"},
	{`module has no \.(b64encode|b64decode)\b`, "the functions are called decode and encode"},
	{`re module has no \.(compile|[A-Z]+)\b`, "pass the pattern itself, with its flags in it, as in (?im)"},
	{`module has no \.sleep\b`, "write sleep(duration)"},
	{`list has no \.sort\b`, "write items = sorted(items)"},
	{`time has no \.strftime\b`, `write .format("2006-01-02 15:04:05"), with that one moment laid out as you want it`},
	{
		`time\.duration [<>]=? (int|float|string)|(int|float|string) [<>]=? time\.duration`,
		`compare it with a duration, as in p.age > duration("1h")`,
	},
	{`^tuple has no \.`, "if it came from catch, unpack it: value, err = catch(...)"},
	{`^string has no \.(decode|encode)\b`, "output is a string already, and .stdout_bytes has it as bytes"},
	{`unhandled index operation (status|event|result|error|container|struct)\[`, "read a field with a dot, as in p.name"},
	{`unhandled index operation module\[`, "call one of its functions, as in env.get(name)"},
	{`^(get|split|rsplit|enumerate|pop|replace|setdefault): unexpected keyword`, "it takes its arguments by position"},
	{`^print: unexpected keyword`, "print takes only sep=, and always ends the line; log.info writes to stderr"},
	{`^exit: code: got string`, `to end with a message, write fail("message")`},
	{`frozen`, "what kstar returns is read-only: copy it with dict(x), list(x) or k8s.to_dict(x)"},
}

// Hint returns the remedy for the message of a mistake in a script, or "".
func Hint(message string) string { return hintFor(runHabits, message) }

var stringsAndComments = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*`)

func (f *File) syntaxError(problem syntax.Error) error {
	at := problem.Pos
	if strings.Contains(problem.Msg, "indent") && f.Line(int(at.Line)) != "" {
		var upToHere []int
		for number, line := range f.lines[:at.Line] {
			if strings.TrimSpace(line) != "" {
				upToHere = append(upToHere, number+1)
			}
		}
		if err := f.checkIndentation(upToHere); err != nil {
			return err
		}
	}
	if at.Col == 1 && at.Line > 1 && strings.HasPrefix(problem.Msg, "got newline") {
		// The parser places a newline at the start of the next line.
		at = f.position(int(at.Line)-1, len(f.lines[at.Line-2])+1)
	}
	code := stringsAndComments.ReplaceAllStringFunc(f.Line(int(at.Line)), func(match string) string {
		if strings.HasPrefix(match, "#") {
			return ""
		}
		return `""`
	})
	hint := hintFor(syntaxHabits, code)
	if problem.Msg == "excessive nesting" {
		hint = "brackets and blocks may nest about 75 deep: give an inner part a name of its own"
	}
	if strings.Contains(problem.Msg, "escape") {
		hint = `write \\ for a backslash, or put r before the string`
	}
	return ErrorAt(at, "syntax: "+problem.Msg, hint)
}

func (f *File) resolveError(problem resolve.Error, predeclared []string) error {
	rest, undefined := strings.CutPrefix(problem.Msg, "undefined: ")
	if !undefined {
		return ErrorAt(problem.Pos, problem.Msg, "")
	}
	name, _, suggested := strings.Cut(rest, " ")
	if hint := hintFor(nameHabits, name); hint != "" {
		return ErrorAt(problem.Pos, "undefined: "+name, hint)
	}
	if regexp.MustCompile(`(?m)^\s*` + name + `\s*=[^=]`).MatchString(f.Text) {
		return ErrorAt(problem.Pos, "undefined: "+name,
			"it is assigned only further down, or in another function: give it a value before this line")
	}
	if !suggested { // the resolver suggests only the script's own names
		problem.Msg += spell.Suggest(name, slices.Concat(predeclared, starlark.Universe.Keys()))
	}
	return ErrorAt(problem.Pos, problem.Msg, "")
}
