package files

import (
	"archive/tar"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kstar-run/kstar/internal/fault"
)

func windowsStage(t *testing.T) *Stage {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return &Stage{root: root, warn: func(string) {}, windows: true, names: map[string]string{}}
}

// unpackOnWindows returns a stage that has unpacked empty, read-only files, and the error of that.
func unpackOnWindows(t *testing.T, exclude Patterns, names ...string) (*Stage, error) {
	var headers []*tar.Header
	for _, name := range names {
		headers = append(headers, &tar.Header{Name: name, Mode: 0o444, Format: tar.FormatGNU})
	}
	stage := windowsStage(t)
	_, err := stage.Unpack(t.Context(), tar.NewReader(archiveOf(t, headers...)), exclude)
	return stage, err
}

func TestADownloadToWindowsRefusesANameThatWouldNotBeKept(t *testing.T) {
	for name, reason := range map[string]string{
		"12:00.log": `allows no ":"`, `a\b`: `allows no "\\"`, "why?": `allows no "?"`, "a\nb": `allows no "\n"`,
		"NUL": "name NUL for a device", "aux.txt": "name aux for a device", "com1 .d/a": "name com1 for a device",
		"kept.": "drops a dot", "kept ": "or a space", "caf\xe9": "not UTF-8", "KEPT": `from "kept" only in case`,
	} {
		_, err := unpackOnWindows(t, nil, "./kept", "./"+name)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), reason) ||
			!strings.Contains(fault.HintOf(err), "leave it out") {
			t.Errorf("%q: got %v with the hint %q, want %s", name, err, fault.HintOf(err), reason)
		}
	}
}

func TestADownloadToWindowsTakesOtherNamesAndSkipsTheExcluded(t *testing.T) {
	_, err := unpackOnWindows(t, Patterns{"*:*"}, "12:00.log", ".nul", "null", "com10", "a.aux", "..data", "a b", "é")
	must(t, err)
}

func TestAFileThatIsDownloadedAgainReplacesOnlyItselfOnWindows(t *testing.T) {
	stage, err := unpackOnWindows(t, nil, "./log")
	must(t, err)
	must(t, stage.Put("log", 0o644, strings.NewReader("new")))
	for _, err := range []error{stage.Put("LOG", 0o644, strings.NewReader("")), stage.Remove("LOG")} {
		if err == nil || !strings.Contains(err.Error(), "only in case") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestADownloadToWindowsReplacesNoFileOfAnotherCase(t *testing.T) {
	stage := windowsStage(t)
	must(t, stage.reserveName("./logs/"))
	must(t, stage.Put("logs/app", 0o644, strings.NewReader("")))
	for existing, isRefused := range map[string]bool{
		"logs/app": false, "other/APP": false, "logs/APP": true, "Logs/app": true,
	} {
		folder := t.TempDir()
		must(t, os.CopyFS(folder, fstest.MapFS{existing: {}}))
		if err := stage.checkCaseIn(t.Context(), folder); (err != nil) != isRefused {
			t.Errorf("beside %s: got %v", existing, err)
		}
	}
}

func TestALinkThatWindowsDoesNotMakeHasARemedy(t *testing.T) {
	link := &tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: strings.Repeat("too long for any system", 2000)}
	_, err := windowsStage(t).Unpack(t.Context(), tar.NewReader(archiveOf(t, link)), nil)
	if hint := fault.HintOf(err); !strings.Contains(hint, "Developer Mode") || !strings.Contains(hint, "leave it out") {
		t.Errorf("got %v with the hint %q", err, hint)
	}
}

func TestADestinationIsCheckedByTheRulesOfItsSystem(t *testing.T) {
	for path, isRefusedOnWindows := range map[string]bool{
		`C:\out\a.log`: false, `..\.\a`: false, `\\server\share\a`: false, `\\?\C:\a`: false, `.\~\a`: false,
		`C:\out\12:00.log`: true, "12:00/a": true, `out\nul`: true, `\\?\C:\a.`: true, `~\a`: true,
	} {
		if err := checkDestination(path, true); fault.Is(err, fault.Invalid) != isRefusedOnWindows {
			t.Errorf("%s: got %v", path, err)
		}
		if err := checkDestination(path, false); err != nil {
			t.Errorf("%s, on another system: got %v", path, err)
		}
	}
}
