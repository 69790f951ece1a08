package runtime

import (
	"fmt"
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

var stringsAndComments = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*`)

func (m *module) syntaxError(problem syntax.Error) error {
	at := m.frame(problem.Pos)
	if strings.Contains(problem.Msg, "indent") && at.text != "" {
		var upToHere []int
		for number, line := range m.lines[:at.line] {
			if strings.TrimSpace(line) != "" {
				upToHere = append(upToHere, number+1)
			}
		}
		if err := m.checkIndentation(upToHere); err != nil {
			return err
		}
	}
	if at.column == 1 && at.line > 1 && strings.HasPrefix(problem.Msg, "got newline") {
		// The parser places a newline at the start of the next line.
		//nolint:gosec // within 1 MiB
		problem.Pos.Line, problem.Pos.Col = problem.Pos.Line-1, int32(len(m.lines[at.line-2])+1)
		at = m.frame(problem.Pos)
	}
	code := stringsAndComments.ReplaceAllStringFunc(at.text, func(match string) string {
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
	return m.errorAt(problem.Pos, "syntax: "+problem.Msg, hint)
}

func (m *module) resolveError(problem resolve.Error, predeclared starlark.StringDict) error {
	rest, undefined := strings.CutPrefix(problem.Msg, "undefined: ")
	if !undefined {
		return m.errorAt(problem.Pos, problem.Msg, "")
	}
	name, _, suggested := strings.Cut(rest, " ")
	if hint := hintFor(nameHabits, name); hint != "" {
		return m.errorAt(problem.Pos, "undefined: "+name, hint)
	}
	if regexp.MustCompile(`(?m)^\s*` + name + `\s*=[^=]`).MatchString(m.text) {
		return m.errorAt(problem.Pos, "undefined: "+name,
			"it is assigned only further down, or in another function: give it a value before this line")
	}
	if !suggested { // the resolver suggests only the script's own names
		problem.Msg += spell.Suggest(name, slices.Concat(m.earlier.Keys(), predeclared.Keys(), starlark.Universe.Keys()))
	}
	return m.errorAt(problem.Pos, problem.Msg, "")
}

func (m *module) runHint(message string, line int) string {
	name, hides := m.hidden[line]
	if hides && regexp.MustCompile(`has no \.|non-function|before assignment`).MatchString(message) {
		return fmt.Sprintf("%s is a variable here, which hides the module %[1]s: give the variable another name", name)
	}
	return hintFor(runHabits, message)
}

func scopeOf(name *syntax.Ident) resolve.Scope {
	if binding, ok := name.Binding.(*resolve.Binding); ok {
		return binding.Scope
	}
	return resolve.Undefined
}

func isGlobal(name *syntax.Ident) bool { return scopeOf(name) == resolve.Global }

// checkHiddenModules refuses `for pod in pod.list()` and `pod = pod.status(...)`, and notes the
// lines on which a variable may have been taken for the module that it hides.
func (m *module) checkHiddenModules(file *syntax.File, predeclared starlark.StringDict) (err error) {
	// moduleIn returns the x of x.member, if a module of that name has that member.
	moduleIn := func(node syntax.Node) *syntax.Ident {
		if dot, ok := node.(*syntax.DotExpr); ok {
			if name, ok := dot.X.(*syntax.Ident); ok {
				if module, ok := predeclared[name.Name].(*namespace); ok && module.Members.Has(dot.Name.Name) {
					return name
				}
			}
		}
		return nil
	}
	checkBinding := func(target, value syntax.Expr) {
		variable, ok := target.(*syntax.Ident)
		if !ok || !predeclared.Has(variable.Name) {
			return
		}
		if binding, ok := variable.Binding.(*resolve.Binding); !ok || binding.First != variable {
			return
		}
		syntax.Walk(value, func(node syntax.Node) bool {
			used := moduleIn(node)
			if used != nil && used.Name == variable.Name &&
				(used.Binding == variable.Binding || scopeOf(used) == resolve.Predeclared) && err == nil {
				err = m.errorAt(variable.NamePos,
					fmt.Sprintf("the variable %s hides the module %[1]s, which this line uses", used.Name),
					fmt.Sprintf("give the variable another name, such as %s", used.Name[:1]))
			}
			return true
		})
	}

	m.hidden = map[int]string{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ForStmt:
			checkBinding(node.Vars, node.X)
		case *syntax.AssignStmt:
			checkBinding(node.LHS, node.RHS)
		}
		if used := moduleIn(node); used != nil && scopeOf(used) != resolve.Predeclared {
			m.hidden[int(used.NamePos.Line)] = used.Name
		}
		return true
	})
	return err
}
