package typing

import (
	"path"
	"regexp"
	"strings"
)

// resolveLoad returns the path, clean and with slashes, that a name means in a load statement of the file from. It also
// reports whether the name is relative to that file. windows chooses the rules of that system.
func resolveLoad(from, name string, windows bool) (resolved string, isRelative bool) {
	volume, name := splitVolume(name, windows)
	if volume != "" || path.IsAbs(name) || strings.HasPrefix(name, "@") {
		return volume + path.Clean(name), false
	}
	volume, from = splitVolume(from, windows)
	return volume + path.Join(path.Dir(from), name), true
}

// windowsVolume matches the start of C:/a, //server/share/a, //?/C:/a and //?/UNC/server/share/a.
var windowsVolume = regexp.MustCompile(`(?i)^([a-z]:|//([?.]/UNC/)?[^/]+/[^/]+)`)

// splitVolume returns a path's drive or share, which package path would spoil, and the rest. Both have slashes.
func splitVolume(name string, windows bool) (volume, rest string) {
	if windows {
		name = strings.ReplaceAll(name, `\`, "/")
		volume = windowsVolume.FindString(name)
	}
	return volume, name[len(volume):]
}
