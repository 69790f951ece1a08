package status

import "regexp"

// quotations are the ways in which the kubelet and the container runtimes repeat a command or a URL. Each replacement
// keeps the words around it. A message may have been cut short, so the end of the text also ends a quotation.
var quotations = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	// The command of a hook is not escaped, so only the last of the words that follow it can be trusted.
	{regexp.MustCompile(`(?s)(lifecycle hook) \((?:.*\)( for Container ")|.*)`), "$1$2"},
	{regexp.MustCompile(`(?s)(command) '.*'( exited with )`), "$1$2"},
	{regexp.MustCompile(`(?s)(failed - error: command) '.*`), "$1"},

	// A probe has timed out.
	{regexp.MustCompile(`(command) timed out: "(?:\\.|[^"\\])*(?:"|\\?$)`), "$1"},
	{regexp.MustCompile(`(command) "(?:\\.|[^"\\])*(?:"( timed out)|\\?$)`), "$1$2"},

	// A whole command line has been given as the name of a program. A name alone is kept.
	{
		regexp.MustCompile(`(?s)(exec: )"[^" =]*[ =](?:\\.|[^"\\])*(?:"(?:: stat .*(: no such file))?|\\?$)`),
		"${1}" + commandLine + "$2",
	},
	{regexp.MustCompile("(?s)(executable file )`[^` =]*[ =].*`"), "${1}" + commandLine},

	// A URL has a query.
	{regexp.MustCompile(`(://[^?" ]*)\?(?:\\.|[^" \\])*`), "$1"},
}

const commandLine = "(a whole command line)"

// Redact returns a node's message without the commands and the queries of URLs that it quotes, such as those of probes
// and hooks. They often hold a password.
func Redact(message string) string {
	if message == "" { // as it is for most containers of a long list
		return ""
	}
	for _, quotation := range quotations {
		message = quotation.pattern.ReplaceAllString(message, quotation.replacement)
	}
	return message
}
