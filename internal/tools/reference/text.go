package reference

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/kstar-run/kstar/docs"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/runtime"
)

const textWidth = 100

// Text returns, for a terminal, the manual of a function, a module or a topic, or with no name a list of them all.
func Text(modules []runtime.Module, name string) (string, error) {
	modules = withGlobalsJoined(modules)
	if name == "" {
		return index(modules), nil
	}
	if strings.HasPrefix(name, "@") {
		return libraryText(modules, name)
	}
	name = strings.TrimSuffix(strings.TrimPrefix(name, "std/"), ".star")
	var alike []string
	for _, module := range modules {
		entries := Entries(module)
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
			return entries[i].text(module), nil
		}
		if owner, member, _ := strings.Cut(name, "."); name == title(module) ||
			owner == module.Name && module.Values.Has(member) {
			return overview(module, entries), nil
		}
		isElsewhere := func(e Entry) bool { return !strings.HasPrefix(e.Name, name+".") }
		if inFile := slices.DeleteFunc(slices.Clone(entries), isElsewhere); len(inFile) > 0 {
			return overview(module, inFile), nil
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name, "."+name) {
				alike = append(alike, entry.Name)
			}
		}
	}
	if len(alike) == 1 {
		return Text(modules, alike[0])
	}
	if topic, isTopic := topics()[topicName(name)]; isTopic && len(alike) == 0 {
		return plain(topic), nil
	}
	if len(alike) > 1 {
		return "", fault.New(fault.Mistake, "%s can mean %s", name, strings.Join(alike, " or "))
	}
	return "", fault.New(fault.Mistake, "there is no manual for %q%s", name, spell.Suggest(name, Names(modules))).
		WithHint("with no name, all are listed")
}

// Names returns those of the modules, of their functions and of the topics.
func Names(modules []runtime.Module) (names []string) {
	for _, module := range withGlobalsJoined(modules) {
		names = append(names, title(module))
		for _, entry := range Entries(module) {
			names = append(names, entry.Name)
		}
		if module.Files != nil {
			names = append(names, "@"+module.Name)
		}
		for _, file := range filesOf(module) {
			names = append(names, "@"+module.Name+"/"+file.path)
		}
	}
	return append(names, slices.Sorted(maps.Keys(topics()))...)
}

func index(modules []runtime.Module) string {
	const indent = "         "
	var out strings.Builder
	for _, module := range modules {
		var names []string
		for _, entry := range Entries(module) {
			names = append(names, strings.TrimPrefix(entry.Name, module.Name+"."))
		}
		list := indented(indent, strings.Join(append(names, module.Values.Keys()...), " "))
		fmt.Fprintf(&out, "%-*s %s\n", len(indent)-1, title(module), list[len(indent):])
	}
	list := indented(indent, strings.Join(slices.Sorted(maps.Keys(topics())), " "))
	return out.String() + "\ntopics" + list[len("topics"):] + "\n"
}

func overview(module runtime.Module, entries []Entry) string {
	parts := summaries(entries)
	if module.Doc != "" {
		parts = slices.Insert(parts, 0, plain(module.Doc))
	}
	return strings.Join(parts, "\n")
}

// summaries returns each entry's signature, with the first sentence about it.
func summaries(entries []Entry) (texts []string) {
	for _, entry := range entries {
		text := entry.Signature() + "\n"
		if first, _, _ := strings.Cut(strings.Join(strings.Fields(entry.Doc), " ")+" ", ". "); entry.Doc != "" {
			text += indented("    ", link.ReplaceAllString(strings.TrimSpace(first), "$1")+".") + "\n"
		}
		texts = append(texts, text)
	}
	return texts
}

func indented(indent, text string) string {
	return indent + strings.ReplaceAll(wordwrap.WrapString(text, textWidth-uint(len(indent))), "\n", "\n"+indent)
}

// text is the manual of one function. That of a library's begins with the statement that loads it.
func (e Entry) text(module runtime.Module) string {
	text := e.Signature() + "\n\n" + plain(e.Doc)
	if dot := strings.LastIndex(e.Name, "."); module.Files != nil {
		return fmt.Sprintf("load(\"@%s/%s.star\", %q)\n\n%s", module.Name, e.Name[:dot], e.Name[dot+1:], text)
	}
	return text
}

var (
	link      = regexp.MustCompile(`\[([^\]]+)\]\(([^)]+)\)`)
	tableHead = regexp.MustCompile(`(?m)^\|.*\n\|-.*\n`)
	softBreak = regexp.MustCompile(`([^\n])\n *([^\n|-]|--)`)
)

// plain wraps Markdown anew, less its code, spells out its links, and makes lists of its tables.
func plain(markdown string) string {
	parts := strings.Split(markdown, "```")
	for i := 0; i < len(parts); i += 2 {
		text := link.ReplaceAllStringFunc(softBreak.ReplaceAllString(parts[i], "$1 $2"), func(whole string) string {
			words, target := link.ReplaceAllString(whole, "$1"), link.ReplaceAllString(whole, "$2")
			if strings.HasPrefix(target, "#") {
				return words
			} else if !strings.Contains(target, "://") {
				target = path.Join("docs", target)
			}
			return words + " (" + target + ")"
		})
		parts[i] = ""
		for line := range strings.Lines(tableHead.ReplaceAllString(text, "")) {
			if term, meaning, isRow := strings.Cut(strings.Trim(line, "| \n"), " | "); isRow && line[0] == '|' {
				parts[i] += "  " + term + "\n" + indented("      ", meaning) + "\n"
			} else {
				parts[i] += wordwrap.WrapString(line, textWidth)
			}
		}
	}
	return strings.TrimRight(strings.Join(parts, "```"), "\n") + "\n"
}

var codeFence = regexp.MustCompile("(?m)^```.*\n")

// PlainText returns Markdown for a reader who cannot have it rendered: as a terminal gets it, and with no code fences.
func PlainText(markdown string) string {
	return strings.TrimSpace(codeFence.ReplaceAllString(plain(markdown), ""))
}

// topics returns the Markdown of each page by its name, and of the sections by their headings, as in
// signals-and-exit-statuses. Sections with the same heading make one topic.
func topics() map[string]string {
	sections, pages := map[string]string{}, map[string]string{}
	names, _ := fs.Glob(docs.Pages, "*.md") // embedded files can always be read
	for _, name := range names {
		page, _ := docs.Pages.ReadFile(name)
		pages[strings.TrimSuffix(name, ".md")] = string(page)
		for _, section := range strings.Split(string(page), "\n## ")[1:] {
			heading, _, _ := strings.Cut(section, "\n")
			sections[topicName(heading)] += "## " + section + "\n"
		}
	}
	maps.Copy(sections, pages)
	return sections
}

func topicName(heading string) string {
	words := regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ReplaceAll(strings.ToLower(heading), "'", ""), -1)
	return strings.Join(words, "-")
}
