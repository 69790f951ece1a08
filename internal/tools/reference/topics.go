package reference

import (
	"io/fs"
	"maps"
	"regexp"
	"strings"

	"github.com/kstar-run/kstar/docs"
)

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
