//go:build nvim

package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var nvim = flag.String("nvim", "nvim", "the program to test the language server with")

func TestNeovimWithTheManualsSetUp(t *testing.T) {
	manual, err := os.ReadFile("../../docs/editors.md")
	testkit.Must(t, err)
	setUp := regexp.MustCompile("(?s)```lua\n(.*?)```").FindStringSubmatch(string(manual))[1]
	folder := filepath.Join(t.TempDir(), "a földer")
	testkit.Must(t, os.MkdirAll(filepath.Join(folder, "team"), 0o700))
	for name, text := range map[string]string{
		"init.lua":       strings.Replace(setUp, `"lsp"`, `"lsp", "--lib", "team=team"`, 1),
		"helpers.star":   "mood = \"😀\"; greet = lambda: mood\r\nfail(\"it has been run\")\r\n",
		"team/page.star": "def page():\n    pass\n",
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	script, err := filepath.Abs("testdata/editing.lua")
	testkit.Must(t, err)
	cmd := exec.CommandContext(bounded.Context(t), *nvim, "--headless", "-n", "-u", "init.lua", "-l", script)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "HOME="+folder, "XDG_CACHE_HOME=", "XDG_STATE_HOME="+folder)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
