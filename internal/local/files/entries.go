package files

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// LostAndFound is the folder at the top of an ext4 volume that only root may read. It belongs to the file system.
const LostAndFound = "lost+found"

// HasGone is the warning for an entry that was removed during the copy of its folder.
func HasGone(name string) string {
	return fmt.Sprintf("%q is left out, as it has gone since it was listed", name)
}

// MayNotBeRead is the warning for a [LostAndFound].
func MayNotBeRead(name string) string {
	return fmt.Sprintf("%q is left out, as it may not be read", name)
}

func leftOut(name string) string {
	return fmt.Sprintf("%q is left out, as it is no file, folder or link", name)
}

var quotePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// EntryError adds to err, which is about one entry of a folder, how to copy the folder without that entry.
// name is its path inside the folder, with slashes.
func EntryError(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	pattern := "./" + quotePattern.Replace(path.Clean(name))
	hint := "leave it out with " + caller.Words{
		Go:          fmt.Sprintf("%.200q in CopyOptions.Exclude", pattern),
		Script:      fmt.Sprintf("exclude=[%.200q]", pattern),
		CommandLine: fmt.Sprintf("--exclude '%.200s'", strings.ReplaceAll(pattern, "'", `'\''`)),
	}.For(ctx)
	if other := fault.HintOf(err); other != "" {
		hint = other + "; or " + hint
	}
	return fault.Wrap(err, "%w", err).WithHint("%s", hint)
}
