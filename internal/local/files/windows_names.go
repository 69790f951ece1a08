package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/kstar-run/kstar/internal/fault"
)

// onWindows is passed to whatever depends on it, so that the rules of Windows can be tested on any system.
const onWindows = runtime.GOOS == "windows"

var (
	forbiddenCharacter = regexp.MustCompile(`[<>:"\\|?*\x00-\x1f]`)
	deviceName         = regexp.MustCompile(`(?i)^(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(?:COM|LPT)[1-9¹²³]) *(?:\.|$)`)
)

// windowsObjection says why Windows cannot keep a file under a relative path that has slashes, or returns "". Windows
// does not refuse all such names. It takes some for another name, for a device, or for a hidden part of another file.
func windowsObjection(path string) string {
	for name := range strings.SplitSeq(path, "/") {
		character, device := forbiddenCharacter.FindString(name), deviceName.FindStringSubmatch(name)
		switch {
		case name == "." || name == "..":
		case character != "":
			return fmt.Sprintf("Windows allows no %q in a name", character)
		case device != nil:
			return fmt.Sprintf("Windows reserves the name %s for a device", device[1])
		case strings.HasSuffix(name, "."), strings.HasSuffix(name, " "):
			return "Windows drops a dot or a space at the end of a name"
		case !utf8.ValidString(name):
			return "Windows cannot store a name that is not UTF-8"
		}
	}
	return ""
}

// windowsVolume matches a drive or a share at the start of a path that has slashes.
var windowsVolume = regexp.MustCompile(`^(//[^/]+/[^/]+|[A-Za-z]:)`)

// checkDestination refuses a local path under which a new file or folder would not be what its writer means.
func checkDestination(path string, windows bool) error {
	if !windows {
		return CheckLiteral(path)
	}
	slashed := strings.ReplaceAll(path, `\`, "/")
	if objection := windowsObjection(windowsVolume.ReplaceAllString(slashed, "")); objection != "" {
		return fault.New(fault.Invalid, "cannot write %s: %s", path, objection).WithHint("give it another name")
	}
	return CheckLiteral(slashed)
}

// reserveName refuses an entry that Windows cannot keep under its name, or cannot keep beside an earlier one.
func (s *Stage) reserveName(entry string) error {
	if !s.windows {
		return nil
	}
	entry = path.Clean(entry)
	key, objection := strings.ToUpper(entry), windowsObjection(entry)
	if earlier := s.names[key]; differOnlyInCase(earlier, entry) {
		objection = fmt.Sprintf("it differs from %.200q only in case, so to Windows they are one", earlier)
	}
	if objection != "" {
		return fault.New(fault.Invalid, "cannot save %.200q: %s", entry, objection).
			WithHint("rename it in the container")
	}
	s.names[key] = entry
	return nil
}

// checkCaseIn refuses an entry of the stage that on Windows would replace one of another name in a folder that exists.
func (s *Stage) checkCaseIn(ctx context.Context, folder string) error {
	if !s.windows {
		return nil
	}
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		staged, isStaged := s.names[strings.ToUpper(name)]
		switch {
		case err != nil || name == ".":
			return err
		case !isStaged:
			return skip(entry)
		case differOnlyInCase(staged, name):
			return EntryError(ctx, staged, fault.New(fault.Invalid,
				"cannot save %.200q: %s has %.200q, which differs only in case, so to Windows they are one",
				staged, folder, name).WithHint("remove that, or copy to a new folder"))
		}
		return nil
	})
}

func differOnlyInCase(a, b string) bool { return a != b && strings.EqualFold(a, b) }
